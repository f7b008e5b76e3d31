//! Flipping, rolling and padding on a card, in one launch.

use super::unit::Unit;
use crate::backend::View;
use crate::backend::cuda::runtime::{Header, Kernel, Launch, Stream, Width, params};
use crate::backend::remap::{Border, Remap, Remapping, Side};
use crate::error::Result;

const THREADS: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
struct RemapKernel {
    unit: Unit,
    /// The units of one row that share a thread, and so the work of finding the row.
    lanes: usize,
    rank: usize,
    is_periodic: bool,
    has_constant: bool,
    width: Width,
}

params! {
    struct Params(kernel: RemapKernel) {
        constant: Raw(kernel.unit.cuda_name(), kernel.unit.0) if kernel.has_constant,
        result: PtrMut("Unit"),
        source: Ptr("Unit"),
        /// Of the threads that have work.
        count: Index,
        /// The threads in a row.
        spread: Divider,
        rules: Rule[kernel.rank],
    }

    /// Of a `Side`.
    struct Rule {
        size: Divider,
        period: Divider,
        /// The phase if there is a period, and else the origin.
        shift: Index,
        length: Index,
        mirror: Index,
        stride: Index,
    }
}

impl Kernel for RemapKernel {
    type Params<'a> = Params<'a>;

    const AWAITS_EARLIER_WORK: bool = true;

    fn file(&self) -> &'static str {
        "remap/rows.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, header: &mut Header) {
        header.alias("Unit", self.unit.cuda_name()).constant("THREADS", THREADS).constant("LANES", self.lanes);
        header.constant("RANK", self.rank).constant("IS_PERIODIC", self.is_periodic);
        header.define("HAS_CONSTANT", u8::from(self.has_constant));
    }
}

impl Remapping for Stream {
    unsafe fn remap(&self, remap: &Remap) -> Result<()> {
        let (Remap { result, source, border, .. }, mut sides) = (*remap, remap.sides());
        // A phase and a position add up to less than three sides.
        let longest = sides.iter().fold(0, |longest, side| side.size.max(longest));
        let width = Width::reaching(View::walk(&[source]).reach().max(result.count()).max(3 * longest));
        let unit = widen(remap, &mut sides);
        let row = sides[sides.len() - 1].size;
        // Each lane's part of a row should still be some whole sectors.
        let lanes = 1 << (row * unit.0 / 32).min(row / 2).clamp(1, (32 / unit.0).min(16)).ilog2();
        let spread = row.div_ceil(lanes);
        let count = sides.iter().map(|side| side.size).product::<usize>() / row * spread;
        let rule = |side: &Side| {
            let (Side { size, length, stride, origin }, period) = (*side, border.period(side.length));
            let shift = period.map_or(origin, |period| side.phase(period));
            Rule { size, period: period.unwrap_or(1), shift, length, mirror: border.mirror(length), stride }
        };
        let rules: Vec<Rule> = sides.iter().map(rule).collect();
        let constant =
            if let Border::Constant(value) = border { Some(Unit::filled(value, result.dtype)) } else { None };
        let (is_periodic, has_constant) = (border.period(1).is_some(), constant.is_some());
        let kernel = RemapKernel { unit, lanes, rank: rules.len(), is_periodic, has_constant, width };
        let params = Params { constant, result: result.address, source: source.address, count, spread, rules: &rules };
        self.launch(&kernel, Launch::new(count.div_ceil(THREADS), THREADS), &params)
    }
}

/// Restates the sides in the widest unit that the rows allow.
fn widen(remap: &Remap, sides: &mut [Side]) -> Unit {
    let (size, (inner, outer)) = (remap.result.dtype.size(), sides.split_last_mut().expect("there is a side"));
    let keeps_neighbours = inner.is_plain_copy() || matches!(remap.border, Border::Constant(_) | Border::Wrap);
    if inner.stride != 1 || !keeps_neighbours {
        return Unit(size);
    }
    let lengths = outer.iter().map(|side| side.stride).chain([inner.size, inner.length, inner.origin]);
    let addresses = [remap.result.address.get(), remap.source.address.get()];
    let unit = Unit(Unit::dividing(lengths.map(|length| length * size).chain(addresses)).0.max(size));
    let lengths = outer.iter_mut().map(|side| &mut side.stride);
    lengths.chain([&mut inner.size, &mut inner.length, &mut inner.origin]).for_each(|length| *length /= unit.0 / size);
    unit
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::runtime::kernel_tests::assert_compiles;

    #[test]
    fn every_border_compiles() {
        let cases = [(1, true, false, Width::U32), (16, false, true, Width::U64), (4, false, false, Width::U32)];
        assert_compiles(cases.map(|(bytes, is_periodic, has_constant, width)| RemapKernel {
            unit: Unit(bytes),
            lanes: 2,
            rank: 1 + bytes % 3,
            is_periodic,
            has_constant,
            width,
        }));
    }
}
