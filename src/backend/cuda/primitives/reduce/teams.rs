//! Sharing slices among threads, and choosing how many elements each access moves.

use crate::backend::View;
use crate::backend::cuda::primitives::unit::PACK_BYTES;
use crate::backend::cuda::runtime::{Header, Launch, WARP};
use crate::backend::reduce::Slices;
use crate::layout::Axis;

/// The block size, unless a team is a block.
pub const THREADS: usize = 256;

/// Below this many elements a launch costs more than the work, so no further kernel is worth compiling for it.
pub const SMALL: usize = 1 << 16;

/// The threads that share a slice: a power of two of lanes within a warp, or a whole block of several warps.
#[derive(Clone, Copy)]
pub struct Team(pub usize);

impl Team {
    /// The smallest with at least this many threads, up to a limit.
    pub fn of(threads: usize, limit: usize) -> Team {
        let threads = threads.clamp(1, limit);
        Team(if threads <= WARP { threads.next_power_of_two() } else { threads.next_multiple_of(WARP) })
    }

    pub fn launch(self, teams: usize) -> Launch {
        match self.0 {
            size @ ..=WARP => Launch::new((teams * size).div_ceil(THREADS), THREADS),
            size => Launch::new(teams, size),
        }
    }
}

/// Whether an operand's elements are aligned to packs of `lanes` wherever these axes lead from its first.
pub fn is_aligned<'a>(view: &View, operand: usize, axes: impl IntoIterator<Item = &'a Axis>, lanes: usize) -> bool {
    view.address.get().is_multiple_of(lanes * view.dtype.size())
        && axes.into_iter().all(|axis| axis.strides[operand].is_multiple_of(lanes))
}

/// How the runs of slices are cut into packs, which are aligned in the first operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Packing {
    pub lanes: usize,
    /// Whether runs may start or end between packs.
    pub is_ragged: bool,
    /// Whether the packs of the other operand, if there is one, are aligned too.
    pub is_in_step: bool,
}

impl Packing {
    pub const fn whole(lanes: usize) -> Packing {
        Packing { lanes, is_ragged: false, is_in_step: true }
    }

    /// `views` are the one or two operands of the slices' inner walk.
    pub fn along(slices: &Slices, views: &[View]) -> Packing {
        let (run, size, other) = (slices.run(), views[0].dtype.size(), views.len() - 1);
        let starts = || slices.outer.axes().iter().chain(&slices.inner.axes()[..slices.inner.rank() - 1]);
        let fits = |lanes: &usize| run.size.is_multiple_of(*lanes) && is_aligned(&views[0], 0, starts(), *lanes);
        let widest = PACK_BYTES / size;
        let lanes = if run.strides.iter().any(|&stride| stride != 1) {
            1
        } else if run.size >= 16 * widest {
            widest
        } else if slices.outer.count() * slices.inner.count() < SMALL {
            1
        } else {
            (0..=widest.ilog2()).rev().map(|bits| 1 << bits).find(fits).unwrap_or(1)
        };
        let agree = |own: usize, other: usize| own.abs_diff(other).is_multiple_of(lanes);
        let is_in_step = agree(views[0].address.get() / size, views[other].address.get() / size)
            && starts().all(|axis| agree(axis.strides[0], axis.strides[other]));
        Packing { lanes, is_ragged: !fits(&lanes), is_in_step }
    }

    /// Declares what `kernels/reduce/lines.cuh` expects.
    pub fn declare(self, header: &mut Header) -> &mut Header {
        header.constant("LANES", self.lanes).constant("RAGGED", self.is_ragged).constant("IN_STEP", self.is_in_step)
    }

    /// Packs that a thread loads at once: enough bytes in flight to hide the memory's latency.
    pub fn unroll(self, element_size: usize) -> usize {
        if self.lanes * element_size < PACK_BYTES { 8 } else { 4 }
    }
}

/// `widest` if that many neighbouring slices make an aligned pack in each of the first operands, and else 1.
pub fn lanes_across(slices: &Slices, views: &[View], widest: usize) -> usize {
    let across = slices.across();
    let starts = || slices.outer.axes()[..slices.outer.rank() - 1].iter().chain(slices.inner.axes());
    let is_packed = |(k, view)| across.strides[k] == 1 && is_aligned(view, k, starts(), widest);
    let fits = across.size.is_multiple_of(widest) && views.iter().enumerate().all(is_packed);
    if fits && slices.outer.count() * slices.inner.count() >= SMALL { widest } else { 1 }
}
