//! Joining on a card. A launch takes as many pieces as its parameters can describe.

use super::unit::Unit;
use crate::backend::View;
use crate::backend::cat::{Cat, Join};
use crate::backend::cuda::runtime::params::MAX_PARAM_BYTES;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Params, Stream, Width};
use crate::error::Result;
use crate::layout::{Dims, Walk};

/// As in `kernels/cat/pieces.cu`.
const THREADS: usize = 256;

/// Short lists get a kernel with few parameters, which launches sooner.
const SHORT_LIST: usize = 8;

/// Strided pieces of this many elements are worth a launch each, with the tiles that pointwise copies have.
const LARGE_PIECE: usize = 1 << 19;

#[derive(Clone, PartialEq, Eq, Hash)]
struct CatKernel {
    unit: Unit,
    width: Width,
    rank: usize,
    along: usize,
    capacity: usize,
    unroll: usize,
    is_packed: bool,
}

impl Kernel for CatKernel {
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "cat/pieces.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.alias("Unit", self.unit.cuda_name()).alias("Index", self.width.cuda_name());
        header.constant("RANK", self.rank).constant("ALONG", self.along).constant("CAPACITY", self.capacity);
        header.constant("UNROLL", self.unroll).define("IS_PACKED", u8::from(self.is_packed));
    }
}

impl Cat for Stream {
    unsafe fn cat(&self, join: &Join) -> Result<()> {
        let (result, size) = (join.result, join.result.dtype.size());
        if let Some((rows, inner)) = join.as_rows() {
            let numbers = join.pieces.iter().map(|piece| piece.address.get() | (join.length_of(piece) * inner * size));
            let unit = Unit::dividing(numbers.chain([result.address.get()]));
            let units = |length: usize| (length * inner * size) >> unit.0.trailing_zeros();
            let columns = units(result.sizes[join.dim]);
            let walk = Walk::new(&[rows, columns], [&[columns, 1][..]]);
            let kernel = CatKernel::new(join, unit, &walk, 1, rows * columns, true);
            return launch_batches(self, join, &kernel, walk, units);
        }
        if result.count() / join.pieces.len() >= LARGE_PIECE {
            // SAFETY: the caller's promise.
            return unsafe { join.copy_each(self) };
        }
        let walk = View::walk(&[result.read_only()]);
        let reach = join.pieces.iter().map(|piece| View::walk(&[*piece]).reach()).fold(walk.reach(), usize::max);
        let kernel = CatKernel::new(join, Unit(size), &walk, join.dim, reach, false);
        launch_batches(self, join, &kernel, walk, |length| length)
    }
}

impl CatKernel {
    fn new(join: &Join, unit: Unit, walk: &Walk, along: usize, reach: usize, is_packed: bool) -> CatKernel {
        // A thread's last position can lie well past the end.
        let (width, rank) = (Width::reaching(reach.saturating_mul(2)), walk.rank());
        let index_bytes = if width == Width::U32 { 4 } else { 8 };
        let fixed_bytes = 24 + (5 + 4 * rank) * index_bytes;
        let piece_bytes = 8 + index_bytes * if is_packed { 1 } else { 1 + rank };
        let most = (MAX_PARAM_BYTES - fixed_bytes) / piece_bytes;
        let capacity = if join.pieces.len() <= SHORT_LIST { SHORT_LIST } else { most };
        let unroll = if is_packed { unit.unroll(walk.count()) } else { 1 };
        CatKernel { unit, width, rank, along, capacity, unroll, is_packed }
    }
}

/// `walk` goes through the result, and `units` turns a size along the join into the size of its axis there.
fn launch_batches(
    stream: &Stream,
    join: &Join,
    kernel: &CatKernel,
    mut walk: Walk,
    units: impl Fn(usize) -> usize,
) -> Result<()> {
    let CatKernel { width, along, capacity, unroll, .. } = *kernel;
    let mut result = join.result.address.get();
    for batch in join.pieces.chunks(capacity) {
        let length = units(batch.iter().map(|piece| join.length_of(piece)).sum());
        walk.axes_mut()[along].size = length;
        let (count, rows) = (walk.count(), walk.axes()[0].size);
        // With rows enough, a thread keeps to one column, and so to one piece.
        let [per_block, spacing, firsts] = match unroll > 1 && rows >= 8 * unroll {
            true => [THREADS, rows.div_ceil(unroll) * length, rows.div_ceil(unroll) * length],
            false => [unroll * THREADS, THREADS, count],
        };
        let (mut params, spare) = (Params::new(), capacity - batch.len());
        params.push(result).indices(width, &[count, per_block, spacing, firsts]).offsets(width, &walk);
        params.push(batch.len() as u32).push(batch.len() as f32 / length as f32);
        for address in batch.iter().map(|piece| piece.address.get()).chain(std::iter::repeat_n(0, spare)) {
            params.push(address);
        }
        let mut start = 0;
        for piece in batch {
            params.index(width, start);
            start += units(join.length_of(piece));
        }
        for _ in 0..=spare {
            params.index(width, start);
        }
        for piece in batch.iter().filter(|_| !kernel.is_packed) {
            let mut strides = Dims::from_slice(piece.strides);
            strides.resize(kernel.rank, 0);
            params.indices(width, &strides);
        }
        stream.launch(kernel, Launch::new(firsts.div_ceil(per_block), THREADS), &params)?;
        result += length * walk.axes()[along].strides[0] * kernel.unit.0;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn packed_and_strided_pieces_compile() {
        let packed = CatKernel {
            unit: Unit(16),
            width: Width::U32,
            rank: 2,
            along: 1,
            capacity: 300,
            unroll: 4,
            is_packed: true,
        };
        assert_compiles([
            CatKernel { unit: Unit(2), width: Width::U64, rank: 3, capacity: 8, is_packed: false, ..packed },
            packed,
        ]);
    }
}
