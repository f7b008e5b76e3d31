//! The bytes that a state's storages hold, which Lua's collector cannot see, and when they call for a collection.

use std::cell::Cell;

/// The least growth between collections, on the host and on cards.
const MIN_GROWTH: [usize; 2] = [32 << 20, 1 << 30];

/// A collection costs time in step with the Lua heap, so each byte of it buys this much growth.
const GROWTH_PER_HEAP_BYTE: [usize; 2] = [4, 400];

/// Entry 0 is for host memory, entry 1 for cards.
pub struct Ledger {
    live: [Cell<usize>; 2],
    /// `usize::MAX` while a side is not tracked.
    limit: [Cell<usize>; 2],
}

impl Default for Ledger {
    fn default() -> Ledger {
        Ledger { live: Default::default(), limit: MIN_GROWTH.map(Cell::new) }
    }
}

impl Ledger {
    #[inline]
    pub fn add(&self, on_card: bool, bytes: usize) {
        self.live[usize::from(on_card)].update(|live| live + bytes);
    }

    #[inline]
    pub fn remove(&self, on_card: bool, bytes: usize) {
        self.live[usize::from(on_card)].update(|live| live - bytes);
    }

    #[inline]
    pub fn wants_collection(&self) -> bool {
        self.live[0] > self.limit[0] || self.live[1] > self.limit[1]
    }

    /// Whether growth on a side calls for collections. Running out of memory always does.
    pub fn set_tracking(&self, on_card: bool, enabled: bool) {
        let side = usize::from(on_card);
        self.limit[side].set(if enabled { self.live[side].get() + MIN_GROWTH[side] } else { usize::MAX });
    }

    /// Sets the next limits from what survived.
    pub fn collected(&self, lua_heap_bytes: usize) {
        for side in (0..2).filter(|&side| self.limit[side].get() != usize::MAX) {
            let live = self.live[side].get();
            self.limit[side]
                .set(live + MIN_GROWTH[side].max(live / 2).max(GROWTH_PER_HEAP_BYTE[side] * lua_heap_bytes));
        }
    }
}
