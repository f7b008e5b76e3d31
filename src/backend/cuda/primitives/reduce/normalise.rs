//! Softmax and layer normalisation on a card.

use super::fold::Finish;
use super::teams::{Packing, SMALL, Team, is_aligned};
use crate::backend::cuda::runtime::params::Field;
use crate::backend::cuda::runtime::{Header, Kernel, MAX_THREADS, Stream, Width, params};
use crate::backend::reduce::{Normalisation, Normalise, Slices};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

#[derive(Clone, PartialEq, Eq, Hash)]
struct NormaliseKernel {
    /// The name of its struct in the kernel.
    normalisation: &'static str,
    dtype: DType,
    packing: Packing,
    unroll: usize,
    rank: usize,
    width: Width,
}

params! {
    struct Params(kernel: NormaliseKernel) {
        result: PtrMut("T"),
        x: Ptr("T"),
        /// There with the bias, or not at all.
        weight: Option<Ptr>("T"),
        bias: Option<Ptr>("T"),
        epsilon: f64,
        lines: Index,
        length: Index,
        /// In the result and in `x`.
        step: Index[2],
        /// In a team.
        threads: Index,
        outer: Offsets(kernel.rank, 2),
    }
}

impl Kernel for NormaliseKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "reduce/normalise.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        Finish::declare(self.width, &(), header);
        self.packing
            .declare(header)
            .dtype("T", self.dtype)
            .define("NORMALISATION", self.normalisation)
            .constant("MAX_THREADS", MAX_THREADS)
            .constant("UNROLL", self.unroll);
    }
}

impl Normalise for Stream {
    unsafe fn normalise(&self, normalisation: Normalisation, result: ViewMut, x: View, dim: usize) -> Result<()> {
        let (normalisation, affine, epsilon) = match normalisation {
            Normalisation::Softmax => ("Softmax", None, 0.0),
            Normalisation::LogSoftmax => ("LogSoftmax", None, 0.0),
            Normalisation::Layer { affine, epsilon } => ("Layer", affine, epsilon),
        };
        let slices = Slices::along(&[result.read_only(), x], dim);
        let (lines, length, width) = (slices.outer.count(), slices.run().size, Width::reaching(slices.reach()));
        let mut packing = Packing::along(&slices, &[result.read_only(), x]);
        packing.is_ragged |= affine.iter().flatten().any(|vector| !is_aligned(vector, 0, [], packing.lanes));
        // On an idle card, the time is that of one thread's instructions.
        let is_small = lines * length <= SMALL;
        if is_small && packing.is_ragged && length <= MAX_THREADS {
            packing = Packing::whole(1);
        }
        let is_spread = is_small && length / packing.lanes <= MAX_THREADS;
        let unroll = if is_spread { 1 } else { packing.unroll(x.dtype.size()) };
        let mut threads = (length / packing.lanes).div_ceil(unroll);
        if slices.are_columns() && !is_spread {
            // Neighbouring teams read neighbouring elements, so they are kept as small as fills the card.
            threads = threads.min(MAX_THREADS * self.card.multiprocessors / lines);
        }
        let team = Team::of(threads, MAX_THREADS);

        let params = Params {
            result: result.address,
            x: x.address,
            weight: affine.map(|[weight, _]| weight.address),
            bias: affine.map(|[_, bias]| bias.address),
            epsilon,
            lines,
            length,
            step: &slices.run().strides,
            threads: team.0,
            outer: &slices.outer,
        };
        let kernel =
            NormaliseKernel { normalisation, dtype: x.dtype, packing, unroll, rank: slices.outer.rank(), width };
        self.launch(&kernel, team.launch(lines), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_normalisation_compiles() {
        let cases = [
            ("Softmax", DType::Half, Width::U32),
            ("LogSoftmax", DType::Double, Width::U64),
            ("Layer", DType::Float, Width::U32),
        ];
        let packing = Packing { lanes: 2, is_ragged: true, is_in_step: false };
        assert_compiles(cases.map(|(normalisation, dtype, width)| NormaliseKernel {
            normalisation,
            dtype,
            packing,
            unroll: 2,
            rank: 2,
            width,
        }));
    }
}
