//! The sorting kernels, and the `Job` that each of them is given.

use std::hash::Hash;

use crate::backend::Address;
use crate::backend::cuda::runtime::params::Field;
use crate::backend::cuda::runtime::{Card, Header, Kernel, Launch, WARP, Width, params};
use crate::backend::sort::Slices;
use crate::dtype::DType;

/// What one pass of a radix sort takes of the keys.
const DIGIT_BITS: usize = 8;
pub const DIGITS: usize = 1 << DIGIT_BITS;

/// Fewer outer axes are padded to this many, so that all contiguous tensors share their kernels.
const MIN_RANK: usize = 2;

/// Which of the files a `SortKernel` is, and what that takes.
pub trait Stage: Copy + Hash + Eq + 'static {
    type Params<'a>: Field<Spec = SortKernel<Self>, Value<'a> = Self::Params<'a>> + Copy + 'a;

    fn file(self) -> &'static str;

    /// Whether a block keeps a `Tile` in dynamic shared memory.
    fn has_tile(self) -> bool {
        false
    }

    fn specialise(self, _: &mut Header) {}
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SortKernel<S> {
    stage: S,
    dtype: DType,
    width: Width,
    pub rank: usize,
    grouped: bool,
    /// Whether entries lose their positions in memory, which spares a long sort half of its traffic.
    pub keys_only: bool,
    pub threads: usize,
    /// Elements that a thread holds at once.
    pub items: usize,
}

params! {
    /// A `Job`, as every stage is given it.
    pub struct JobParams(rank: usize) {
        origin: Slice,
        slices: Divider<u64>,
        outer: Offsets<u64>(*rank, 3),
        descending: bool,
        /// Whether neighbouring slices lie closer than neighbouring elements in the input.
        loads_across: bool,
        /// The same of the values.
        stores_across: bool,
        /// In bytes, as are the next two.
        x_step: Index,
        value_step: Index,
        index_step: Index,
        /// The positions that take part: with chosen groups, theirs alone.
        length: Index,
        /// The first rank to be picked.
        first: Index,
        picks: Index,
        group_bits: Index,
        whole_length: Index,
    }

    pub struct Slice {
        x: Ptr("T"),
        values: PtrMut("T"),
        indices: PtrMut("i64"),
        groups: Option<Ptr>("i64"),
    }
}

impl<S: Stage> SortKernel<S> {
    pub fn tile(&self) -> usize {
        self.threads * self.items
    }

    /// The size of `Tile`, as `kernels/sort/radix.cuh` asserts.
    fn tile_bytes(&self) -> usize {
        self.tile() * (key_bytes(self.dtype) + self.width.bytes()) + 4 * (self.threads / WARP * DIGITS + 8)
    }

    /// Whether a block has room for its tile, and for the few shared variables beside it.
    pub fn fits(&self, card: &Card) -> bool {
        self.tile_bytes() + 4096 <= card.shared_bytes
    }

    pub fn launch(&self, blocks: usize) -> Launch {
        let shared_bytes = if self.stage.has_tile() { self.tile_bytes() } else { 0 };
        Launch { shared_bytes, ..Launch::new(blocks, self.threads) }
    }
}

impl<S: Stage> Kernel for SortKernel<S> {
    type Params<'a> = S::Params<'a>;

    /// So that a modulus has the host's bits.
    const CONTRACT: bool = false;
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        self.stage.file()
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header
            .dtype("T", self.dtype)
            .dtype("Real", self.dtype.part())
            .alias("Key", format_args!("u{}", 8 * key_bytes(self.dtype)))
            .constant("GROUPED", self.grouped)
            .constant("KEYS_ONLY", self.keys_only)
            .constant("THREADS", self.threads)
            .constant("ITEMS", self.items);
        header.constant("DIGIT_BITS", DIGIT_BITS).constant("TILE_BYTES", self.tile_bytes());
        self.stage.specialise(header);
    }
}

pub fn key_bytes(dtype: DType) -> usize {
    dtype.part().size().max(4)
}

/// The groups of neighbours that a job is limited to.
#[derive(Clone, Copy)]
pub struct Chosen<'a> {
    /// Of `count` Longs for each slice, which rise and count from 1.
    pub address: Address<'a>,
    pub count: usize,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub slices: &'a Slices<'a>,
    pub first: usize,
    pub descending: bool,
    pub group_bits: u32,
    pub chosen: Option<Chosen<'a>>,
}

impl Job<'_> {
    pub fn new<'a>(slices: &'a Slices, first: usize, descending: bool) -> Job<'a> {
        Job { slices, first, descending, group_bits: 0, chosen: None }
    }

    pub fn count(&self) -> usize {
        self.slices.outer.count()
    }

    /// The positions of a slice that take part.
    pub fn length(&self) -> usize {
        self.chosen.map_or(self.slices.length, |chosen| chosen.count << self.group_bits)
    }

    /// Wide enough for steps in bytes, and for counts under the two bits that a long sort keeps for itself.
    pub fn width(&self) -> Width {
        Width::reaching(self.slices.steps.iter().fold(2 * self.slices.length, |reach, step| reach.max(8 * step)))
    }

    /// Whether a key and a position fit 8 bytes together.
    pub fn is_packed(&self) -> bool {
        key_bytes(self.slices.dtype) + self.width().bytes() == 8
    }

    pub fn kernel<S>(&self, stage: S, threads: usize, items: usize) -> SortKernel<S> {
        let (dtype, rank) = (self.slices.dtype, self.slices.outer.rank().max(MIN_RANK));
        SortKernel {
            stage,
            dtype,
            width: self.width(),
            rank,
            grouped: self.chosen.is_some(),
            keys_only: false,
            threads,
            items,
        }
    }

    pub fn params(&self) -> JobParams<'_> {
        let Slices { dtype, x, values, indices, steps, ref outer, length, picks, .. } = *self.slices;
        let groups = self.chosen.map(|chosen| chosen.address);
        let innermost = &outer.axes()[outer.rank() - 1];
        JobParams {
            origin: Slice { x, values, indices, groups },
            slices: self.count(),
            outer,
            descending: self.descending,
            loads_across: innermost.strides[0] < steps[0],
            stores_across: innermost.strides[1] < steps[1],
            x_step: steps[0] * dtype.size(),
            value_step: steps[1] * dtype.size(),
            index_step: steps[2] * size_of::<i64>(),
            length: self.length(),
            first: self.first,
            picks,
            group_bits: self.group_bits as usize,
            whole_length: length,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::stages::*;
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    fn assert_stage_compiles(stage: impl Stage, types: [DType; 2]) {
        let cases = [(types[0], Width::U32, true), (types[1], Width::U64, false)];
        assert_compiles(cases.map(|(dtype, width, grouped)| SortKernel {
            stage,
            dtype,
            width,
            rank: 2,
            grouped,
            keys_only: dtype.is_integer() && grouped,
            threads: 256,
            items: 4,
        }));
    }

    #[test]
    fn every_stage_and_type_compiles() {
        use DType::*;
        assert_stage_compiles(Whole::Short { team: 4 }, [Byte, Double]);
        assert_stage_compiles(Whole::Block, [ZFloat, Char]);
        assert_stage_compiles(Radix::Count, [Short, ZDouble]);
        assert_stage_compiles(Radix::Sweep, [Byte, Int]);
        assert_stage_compiles(Leaders, [Long, Char]);
        assert_stage_compiles(Select, [Short, Half]);
        assert_stage_compiles(Runs, [Float, Int]);
    }
}
