//! Sequences, triangles, cross products and distances on a card.

use super::unit::Unit;
use crate::backend::construct::{Construct, Sequence};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Params, Stream, Width};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Scalar};
use crate::error::Result;

/// As in the kernels.
const THREADS: usize = 256;

/// As in `kernels/construct/distances.cu`: the warps of a block, and the rows and columns of a warp's tile.
const DISTANCE_TILES: [usize; 3] = [4, 8, 128];

#[derive(Clone, PartialEq, Eq, Hash)]
enum ConstructKernel {
    Sequence { dtype: DType, lanes: usize, is_exponent: bool },
    Band { unit: Unit, lanes: usize, width: Width },
    Cross { dtype: DType, rank: usize, width: Width },
    Distances { dtype: DType },
}

impl Kernel for ConstructKernel {
    /// So that the results have the host's bits.
    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        match self {
            ConstructKernel::Sequence { .. } => "construct/sequence.cu",
            ConstructKernel::Band { .. } => "construct/band.cu",
            ConstructKernel::Cross { .. } => "construct/cross.cu",
            ConstructKernel::Distances { .. } => "construct/distances.cu",
        }
    }

    fn specialise(&self, header: &mut Header) {
        match *self {
            ConstructKernel::Sequence { dtype, lanes, is_exponent } => {
                header.dtype("T", dtype).constant("LANES", lanes).constant("IS_EXPONENT", is_exponent)
            }
            ConstructKernel::Band { unit, lanes, width } => {
                header.alias("Unit", unit.cuda_name()).alias("Index", width.cuda_name()).constant("LANES", lanes)
            }
            ConstructKernel::Cross { dtype, rank, width } => {
                header.dtype("T", dtype).alias("Index", width.cuda_name()).constant("RANK", rank)
            }
            ConstructKernel::Distances { dtype } => header.dtype("T", dtype),
        };
    }
}

impl Construct for Stream {
    unsafe fn sequence(&self, result: ViewMut, sequence: Sequence) -> Result<()> {
        let (dtype, count) = (result.dtype, result.count());
        let wide = if dtype.is_integer() { DType::Long } else { DType::ZDouble };
        let mut params = Params::new();
        params
            .push([result.address.get(), count])
            .push(sequence.run)
            .scalar(wide, sequence.start)
            .scalar(wide, sequence.rise);
        let lanes = if sequence.is_exponent { 1 } else { Unit::dividing([result.address.get()]).0 / dtype.size() };
        let kernel = ConstructKernel::Sequence { dtype, lanes, is_exponent: sequence.is_exponent };
        self.launch(&kernel, Launch::new(count.div_ceil(lanes * THREADS), THREADS), &params)
    }

    unsafe fn band(&self, result: ViewMut, source: View, diagonals: [i64; 2]) -> Result<()> {
        let (addresses, count, unit) =
            ([result.address.get(), source.address.get()], result.count(), Unit(result.dtype.size()));
        let (lanes, width) = (Unit::dividing(addresses).0 / unit.0, Width::reaching(count));
        let mut params = Params::new();
        params.push(addresses).push(diagonals).index(width, count).divider(width, result.sizes[1]);
        let launch = Launch::new(count.div_ceil(lanes * THREADS), THREADS);
        self.launch(&ConstructKernel::Band { unit, lanes, width }, launch, &params)
    }

    unsafe fn cross(&self, result: ViewMut, x: View, y: View, dim: usize) -> Result<()> {
        let mut walk = View::walk(&[result.read_only(), x, y]);
        let (width, along) = (Width::reaching(walk.reach()), walk.remove(dim));
        let walk = walk.ordered_by(0).merged();
        let mut params = Params::new();
        params.push([result.address.get(), x.address.get(), y.address.get()]).index(width, walk.count());
        params.indices(width, &along.strides).offsets(width, &walk);
        let kernel = ConstructKernel::Cross { dtype: result.dtype, rank: walk.rank(), width };
        self.launch(&kernel, Launch::new(walk.count().div_ceil(THREADS), THREADS), &params)
    }

    unsafe fn distances(&self, result: ViewMut, rows: View, columns: View, gain: Scalar) -> Result<()> {
        let ([warps, down, across], height, width) = (DISTANCE_TILES, result.sizes[0], result.sizes[1]);
        let mut params = Params::new();
        params.push([result.address.get(), rows.address.get(), columns.address.get(), height, width, rows.sizes[1]]);
        let launch = Launch::new((height.div_ceil(down) * width.div_ceil(across)).div_ceil(warps), 32 * warps);
        self.launch(&ConstructKernel::Distances { dtype: result.dtype }, launch, params.scalar(result.dtype, gain))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_construction_compiles() {
        assert_compiles([
            ConstructKernel::Sequence { dtype: DType::Short, lanes: 8, is_exponent: false },
            ConstructKernel::Sequence { dtype: DType::ZFloat, lanes: 1, is_exponent: true },
            ConstructKernel::Band { unit: Unit(2), lanes: 8, width: Width::U32 },
            ConstructKernel::Cross { dtype: DType::ZDouble, rank: 2, width: Width::U64 },
            ConstructKernel::Distances { dtype: DType::Char },
        ]);
    }
}
