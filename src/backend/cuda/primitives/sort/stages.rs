//! The stages that sorts are made of, each with what it is given beside its job.

use super::kernel::{JobParams, SortKernel, Stage};
use crate::backend::cuda::runtime::{Header, params};

/// The room for a long sort's `Progress`, after which the totals are aligned.
pub const PROGRESS_BYTES: usize = 128;

/// What one pass of a selection settles of a key or a position.
pub const BIN_BITS: u32 = 11;

/// The size of a selection's `Search` before its counts.
pub const SEARCH_HEAD_BYTES: usize = 32;

/// The size of a `Run`.
pub const RUN_BYTES: usize = 16;

/// Sorts slices in one launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Whole {
    Short { team: usize },
    Block,
}

/// Sorts long slices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Radix {
    Count,
    Sweep,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Leaders;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Select;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Runs;

params! {
    pub struct WholeParams(kernel: SortKernel<Whole>) {
        job: JobParams(kernel.rank),
    }

    pub struct RadixParams(kernel: SortKernel<Radix>) {
        job: JobParams(kernel.rank),
        progress: PtrMut("struct Progress"),
        /// By slice, pass and digit.
        totals: PtrMut("Index"),
        /// By ticket and digit.
        reports: PtrMut("Index"),
        buffers: Buffer[2],
        /// In a slice.
        tiles: Divider<u64>,
        /// Of positions that one block counts.
        span: usize,
        pass: u32,
    }

    /// Room for `Entries`, as far as the passes need it.
    pub struct Buffer {
        keys: Option<PtrMut>("Key"),
        positions: Option<PtrMut>("Index"),
    }

    pub struct LeadersParams(kernel: SortKernel<Leaders>) {
        job: JobParams(kernel.rank),
        /// By slice and group.
        leaders: PtrMut("Real"),
        groups: usize,
        warps_per_slice: Divider<u64>,
    }

    pub struct SelectParams(kernel: SortKernel<Select>) {
        job: JobParams(kernel.rank),
        searches: PtrMut("struct Search"),
        /// Of positions that one block reads.
        span: usize,
        /// Of the digits that are settled, as is the next.
        key_mask: u64,
        position_mask: u64,
        pass: u32,
        shift: u32,
        is_on_position: bool,
    }

    pub struct RunsParams(kernel: SortKernel<Runs>) {
        job: JobParams(kernel.rank),
        origins: Ptr("i64"),
        /// By slice and part, if there are several parts.
        runs: Option<PtrMut>("struct Run"),
        /// Of positions in a part, or if it `reads_runs`, of runs in a slice.
        span: usize,
        parts: Divider<u64>,
        team_bits: u32,
        reads_runs: bool,
    }
}

impl Stage for Whole {
    type Params<'a> = WholeParams<'a>;

    fn file(self) -> &'static str {
        if self == Whole::Block { "sort/block.cu" } else { "sort/short.cu" }
    }

    fn has_tile(self) -> bool {
        self == Whole::Block
    }

    fn specialise(self, header: &mut Header) {
        if let Whole::Short { team } = self {
            header.constant("TEAM", team);
        }
    }
}

impl Stage for Radix {
    type Params<'a> = RadixParams<'a>;

    fn file(self) -> &'static str {
        if self == Radix::Sweep { "sort/sweep.cu" } else { "sort/count.cu" }
    }

    fn has_tile(self) -> bool {
        self == Radix::Sweep
    }

    fn specialise(self, header: &mut Header) {
        header.constant("PROGRESS_BYTES", PROGRESS_BYTES);
    }
}

impl Stage for Leaders {
    type Params<'a> = LeadersParams<'a>;

    fn file(self) -> &'static str {
        "sort/leaders.cu"
    }
}

impl Stage for Select {
    type Params<'a> = SelectParams<'a>;

    fn file(self) -> &'static str {
        "sort/select.cu"
    }

    fn specialise(self, header: &mut Header) {
        header.constant("BINS", 1 << BIN_BITS).constant("SEARCH_HEAD_BYTES", SEARCH_HEAD_BYTES);
    }
}

impl Stage for Runs {
    type Params<'a> = RunsParams<'a>;

    fn file(self) -> &'static str {
        "sort/runs.cu"
    }

    fn specialise(self, header: &mut Header) {
        header.constant("RUN_BYTES", RUN_BYTES);
    }
}
