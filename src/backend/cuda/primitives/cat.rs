//! Joining on a card. A launch takes as many pieces as its parameters can describe.

use smallvec::SmallVec;

use super::unit::Unit;
use crate::backend::View;
use crate::backend::cat::{Cat, Join};
use crate::backend::cuda::runtime::params::{Field, MAX_PARAM_BYTES};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::error::Result;
use crate::layout::Walk;

const THREADS: usize = 256;

/// Short lists get a kernel with few parameters, which launches sooner.
const SHORT_LIST: usize = 8;

/// No launch takes more pieces, since each needs an address and a start.
const LONGEST_LIST: usize = MAX_PARAM_BYTES / (size_of::<usize>() + size_of::<u32>());

/// Strided pieces of this many elements are worth a launch each, with the tiles that pointwise copies have.
const LARGE_PIECE: usize = 1 << 19;

/// Stays on the stack.
type List<T> = SmallVec<[T; LONGEST_LIST]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CatKernel {
    unit: Unit,
    width: Width,
    rank: usize,
    along: usize,
    capacity: usize,
    unroll: usize,
    is_packed: bool,
}

params! {
    struct Params(kernel: CatKernel) {
        result: PtrMut("Unit"),
        count: Index,
        per_block: Index,
        /// Between a thread's positions.
        spacing: Index,
        /// A thread has work if its first position is below this.
        firsts: Index,
        walk: Offsets(kernel.rank, 1),
        is_backwards: bool,
        pieces: u32,
        /// Along the join.
        pieces_per_step: f32,
        address: Ptr("Unit")[kernel.capacity],
        /// Of each piece along the join, and then the end of the last.
        start: Index[kernel.capacity + 1],
        stride: Index[kernel.capacity][kernel.rank] if !kernel.is_packed,
    }
}

impl Kernel for CatKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "cat/pieces.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.alias("Unit", self.unit.cuda_name()).constant("THREADS", THREADS);
        header.constant("RANK", self.rank).constant("ALONG", self.along);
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
        let unroll = if is_packed { unit.unroll(walk.count()) } else { 1 };
        let short = CatKernel { unit, width, rank, along, capacity: SHORT_LIST, unroll, is_packed };
        if join.pieces.len() <= SHORT_LIST {
            return short;
        }
        // Pieces are added in pairs, which leave the padding as it is.
        let bytes = |capacity| Params::layout(width, &CatKernel { capacity, ..short }).size;
        let pairs = (MAX_PARAM_BYTES - bytes(2)) / (bytes(4) - bytes(2));
        CatKernel { capacity: 2 + 2 * pairs, ..short }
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
    let CatKernel { along, capacity, unroll, .. } = *kernel;
    let mut result = join.result.address;
    for batch in join.pieces.chunks(capacity) {
        let length = units(batch.iter().map(|piece| join.length_of(piece)).sum());
        walk.axes_mut()[along].size = length;
        let (count, rows) = (walk.count(), walk.axes()[0].size);
        // With rows enough, a thread keeps to one column, and so to one piece.
        let [per_block, spacing, firsts] = match unroll > 1 && rows >= 8 * unroll {
            true => [THREADS, rows.div_ceil(unroll) * length, rows.div_ceil(unroll) * length],
            false => [unroll * THREADS, THREADS, count],
        };
        let (mut addresses, mut starts, mut strides) = (List::new(), List::new(), List::new());
        starts.push(0);
        for piece in batch {
            addresses.push(piece.address);
            starts.push(starts[starts.len() - 1] + units(join.length_of(piece)));
            strides.push(piece.strides);
        }
        let params = |is_backwards| Params {
            result,
            count,
            per_block,
            spacing,
            firsts,
            walk: &walk,
            is_backwards,
            pieces: batch.len() as u32,
            pieces_per_step: batch.len() as f32 / length as f32,
            address: &addresses,
            start: &starts,
            stride: Some(&strides),
        };
        stream.launch_either_way(kernel, Launch::new(firsts.div_ceil(per_block), THREADS), params)?;
        result = result.offset(length * walk.axes()[along].strides[0] * kernel.unit.0);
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
