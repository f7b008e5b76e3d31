//! Masks on a card, in two passes. The second reads the bits that the first left, not the mask.

use super::unit::Unit;
use crate::backend::View;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Params, Stream, Width};
use crate::backend::mask::{Marks, Mask, Visit};
use crate::error::Result;

/// As in `kernels/mask/shared.cuh`.
const THREADS: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
enum MaskKernel {
    Mark,
    Move { unit: Unit, deposits: bool },
    Subscripts { rank: usize, width: Width },
}

impl Kernel for MaskKernel {
    fn file(&self) -> &'static str {
        if *self == MaskKernel::Mark { "mask/mark.cu" } else { "mask/visit.cu" }
    }

    fn specialise(&self, header: &mut Header) {
        let (unit, deposits, rank, width) = match *self {
            MaskKernel::Mark => return,
            MaskKernel::Move { unit, deposits } => (unit, deposits, 0, Width::U64),
            MaskKernel::Subscripts { rank, width } => (Unit(size_of::<i64>()), false, rank, width),
        };
        header.alias("Unit", unit.cuda_name()).alias("Index", width.cuda_name());
        header.constant("DEPOSITS", deposits).define("RANK", rank);
    }
}

impl Mask for Stream {
    unsafe fn mark(&self, mask: View) -> Result<Marks> {
        let mut marks = Marks::new(self, mask.count())?;
        let mut params = Params::new();
        params.push([
            marks.starts().get(),
            marks.bits().get(),
            marks.positions,
            mask.address.get(),
            self.counters()?.get(),
            self.mailbox().get(),
        ]);
        let blocks = marks.tiles().min(16 * self.card.multiprocessors);
        self.launch(&MaskKernel::Mark, Launch::new(blocks, THREADS), &params)?;
        marks.chosen = self.read_mailbox()?;
        Ok(marks)
    }

    unsafe fn visit_marked(&self, marks: &Marks, visit: Visit) -> Result<()> {
        let mut params = Params::new();
        params.push([marks.starts().get(), marks.bits().get(), marks.positions]);
        let kernel = match visit {
            Visit::Extract { whole, packed } => {
                params.push([whole.address.get(), packed.address.get()]);
                MaskKernel::Move { unit: Unit(whole.dtype.size()), deposits: false }
            }
            Visit::Deposit { whole, packed } => {
                params.push([whole.address.get(), packed.address.get()]);
                MaskKernel::Move { unit: Unit(whole.dtype.size()), deposits: true }
            }
            Visit::Subscripts { sizes, rows } => {
                let width = Width::reaching(marks.positions);
                sizes.iter().fold(params.push([0, rows.address.get()]), |params, &size| params.divider(width, size));
                MaskKernel::Subscripts { rank: sizes.len(), width }
            }
        };
        self.launch(&kernel, Launch::new(marks.tiles(), THREADS), &params)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn both_passes_compile() {
        let subscripts = MaskKernel::Subscripts { rank: 3, width: Width::U32 };
        assert_compiles([MaskKernel::Mark, MaskKernel::Move { unit: Unit(16), deposits: true }, subscripts]);
    }
}
