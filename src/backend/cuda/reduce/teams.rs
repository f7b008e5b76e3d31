//! Sharing slices among threads, and choosing how many elements each access moves.

use crate::backend::View;
use crate::backend::cuda::Launch;
use crate::backend::reduce::Slices;
use crate::layout::Axis;

pub const WARP: usize = 32;

/// The block size, unless a team is a block.
pub const THREADS: usize = 256;

/// The widest access that a thread can make.
pub const PACK_BYTES: usize = 16;

/// Below this many elements a launch costs more than the work, so no further kernel is worth compiling for it.
pub const SMALL: usize = 1 << 16;

pub fn tune(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}

/// The threads that share a slice, as in `kernels/teams.cuh`.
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
    view.address.is_multiple_of(lanes * view.dtype.size())
        && axes.into_iter().all(|axis| axis.strides[operand].is_multiple_of(lanes))
}

/// How the runs of slices are cut into packs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Packing {
    pub lanes: usize,
    /// Whether runs may start or end between packs.
    pub is_ragged: bool,
}

impl Packing {
    pub const SINGLE: Packing = Packing { lanes: 1, is_ragged: false };

    /// For the first operands of the slices' walks.
    pub fn along(slices: &Slices, views: &[View]) -> Packing {
        let (run, widest) = (slices.run(), PACK_BYTES / views[0].dtype.size());
        let starts = || slices.outer.axes().iter().chain(&slices.inner.axes()[..slices.inner.rank() - 1]);
        let fits = |lanes: &usize| {
            run.size.is_multiple_of(*lanes)
                && views.iter().enumerate().all(|(k, view)| is_aligned(view, k, starts(), *lanes))
        };
        if run.strides[..views.len()].iter().any(|&stride| stride != 1) {
            Packing::SINGLE
        } else if run.size >= 16 * widest {
            Packing { lanes: widest, is_ragged: !fits(&widest) }
        } else if slices.outer.count() * slices.inner.count() < SMALL {
            Packing::SINGLE
        } else {
            Packing { lanes: halvings(widest).find(fits).unwrap_or(1), is_ragged: false }
        }
    }

    /// The most packs that touch a run.
    pub fn packs(self, length: usize) -> usize {
        (length + if self.is_ragged { self.lanes - 1 } else { 0 }).div_ceil(self.lanes)
    }

    /// Packs that a thread loads at once: enough bytes in flight to hide the memory's latency.
    pub fn unroll(self, element_size: usize) -> usize {
        if self.lanes * element_size < PACK_BYTES { 8 } else { 4 }
    }
}

/// The most neighbouring slices, up to `widest`, that make an aligned pack in each of the first operands.
pub fn lanes_across(slices: &Slices, views: &[View], widest: usize) -> usize {
    let across = slices.across();
    let starts = || slices.outer.axes()[..slices.outer.rank() - 1].iter().chain(slices.inner.axes());
    let fits = |lanes: &usize| {
        let is_packed = |(k, view)| across.strides[k] == 1 && is_aligned(view, k, starts(), *lanes);
        across.size.is_multiple_of(*lanes) && views.iter().enumerate().all(is_packed)
    };
    Some(widest).filter(|_| slices.outer.count() * slices.inner.count() >= SMALL).filter(fits).unwrap_or(1)
}

fn halvings(from: usize) -> impl Iterator<Item = usize> {
    (0..=from.ilog2()).rev().map(|bits| 1 << bits)
}
