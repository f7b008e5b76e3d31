//! Sequences, triangles, cross products and distances on a card.

use super::unit::Unit;
use crate::backend::construct::{Construct, Sequence};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Scalar};
use crate::error::Result;

const THREADS: usize = 256;

/// A block for distances has this many threads, and each sums a tile of this many rows and columns.
const DISTANCE_THREADS: usize = 128;
const DOWN: usize = 8;
const ACROSS: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
struct SequenceKernel {
    dtype: DType,
    lanes: usize,
    is_exponent: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct BandKernel {
    unit: Unit,
    lanes: usize,
    width: Width,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct CrossKernel {
    dtype: DType,
    rank: usize,
    width: Width,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct DistancesKernel(DType);

params! {
    struct SequenceParams(kernel: SequenceKernel) {
        result: PtrMut("T"),
        count: usize,
        run: f64,
        start: Element(kernel.wide()),
        rise: Element(kernel.wide()),
    }

    struct BandParams(kernel: BandKernel) {
        result: PtrMut("Unit"),
        source: Ptr("Unit"),
        lowest: i64,
        highest: i64,
        count: Index,
        columns: Divider,
    }

    struct CrossParams(kernel: CrossKernel) {
        result: PtrMut("T"),
        x: Ptr("T"),
        y: Ptr("T"),
        count: Index,
        /// The strides within a vector of the result, `x` and `y`.
        along: Index[3],
        walk: Offsets(kernel.rank, 3),
    }

    struct DistancesParams(kernel: DistancesKernel) {
        result: PtrMut("T"),
        rows: Ptr("T"),
        columns: Ptr("T"),
        height: usize,
        width: usize,
        depth: usize,
        gain: Element(kernel.0),
    }
}

impl SequenceKernel {
    /// The type that it computes in.
    fn wide(&self) -> DType {
        if self.dtype.is_integer() { DType::Long } else { DType::ZDouble }
    }
}

impl Kernel for SequenceKernel {
    type Params<'a> = SequenceParams<'a>;

    /// So that the results have the host's bits, here and below.
    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        "construct/sequence.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).constant("THREADS", THREADS);
        header.constant("LANES", self.lanes).constant("IS_EXPONENT", self.is_exponent);
    }
}

impl Kernel for BandKernel {
    type Params<'a> = BandParams<'a>;

    fn file(&self) -> &'static str {
        "construct/band.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.alias("Unit", self.unit.cuda_name()).constant("THREADS", THREADS).constant("LANES", self.lanes);
    }
}

impl Kernel for CrossKernel {
    type Params<'a> = CrossParams<'a>;

    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        "construct/cross.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).constant("THREADS", THREADS);
    }
}

impl Kernel for DistancesKernel {
    type Params<'a> = DistancesParams<'a>;

    const CONTRACT: bool = false;

    fn file(&self) -> &'static str {
        "construct/distances.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header
            .dtype("T", self.0)
            .constant("THREADS", DISTANCE_THREADS)
            .constant("DOWN", DOWN)
            .constant("ACROSS", ACROSS);
    }
}

impl Construct for Stream {
    unsafe fn sequence(&self, result: ViewMut, sequence: Sequence) -> Result<()> {
        let (Sequence { start, rise, run, is_exponent }, dtype, count) = (sequence, result.dtype, result.count());
        let lanes = if is_exponent { 1 } else { Unit::dividing([result.address.get()]).0 / dtype.size() };
        let params = SequenceParams { result: result.address, count, run, start, rise };
        let launch = Launch::new(count.div_ceil(lanes * THREADS), THREADS);
        self.launch(&SequenceKernel { dtype, lanes, is_exponent }, launch, &params)
    }

    unsafe fn band(&self, result: ViewMut, source: View, [lowest, highest]: [i64; 2]) -> Result<()> {
        let (count, columns, unit) = (result.count(), result.sizes[1], Unit(result.dtype.size()));
        let (lanes, width) =
            (Unit::dividing([result.address.get(), source.address.get()]).0 / unit.0, Width::reaching(count));
        let params = BandParams { result: result.address, source: source.address, lowest, highest, count, columns };
        let launch = Launch::new(count.div_ceil(lanes * THREADS), THREADS);
        self.launch(&BandKernel { unit, lanes, width }, launch, &params)
    }

    unsafe fn cross(&self, result: ViewMut, x: View, y: View, dim: usize) -> Result<()> {
        let mut walk = View::walk(&[result.read_only(), x, y]);
        let (width, along) = (Width::reaching(walk.reach()), walk.remove(dim));
        let walk = walk.ordered_by(0).merged();
        let params = CrossParams {
            result: result.address,
            x: x.address,
            y: y.address,
            count: walk.count(),
            along: &along.strides,
            walk: &walk,
        };
        let kernel = CrossKernel { dtype: result.dtype, rank: walk.rank(), width };
        self.launch(&kernel, Launch::new(walk.count().div_ceil(THREADS), THREADS), &params)
    }

    unsafe fn distances(&self, result: ViewMut, rows: View, columns: View, gain: Scalar) -> Result<()> {
        let (height, width) = (result.sizes[0], result.sizes[1]);
        let params = DistancesParams {
            result: result.address,
            rows: rows.address,
            columns: columns.address,
            height,
            width,
            depth: rows.sizes[1],
            gain,
        };
        let warps = height.div_ceil(DOWN) * width.div_ceil(ACROSS * WARP);
        let launch = Launch::new((warps * WARP).div_ceil(DISTANCE_THREADS), DISTANCE_THREADS);
        self.launch(&DistancesKernel(result.dtype), launch, &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_construction_compiles() {
        assert_compiles([
            SequenceKernel { dtype: DType::Short, lanes: 8, is_exponent: false },
            SequenceKernel { dtype: DType::ZFloat, lanes: 1, is_exponent: true },
        ]);
        assert_compiles([BandKernel { unit: Unit(2), lanes: 8, width: Width::U32 }]);
        assert_compiles([CrossKernel { dtype: DType::ZDouble, rank: 2, width: Width::U64 }]);
        assert_compiles([DistancesKernel(DType::Char)]);
    }
}
