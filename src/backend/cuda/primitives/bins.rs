//! Searching and tallying on a card, in one launch each.

use crate::backend::bins::{Bins, row_shares};
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, WARP, Width, params};
use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

const THREADS: usize = 256;

/// From this many values on, the card is full even when each thread searches for several.
const MANY_VALUES: usize = 1 << 20;

/// What a block keeps in shared memory of the elements that searches look at first.
const TREE_BYTES: usize = 32 << 10;

/// Blocks to a multiprocessor, of those that set up shared memory and then loop.
const RESIDENT: usize = 6;

/// The totals that a block can keep in shared memory.
const SLOTS: usize = 4096;

/// Elements that a thread should tally, to make up for clearing and adding up those.
const PER_THREAD: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
struct SearchKernel {
    dtype: DType,
    after_equals: bool,
    unroll: usize,
    levels: u32,
    width: Width,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct TallyKernel {
    dtype: DType,
    weights: Option<DType>,
}

params! {
    struct SearchParams(kernel: SearchKernel) {
        places: PtrMut("i64"),
        sorted: Ptr("T"),
        values: Ptr("T"),
        length: Index,
        count: Index,
        per_row: Divider,
    }

    struct TallyParams(kernel: TallyKernel) {
        totals: PtrMut("Total"),
        bins: Ptr("T"),
        weights: Option<Ptr>("Weight"),
        length: usize,
        count: usize,
        /// Of each total in shared memory: a power of two, or 0 for none.
        copies: u32,
    }
}

impl Kernel for SearchKernel {
    type Params<'a> = SearchParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "bins/search.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.dtype("T", self.dtype).constant("THREADS", THREADS).constant("UNROLL", self.unroll);
        header.constant("AFTER_EQUALS", self.after_equals).constant("LEVELS", self.levels);
    }
}

impl Kernel for TallyKernel {
    type Params<'a> = TallyParams<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "bins/tally.cu"
    }

    fn specialise(&self, header: &mut Header) {
        let (weight, total) = self.weights.map_or(("u32", "u64"), |dtype| (dtype.cuda_name(), "f64"));
        header.dtype("T", self.dtype).alias("Weight", weight).alias("Total", total);
        header.constant("THREADS", THREADS).constant("SLOTS", SLOTS);
    }
}

impl Bins for Stream {
    unsafe fn find_places(&self, places: ViewMut, sorted: View, values: View, after_equals: bool) -> Result<()> {
        let ((length, per_row), count) = (row_shares(&sorted, &values), values.count());
        let (unroll, width) = (if count < MANY_VALUES { 1 } else { 4 }, Width::reaching(sorted.count().max(count)));
        let params = SearchParams {
            places: places.address,
            sorted: sorted.address,
            values: values.address,
            length,
            count,
            per_row,
        };
        let (levels, blocks) = match count.div_ceil(unroll * THREADS) {
            blocks if count < MANY_VALUES || per_row < count => (0, blocks),
            blocks => ((TREE_BYTES / sorted.dtype.size()).ilog2(), blocks.min(RESIDENT * self.card.multiprocessors)),
        };
        let kernel = SearchKernel { dtype: sorted.dtype, after_equals, unroll, levels, width };
        self.launch(&kernel, Launch::new(blocks, THREADS), &params)
    }

    unsafe fn add_to_bins(&self, totals: ViewMut, bins: View, weights: Option<View>) -> Result<()> {
        let (length, count) = (totals.count(), bins.count());
        // A block counts in 32 bits.
        let blocks =
            (count / (THREADS * PER_THREAD)).min(RESIDENT * self.card.multiprocessors).max(count.div_ceil(1 << 31));
        let copies = (SLOTS.min(count / blocks) / length).min(WARP).checked_ilog2().map_or(0, |bits| 1 << bits);
        let kernel = TallyKernel { dtype: bins.dtype, weights: weights.map(|weights| weights.dtype) };
        let weights = weights.map(|weights| weights.address);
        let params = TallyParams { totals: totals.address, bins: bins.address, weights, length, count, copies };
        self.launch(&kernel, Launch::new(blocks, THREADS), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn searching_and_tallying_compile() {
        assert_compiles([
            SearchKernel { dtype: DType::Half, after_equals: true, unroll: 4, levels: 11, width: Width::U32 },
            SearchKernel { dtype: DType::Long, after_equals: false, unroll: 1, levels: 0, width: Width::U64 },
        ]);
        assert_compiles([None, Some(DType::Float)].map(|weights| TallyKernel { dtype: DType::Char, weights }));
    }
}
