//! Device memory. Freed blocks wait here for reuse, so a steady loop calls no allocator of the driver.
//!
//! Each stream has its own pool, so the order of the stream makes reuse safe. A block that other streams have used
//! waits for them before it goes back. Any thread may drop a block, or empty a pool.

mod shelves;
mod users;

pub(super) use shelves::{LARGEST_SLOT, rounded};
pub use users::Users;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use once_cell::sync::Lazy;
use parking_lot::Mutex;

use super::arena::Segment;
use super::texture::Texture;
use super::{Card, Fence, Queue};
use crate::backend::{Address, AddressMut};
use crate::error::{Error, ErrorKind, Result};
use shelves::{Extent, Shelves};

/// A pool that must grow keeps idle at most this part of the card, or as much as it has had in use.
const IDLE_SHARE: usize = 4;

/// At most this part of the card is in segments that were made for larger blocks than they now hold.
const BORROWED_SHARE: usize = 8;

/// A segment that is taken for blocks still to come is at most this part of the card.
const AHEAD_SHARE: usize = 256;

/// Without caching each tensor is an allocation of its own, whose ends memory checkers know.
pub static IS_CACHING: Lazy<bool> =
    Lazy::new(|| std::env::var_os("THC_CACHING_ALLOCATOR").is_none_or(|value| value != "0"));

/// What must be over before a dropped block is reused, beside the work of its own stream.
#[derive(Default)]
struct Ties {
    fences: Vec<Arc<Fence>>,
    textures: Vec<Texture>,
}

#[derive(Default)]
struct State {
    shelves: Shelves,
    /// Dropped blocks whose ties are not over, oldest first.
    retired: VecDeque<(Extent, Ties)>,
    /// Whether its queue has commands still to issue, which may name memory that is idle by now.
    is_frozen: Arc<AtomicBool>,
    /// The last `put` at which it had none.
    last_thawed_put: u64,
    /// Whether its stream has gone, so that nothing will be reused.
    is_closed: bool,
}

impl State {
    #[inline]
    fn reclaim(&mut self) {
        // The wait returns at once. Unlike the query, it tells race checkers that the other stream has finished.
        let is_over = |fence: &Arc<Fence>| fence.is_passed() && fence.wait().is_ok();
        while let Some((extent, _)) = self.retired.pop_front_if(|(_, ties)| ties.fences.iter().all(is_over)) {
            self.shelves.put(extent);
        }
    }

    fn evict(&mut self, kept: usize) -> Vec<Segment> {
        self.shelves.evict(kept, self.is_frozen.load(Ordering::Acquire).then_some(self.last_thawed_put))
    }
}

pub struct Pool {
    card: &'static Card,
    state: Mutex<State>,
}

impl Pool {
    pub(super) fn new(queue: &Queue) -> Arc<Pool> {
        let (card, state) = (queue.card, State { is_frozen: queue.has_unissued.clone(), ..State::default() });
        let pool = Arc::new(Pool { card, state: Mutex::new(state) });
        card.arena.add(&pool);
        pool
    }

    /// The queue is the pool's own, and its card must be bound.
    #[inline]
    pub(super) fn allocate(self: &Arc<Pool>, queue: &Queue, bytes: usize) -> Result<DeviceBlock> {
        let mut state = self.state.lock();
        state.reclaim();
        let cached = if *IS_CACHING { state.shelves.take(bytes) } else { None };
        drop(state);
        Ok(DeviceBlock {
            extent: cached.map_or_else(|| self.grow(queue, bytes), Ok)?,
            pool: self.clone(),
            ties: OnceLock::new(),
        })
    }

    #[cold]
    fn grow(&self, queue: &Queue, bytes: usize) -> Result<Extent> {
        if bytes > self.card.total_bytes {
            return Err(self.out_of_memory(bytes));
        }
        // Atomics on narrow elements touch the whole word around them.
        let size = if *IS_CACHING { Shelves::segment_bytes(bytes) } else { bytes.next_multiple_of(16) };
        let mut state = self.state.lock();
        let [most_ahead, limit] = [AHEAD_SHARE, BORROWED_SHARE].map(|share| self.card.total_bytes / share);
        if *IS_CACHING && let Some(extent) = state.shelves.borrow(bytes, limit) {
            return Ok(extent);
        }
        let ahead = if *IS_CACHING { state.shelves.request(bytes, most_ahead, limit) } else { None };
        let kept = if *IS_CACHING { state.shelves.peak_bytes.max(self.card.total_bytes / IDLE_SHARE) } else { 0 };
        drop(state);
        // The driver takes its time, and may need idle memory back.
        queue.end_run()?;
        let surplus = self.state.lock().evict(kept);
        self.card.give_back(surplus)?;
        let segment = match self.card.reserve(ahead.unwrap_or(size))? {
            Some(segment) => segment,
            None => self
                .card
                .empty_pools()
                .and_then(|()| self.card.reserve(size))?
                .ok_or_else(|| self.out_of_memory(bytes))?,
        };
        Ok(self.state.lock().shelves.take_from(segment, bytes))
    }

    #[inline]
    fn take_back(&self, extent: Extent, ties: Option<Ties>) {
        let mut state = self.state.lock();
        match ties {
            Some(ties) => state.retired.push_back((extent, ties)),
            None => state.shelves.put(extent),
        }
        if !state.is_frozen.load(Ordering::Acquire) {
            state.last_thawed_put = state.shelves.puts;
        }
        if state.is_closed {
            drop(state);
            // A failure means that the context has gone, and the memory with it.
            let _ = self.empty();
        }
    }

    /// Waits for the retired blocks, and gives the driver all that is idle.
    pub(super) fn empty(&self) -> Result<()> {
        let fences: Vec<_> = self.state.lock().retired.iter().flat_map(|(_, ties)| ties.fences.clone()).collect();
        fences.iter().try_for_each(|fence| fence.wait())?;
        let mut state = self.state.lock();
        state.reclaim();
        let idle = state.evict(0);
        drop(state);
        self.card.give_back(idle)
    }

    /// From now on, memory goes back to the driver as soon as it can.
    pub(super) fn close(&self) -> Result<()> {
        self.state.lock().is_closed = true;
        self.empty()
    }

    pub(super) fn idle_bytes(&self) -> usize {
        let mut state = self.state.lock();
        state.reclaim();
        state.shelves.idle_bytes
    }

    #[cold]
    fn out_of_memory(&self, bytes: usize) -> Error {
        let describe = |usage: super::Usage| {
            ErrorKind::OutOfMemory(format!(
                "cannot allocate {bytes} bytes on device {}: {} bytes are in use, and {} of {} are free",
                self.card.ordinal + 1,
                usage.reserved - usage.idle,
                usage.free,
                self.card.total_bytes
            ))
        };
        self.card.usage().map_or_else(|error| error, |usage| describe(usage).into())
    }
}

/// Memory on a card. It may be dropped while its own stream, and those that its `Users` know, still use it.
pub struct DeviceBlock {
    extent: Extent,
    pool: Arc<Pool>,
    ties: OnceLock<Box<Mutex<Ties>>>,
}

impl DeviceBlock {
    #[inline]
    pub fn address(&self) -> AddressMut<'_> {
        // SAFETY: the memory is the block's own.
        unsafe { Address::new(self.extent.address) }
    }

    fn ties(&self) -> parking_lot::MutexGuard<'_, Ties> {
        self.ties.get_or_init(Box::default).lock()
    }
}

impl Drop for DeviceBlock {
    #[inline]
    fn drop(&mut self) {
        self.pool.take_back(self.extent, self.ties.take().map(|ties| ties.into_inner()));
    }
}
