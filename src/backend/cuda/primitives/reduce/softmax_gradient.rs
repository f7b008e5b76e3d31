//! The gradient of a softmax on a card.

use super::teams::{Packing, Team};
use crate::backend::cuda::primitives::unit::lanes_within;
use crate::backend::cuda::runtime::{Header, Kernel, MAX_THREADS, Stream, Width, params};
use crate::backend::nn::softmax::SoftmaxGradient;
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

#[derive(Clone, PartialEq, Eq, Hash)]
struct GradientKernel {
    dtype: DType,
    is_log: bool,
    lanes: usize,
    width: Width,
}

params! {
    struct Params(kernel: GradientKernel) {
        result: PtrMut("T"),
        output: Ptr("T"),
        gradient: Ptr("T"),
        lines: Index,
        length: Index,
        /// The step along a line.
        plane: Divider,
        /// In a team.
        threads: Index,
    }
}

impl GradientKernel {
    fn unroll(&self) -> usize {
        Packing::whole(self.lanes).unroll(self.dtype.size()).min(16 / self.lanes)
    }
}

impl Kernel for GradientKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "reduce/softmax_gradient.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).constant("IS_LOG", self.is_log).constant("MAX_THREADS", MAX_THREADS);
        header.constant("LANES", self.lanes).constant("UNROLL", self.unroll());
    }
}

impl SoftmaxGradient for Stream {
    unsafe fn softmax_gradient(&self, result: ViewMut, output: View, gradient: View, is_log: bool) -> Result<()> {
        let (length, plane) = (output.sizes[1], output.sizes[2]);
        let lanes = if plane == 1 { lanes_within(length, &[result.read_only(), output, gradient]) } else { 1 };
        let kernel = GradientKernel { dtype: output.dtype, is_log, lanes, width: Width::reaching(output.count()) };
        let (lines, mut threads) = (output.count() / length, (length / lanes).div_ceil(kernel.unroll()));
        if plane > 1 {
            // Neighbouring teams read neighbouring elements, so they are kept as small as fills the card.
            threads = threads.min(MAX_THREADS * self.card.multiprocessors / lines);
        }
        let team = Team::of(threads, MAX_THREADS);
        let (result, output, gradient) = (result.address, output.address, gradient.address);
        let params = Params { result, output, gradient, lines, length, plane, threads: team.0 };
        self.launch(&kernel, team.launch(lines), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn both_gradients_compile() {
        let cases = [(DType::Half, true, 8, Width::U32), (DType::Double, false, 1, Width::U64)];
        assert_compiles(cases.map(|(dtype, is_log, lanes, width)| GradientKernel { dtype, is_log, lanes, width }));
    }
}
