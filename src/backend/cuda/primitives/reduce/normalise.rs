//! Softmax and layer normalisation on a card.

use super::teams::{Packing, Team, is_aligned};
use crate::backend::cuda::runtime::{Header, Kernel, Params, Stream, Width};
use crate::backend::reduce::{Normalisation, Normalise, Slices};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

/// As in `kernels/reduce/normalise.cu`.
const MAX_TEAM: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
struct NormaliseKernel {
    /// The name of its struct in the kernel.
    normalisation: &'static str,
    dtype: DType,
    packing: Packing,
    rank: usize,
    width: Width,
}

impl Kernel for NormaliseKernel {
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "reduce/normalise.cu"
    }

    fn specialise(&self, header: &mut Header) {
        self.packing
            .declare(header)
            .dtype("T", self.dtype)
            .alias("Index", self.width.cuda_name())
            .define("NORMALISATION", self.normalisation)
            .constant("RANK", self.rank)
            .constant("UNROLL", self.packing.unroll(self.dtype.size()));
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
        let mut threads = (length / packing.lanes).div_ceil(packing.unroll(x.dtype.size()));
        if slices.are_columns() {
            // Neighbouring teams read neighbouring elements, so they are kept as small as fills the card.
            threads = threads.min(MAX_TEAM * self.card.multiprocessors / lines);
        }
        let team = Team::of(threads, MAX_TEAM);

        let mut params = Params::new();
        params
            .push([result.address.get(), x.address.get()])
            .push(affine.map_or([0; 2], |vectors| vectors.map(|vector| vector.address.get())))
            .push(epsilon)
            .indices(width, &[lines, length])
            .indices(width, &slices.run().strides)
            .index(width, team.0)
            .offsets(width, &slices.outer);
        let kernel = NormaliseKernel { normalisation, dtype: x.dtype, packing, rank: slices.outer.rank(), width };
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
            rank: 2,
            width,
        }));
    }
}
