//! The sorting kernels, and the `Job` that each of them is given.

use crate::backend::cuda::runtime::{Card, Header, Kernel, Launch, Params, Width};
use crate::backend::sort::Slices;
use crate::dtype::DType;

pub const WARP: usize = 32;

/// As in `kernels/sort/radix.cuh`.
pub const DIGITS: usize = 256;

/// Fewer outer axes are padded to this many, so that all contiguous tensors share their kernels.
const MIN_RANK: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    Short { team: usize },
    Block,
    Count,
    Sweep,
    Leaders,
    Select,
    Runs,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SortKernel {
    stage: Stage,
    dtype: DType,
    width: Width,
    rank: usize,
    grouped: bool,
    pub threads: usize,
    /// Elements that a thread holds at once.
    pub items: usize,
}

impl SortKernel {
    pub fn tile(&self) -> usize {
        self.threads * self.items
    }

    /// The size of `Tile` in `kernels/sort/radix.cuh`.
    fn tile_bytes(&self) -> usize {
        self.tile() * (key_bytes(self.dtype) + index_bytes(self.width)) + 4 * (self.threads / WARP * DIGITS + 8)
    }

    /// Whether a block has room for its tile, and for the few shared variables beside it.
    pub fn fits(&self, card: &Card) -> bool {
        self.tile_bytes() + 4096 <= card.shared_bytes
    }

    pub fn launch(&self, blocks: usize) -> Launch {
        let shared_bytes = if matches!(self.stage, Stage::Block | Stage::Sweep) { self.tile_bytes() } else { 0 };
        Launch { shared_bytes, ..Launch::new(blocks, self.threads) }
    }
}

impl Kernel for SortKernel {
    /// So that a modulus has the host's bits.
    const CONTRACT: bool = false;
    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        match self.stage {
            Stage::Short { .. } => "sort/short.cu",
            Stage::Block => "sort/block.cu",
            Stage::Count => "sort/count.cu",
            Stage::Sweep => "sort/sweep.cu",
            Stage::Leaders => "sort/leaders.cu",
            Stage::Select => "sort/select.cu",
            Stage::Runs => "sort/runs.cu",
        }
    }

    fn specialise(&self, header: &mut Header) {
        header
            .dtype("T", self.dtype)
            .alias("Index", self.width.cuda_name())
            .constant("RANK", self.rank)
            .constant("GROUPED", self.grouped)
            .constant("THREADS", self.threads)
            .constant("ITEMS", self.items);
        if let Stage::Short { team } = self.stage {
            header.constant("TEAM", team);
        }
    }
}

pub fn key_bytes(dtype: DType) -> usize {
    dtype.part().size().max(4)
}

pub fn index_bytes(width: Width) -> usize {
    if width == Width::U32 { 4 } else { 8 }
}

/// The groups of neighbours that a job is limited to.
#[derive(Clone, Copy)]
pub struct Chosen {
    /// Of `count` Longs for each slice, which rise and count from 1.
    pub address: usize,
    pub count: usize,
}

/// As `Job` in `kernels/sort/shared.cuh`.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub slices: &'a Slices<'a>,
    pub first: usize,
    pub descending: bool,
    pub group_bits: u32,
    pub chosen: Option<Chosen>,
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
        key_bytes(self.slices.dtype) + index_bytes(self.width()) == 8
    }

    pub fn kernel(&self, stage: Stage, threads: usize, items: usize) -> SortKernel {
        let (dtype, rank) = (self.slices.dtype, self.slices.outer.rank().max(MIN_RANK));
        SortKernel { stage, dtype, width: self.width(), rank, grouped: self.chosen.is_some(), threads, items }
    }

    pub fn push<'p>(&self, params: &'p mut Params) -> &'p mut Params {
        let Slices { dtype, x, values, indices, steps, outer, length, picks, .. } = self.slices;
        let groups = self.chosen.map_or(0, |chosen| chosen.address);
        params.push([x.get(), values.get(), indices.get()]).push(groups).divider(Width::U64, self.count());
        for _ in outer.rank()..MIN_RANK {
            params.divider(Width::U64, 1).push([0usize; 3]);
        }
        let innermost = &outer.axes()[outer.rank() - 1];
        let across = [0, 1].map(|operand| u16::from(innermost.strides[operand] < steps[operand]));
        params.offsets(Width::U64, outer).push(u32::from(self.descending)).push(across);
        let width = self.width();
        params.indices(width, &[steps[0] * dtype.size(), steps[1] * dtype.size(), steps[2] * size_of::<i64>()]);
        params.indices(width, &[self.length(), self.first, *picks, self.group_bits as usize, *length])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_stage_and_type_compiles() {
        use Stage::*;
        let stages = [Short { team: 4 }, Block, Count, Sweep, Leaders, Select, Runs].into_iter().cycle();
        let types = DType::ALL.into_iter().cycle().take(14);
        assert_compiles(stages.zip(types).enumerate().map(|(number, (stage, dtype))| {
            let (width, grouped) = if number % 2 == 0 { (Width::U32, true) } else { (Width::U64, false) };
            SortKernel { stage, dtype, width, rank: 2, grouped, threads: 256, items: 4 }
        }));
    }
}
