//! The gradient of a filter that joins each plane of the response to one of the image, for arrays in row-major order.
//!
//! cuDNN is quick at these only with the planes last, which it does not take for doubles.

use crate::backend::cuda::libraries::cudnn::convolution::Problem;
use crate::backend::cuda::runtime::stream::COUNTERS;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::nn::convolution::Role;
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

const THREADS: usize = 256;

/// Each has its sum in a register.
const MOST_TAPS: usize = 32;

/// Positions that a thread takes at least, to make up for joining its sums.
const FEWEST_POSITIONS: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
struct DepthwiseKernel {
    dtype: DType,
    taps: [usize; 3],
    width: Width,
}

params! {
    struct Axis {
        /// Of the image.
        size: Index,
        stride: Index,
        padding: Index,
        dilation: Index,
    }

    struct Params(kernel: DepthwiseKernel) {
        result: PtrMut("T"),
        image: Ptr("T"),
        response: Ptr("T"),
        partials: PtrMut("void"),
        counters: PtrMut("u32"),
        /// Of one plane's positions in the response, in all samples.
        count: Index,
        /// Of the response, and of the image.
        planes: Index,
        sources: Index,
        per_source: Divider,
        parts: Divider,
        sizes: Divider[3],
        axes: Axis[3],
    }
}

impl Kernel for DepthwiseKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "convolution/depthwise.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        let [depth, height, width] = self.taps;
        header.dtype("T", self.dtype).constant("THREADS", THREADS);
        header.constant("DEPTH", depth).constant("HEIGHT", height).constant("WIDTH", width);
    }
}

pub fn suits(problem: &Problem) -> bool {
    let [image, filter, _] = problem.sizes;
    problem.pass.result == Role::Filter
        && filter[1] == 1
        && image[1] > 1
        && filter[2..].iter().product::<usize>() <= MOST_TAPS
}

/// # Safety
/// As `Convolve::convolve`, for contiguous arrays of a problem that `suits`.
pub unsafe fn convolve(
    stream: &Stream,
    problem: &Problem,
    result: ViewMut,
    [image, response]: [View; 2],
) -> Result<()> {
    let (Problem { pass, dtype, sizes: [given, filter, made], .. }, planes) = (problem, response.sizes[1]);
    let count = response.count() / planes;
    let to_fill_the_card = if planes <= COUNTERS { 8 * stream.card.multiprocessors / planes } else { 1 };
    let parts = to_fill_the_card.min(count / (THREADS * FEWEST_POSITIONS)).max(1);
    let partials = stream.scratch(result.count() * parts * dtype.compute().size())?;
    let axes: [Axis; 3] = std::array::from_fn(|axis| {
        let slide = pass.slides[axis];
        Axis { size: given[2 + axis], stride: slide.stride, padding: slide.padding, dilation: slide.dilation }
    });
    let reach = [image.count(), response.count() + parts * THREADS, result.count() * parts];
    let reach = axes.iter().map(|axis| axis.size + 2 * axis.padding).chain(reach).fold(0, usize::max);
    let params = Params {
        result: result.address,
        image: image.address,
        response: response.address,
        partials: partials.address(),
        counters: stream.counters()?,
        count,
        planes,
        sources: given[1],
        per_source: planes / given[1],
        parts,
        sizes: &made[2..],
        axes: &axes,
    };
    let kernel =
        DepthwiseKernel { dtype: *dtype, taps: [filter[2], filter[3], filter[4]], width: Width::reaching(reach) };
    stream.launch(&kernel, Launch::new(planes * parts, THREADS), &params)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn flat_and_deep_filters_compile() {
        assert_compiles([
            DepthwiseKernel { dtype: DType::Half, taps: [1, 3, 5], width: Width::U32 },
            DepthwiseKernel { dtype: DType::Double, taps: [3, 3, 3], width: Width::U64 },
        ]);
    }
}
