//! The memory that the process has taken from the driver on one card, and the pools that hand it out.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Card;
use super::driver::{check, output, sys};
use super::pool::Pool;
use crate::error::Result;

/// In bytes, for the whole process.
pub struct Usage {
    /// Held by the process, in use or not.
    pub reserved: usize,
    /// The part of that which waits for reuse.
    pub idle: usize,
    /// What tensors could still get: the idle part, and what no process holds.
    pub free: usize,
}

/// One allocation of the driver's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment {
    pub bytes: usize,
    pub address: usize,
}

#[derive(Default)]
pub(super) struct Arena {
    reserved: AtomicUsize,
    releases: AtomicUsize,
    pools: Mutex<Vec<Weak<Pool>>>,
}

impl Arena {
    pub fn add(&self, pool: &Arc<Pool>) {
        let mut pools = self.pools.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(pool));
    }

    /// How often memory has gone back to the driver.
    #[inline]
    pub fn releases(&self) -> usize {
        self.releases.load(Relaxed)
    }

    fn pools(&self) -> Vec<Arc<Pool>> {
        self.pools.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

impl Card {
    /// New memory, unless the card is too full. The card must be bound.
    pub(super) fn reserve(&self, bytes: usize) -> Result<Option<Segment>> {
        let mut address = 0;
        // SAFETY: the call writes its output.
        match unsafe { sys::cuMemAlloc_v2(&mut address, bytes) } {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => return Ok(None),
            status => check(status)?,
        }
        self.arena.reserved.fetch_add(bytes, Relaxed);
        Ok(Some(Segment { bytes, address: address as usize }))
    }

    /// Waits for the work that may still use them, and returns the segments to the driver.
    pub(super) fn give_back(&self, segments: Vec<Segment>) -> Result<()> {
        if segments.is_empty() {
            return Ok(());
        }
        self.arena.releases.fetch_add(1, Relaxed);
        self.arena.reserved.fetch_sub(segments.iter().map(|segment| segment.bytes).sum(), Relaxed);
        // SAFETY: each came from `reserve`, and was idle in the one pool that had it.
        let free = |segment: &Segment| check(unsafe { sys::cuMemFree_v2(segment.address as u64) });
        self.within(|| self.wait().and_then(|()| self.between_captures(|| segments.iter().try_for_each(free))))
    }

    /// Returns to the driver what waits for reuse, in the pools of every stream and every Lua state.
    pub fn empty_pools(&self) -> Result<()> {
        self.arena.pools().iter().try_for_each(|pool| pool.empty())
    }

    pub fn usage(&self) -> Result<Usage> {
        // SAFETY: the call writes its outputs.
        let untaken = self.within(|| unsafe { output(|free| sys::cuMemGetInfo_v2(free, &mut 0)) })?;
        let idle = self.arena.pools().iter().map(|pool| pool.idle_bytes()).sum();
        // Another thread may have given memory back between the readings.
        Ok(Usage { reserved: self.arena.reserved.load(Relaxed).max(idle), idle, free: untaken + idle })
    }
}
