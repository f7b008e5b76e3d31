//! Local response normalisation on a card. Its gradient takes two launches, and keeps nothing from the forward pass.

use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::nn::response_norm::{ResponseNorm, Window};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

const THREADS: usize = 256;

/// Of each thread.
const CHANNELS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    Forward,
    /// How the loss depends on each window's sum.
    Ratios,
    Backward,
}

const PASSES: [Pass; 3] = [Pass::Forward, Pass::Ratios, Pass::Backward];

#[derive(Clone, PartialEq, Eq, Hash)]
struct WindowsKernel {
    pass: Pass,
    dtype: DType,
    width: Width,
}

params! {
    struct Params(kernel: WindowsKernel) {
        result: PtrMut("T"),
        x: Ptr("T"),
        gradient: Option<Ptr>("T"),
        ratios: Option<PtrMut>("Compute<T>"),
        floor: f64,
        gain: f64,
        power: f64,
        before: Index,
        after: Index,
        threads: Index,
        channels: Index,
        /// Of `CHANNELS` each.
        groups: Divider,
        plane: Divider,
    }
}

impl Kernel for WindowsKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "response_norm/windows.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).constant("THREADS", THREADS).constant("CHANNELS", CHANNELS);
        header.enumeration("Pass", &PASSES).constant("PASS", format_args!("{:?}", self.pass));
    }
}

impl ResponseNorm for Stream {
    unsafe fn response_norm(&self, window: Window, result: ViewMut, x: View, gradient: Option<View>) -> Result<()> {
        let (Window { before, after, floor, gain, power }, channels, plane) = (window, x.sizes[1], x.sizes[2]);
        let (groups, dtype, width) = (channels.div_ceil(CHANNELS), x.dtype, Width::reaching(x.count()));
        let ratios = gradient.map(|_| self.scratch(x.count() * dtype.compute().size())).transpose()?;
        let params = Params {
            result: result.address,
            x: x.address,
            gradient: gradient.map(|gradient| gradient.address),
            ratios: ratios.as_ref().map(|block| block.address()),
            floor,
            gain,
            power,
            before,
            after,
            threads: x.sizes[0] * groups * plane,
            channels,
            groups,
            plane,
        };
        let launch = Launch::new(params.threads.div_ceil(THREADS), THREADS);
        let passes = if gradient.is_some() { &PASSES[1..] } else { &PASSES[..1] };
        passes.iter().try_for_each(|&pass| self.launch(&WindowsKernel { pass, dtype, width }, launch, &params))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_pass_compiles() {
        let types = [(DType::Float, Width::U32), (DType::Double, Width::U64), (DType::Half, Width::U32)];
        assert_compiles(PASSES.into_iter().zip(types).map(|(pass, (dtype, width))| WindowsKernel {
            pass,
            dtype,
            width,
        }));
    }
}
