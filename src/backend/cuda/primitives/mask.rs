//! Masks on a card, in two passes. The second reads the bits that the first left, not the mask.

use super::unit::Unit;
use crate::backend::View;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::mask::{Marks, Mask, TILE, Visit};
use crate::error::Result;

/// A block takes a tile, and each thread a word of its bits.
const THREADS: usize = TILE / u32::BITS as usize;

#[derive(Clone, PartialEq, Eq, Hash)]
struct MarkKernel;

#[derive(Clone, PartialEq, Eq, Hash)]
struct VisitKernel {
    unit: Unit,
    deposits: bool,
    /// Of the subscripts, or 0 if elements move.
    rank: usize,
    width: Width,
}

params! {
    struct MarkParams(kernel: MarkKernel) {
        starts: PtrMut("u64"),
        bits: PtrMut("u32"),
        positions: usize,
        flags: Ptr("u8"),
        /// Counts the blocks that have finished.
        finished: PtrMut("u32"),
        chosen: PtrMut("u64"),
    }

    struct VisitParams(kernel: VisitKernel) {
        starts: Ptr("u64"),
        bits: Ptr("u32"),
        positions: usize,
        source: Option<Ptr>("Unit"),
        target: PtrMut("Unit"),
        size: Divider[kernel.rank],
    }
}

impl Kernel for MarkKernel {
    type Params<'a> = MarkParams<'a>;

    fn file(&self) -> &'static str {
        "mask/mark.cu"
    }

    fn specialise(&self, header: &mut Header) {
        header.constant("THREADS", THREADS).constant("TILE", TILE);
    }
}

impl Kernel for VisitKernel {
    type Params<'a> = VisitParams<'a>;

    fn file(&self) -> &'static str {
        "mask/visit.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.alias("Unit", self.unit.cuda_name()).constant("THREADS", THREADS);
        header.constant("DEPOSITS", self.deposits).define("RANK", self.rank);
    }
}

impl Mask for Stream {
    unsafe fn mark(&self, mask: View) -> Result<Marks> {
        let mut marks = Marks::new(self, mask.count())?;
        let params = MarkParams {
            starts: marks.starts(),
            bits: marks.bits(),
            positions: marks.positions,
            flags: mask.address,
            finished: self.counters()?,
            chosen: self.mailbox(),
        };
        let blocks = marks.tiles().min(16 * self.card.multiprocessors);
        self.launch(&MarkKernel, Launch::new(blocks, THREADS), &params)?;
        marks.chosen = self.read_mailbox()?;
        Ok(marks)
    }

    unsafe fn visit_marked(&self, marks: &Marks, visit: Visit) -> Result<()> {
        let (source, target, size, width) = match visit {
            Visit::Extract { whole, packed } => (Some(whole.address), packed, &[][..], Width::U64),
            Visit::Deposit { whole, packed } => (Some(packed.address), whole, &[][..], Width::U64),
            Visit::Subscripts { sizes, rows } => (None, rows, sizes, Width::reaching(marks.positions)),
        };
        let deposits = matches!(visit, Visit::Deposit { .. });
        let kernel = VisitKernel { unit: Unit(target.dtype.size()), deposits, rank: size.len(), width };
        let (starts, bits) = (marks.starts().read_only(), marks.bits().read_only());
        let params = VisitParams { starts, bits, positions: marks.positions, source, target: target.address, size };
        self.launch(&kernel, Launch::new(marks.tiles(), THREADS), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn both_passes_compile() {
        assert_compiles([MarkKernel]);
        assert_compiles([
            VisitKernel { unit: Unit(16), deposits: true, rank: 0, width: Width::U64 },
            VisitKernel { unit: Unit(8), deposits: false, rank: 3, width: Width::U32 },
        ]);
    }
}
