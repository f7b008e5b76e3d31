//! The gradient of layer normalisation on a card.

use smallvec::SmallVec;

use super::teams::Team;
use crate::backend::View;
use crate::backend::cuda::primitives::unit::lanes_within;
use crate::backend::cuda::runtime::{Header, Kernel, MAX_THREADS, Stream, Width, params};
use crate::backend::nn::layer_norm::{LayerNormGradient, LayerSlopes};
use crate::dtype::DType;
use crate::error::Result;

/// With more, the rows of the teams that run together would not fit the cache.
const PACKS_PER_THREAD: usize = 2;

#[derive(Clone, PartialEq, Eq, Hash)]
struct GradientKernel {
    dtype: DType,
    lanes: usize,
    width: Width,
}

params! {
    struct Params(kernel: GradientKernel) {
        of_input: Option<PtrMut>("T"),
        terms: Option<PtrMut>("T"),
        x: Ptr("T"),
        gradient: Ptr("T"),
        weight: Option<Ptr>("T"),
        epsilon: f64,
        rows: Index,
        length: Index,
        /// In a team.
        threads: Index,
    }
}

impl Kernel for GradientKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "reduce/layer_norm_gradient.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).constant("LANES", self.lanes).constant("MAX_THREADS", MAX_THREADS);
    }
}

impl LayerNormGradient for Stream {
    unsafe fn layer_norm_gradient(&self, slopes: &LayerSlopes) -> Result<()> {
        let LayerSlopes { x, gradient, weight, epsilon, of_input, terms } = *slopes;
        let written = [of_input, terms].into_iter().flatten().map(|view| view.read_only());
        let views: SmallVec<[View; 5]> = [x, gradient].into_iter().chain(weight).chain(written).collect();
        let (rows, length) = (x.sizes[0], x.sizes[1]);
        let lanes = lanes_within(length, &views);
        let team = Team::of((length / lanes).div_ceil(PACKS_PER_THREAD), MAX_THREADS);
        let params = Params {
            of_input: of_input.map(|view| view.address),
            terms: terms.map(|view| view.address),
            x: x.address,
            gradient: gradient.address,
            weight: weight.map(|view| view.address),
            epsilon,
            rows,
            length,
            threads: team.0,
        };
        let kernel = GradientKernel { dtype: x.dtype, lanes, width: Width::reaching(x.count()) };
        self.launch(&kernel, team.launch(rows), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn packs_and_single_elements_compile() {
        let cases = [(DType::Half, 8, Width::U32), (DType::Double, 1, Width::U64)];
        assert_compiles(cases.map(|(dtype, lanes, width)| GradientKernel { dtype, lanes, width }));
    }
}
