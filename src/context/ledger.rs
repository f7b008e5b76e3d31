//! The bytes that a state's storages hold, which Lua's collector cannot see, and when they call for a collection.

use std::cell::Cell;

use crate::class::{Device, MAX_CARDS};

/// The least growth between collections, on the host and on cards.
const MIN_GROWTH: [usize; 2] = [32 << 20, 1 << 30];

/// Between collections, garbage may also take this fraction of a card. Work that waits for one leaves the card idle.
const CARD_SHARE: usize = 10;

/// A collection costs time in step with the Lua heap, so each byte of it buys this much growth.
const GROWTH_PER_HEAP_BYTE: [usize; 2] = [4, 400];

/// On a card that is nearly full, collections come no closer than this. Running out collects too.
const MIN_GROWTH_WHEN_FULL: usize = 256 << 20;

/// The bytes of the storages on one device.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    pub now: usize,
    pub peak: usize,
}

/// Side 0 is host memory, and side 1 that of real cards.
pub struct Ledger {
    live: [Cell<usize>; 2],
    /// `usize::MAX` while a side is not tracked.
    limit: [Cell<usize>; 2],
    /// The memory of the largest card in use.
    card_bytes: Cell<usize>,
    /// The host's, and then each card's.
    holdings: [Cell<Holding>; 1 + MAX_CARDS],
}

impl Default for Ledger {
    fn default() -> Ledger {
        Ledger {
            live: Default::default(),
            limit: MIN_GROWTH.map(Cell::new),
            card_bytes: Cell::new(0),
            holdings: std::array::from_fn(|_| Cell::default()),
        }
    }
}

impl Ledger {
    #[inline]
    fn account(&self, device: Device) -> &Cell<Holding> {
        match device {
            Device::Host => &self.holdings[0],
            Device::Card(ordinal) => &self.holdings[1 + usize::from(ordinal)],
        }
    }

    #[inline]
    pub fn add(&self, device: Device, on_card: bool, bytes: usize) {
        self.live[usize::from(on_card)].update(|live| live + bytes);
        self.account(device).update(|Holding { now, peak }| Holding { now: now + bytes, peak: peak.max(now + bytes) });
    }

    #[inline]
    pub fn remove(&self, device: Device, on_card: bool, bytes: usize) {
        self.live[usize::from(on_card)].update(|live| live - bytes);
        self.account(device).update(|Holding { now, peak }| Holding { now: now - bytes, peak });
    }

    pub fn holding(&self, device: Device) -> Holding {
        self.account(device).get()
    }

    pub(super) fn note_card(&self, total_bytes: usize) {
        self.card_bytes.update(|largest| largest.max(total_bytes));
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
            let growth = MIN_GROWTH[side].max(live / 2).max(GROWTH_PER_HEAP_BYTE[side] * lua_heap_bytes);
            self.limit[side].set(
                live + if side == 0 {
                    growth
                } else {
                    growth.max(self.card_bytes.get() / CARD_SHARE).min(self.room_for_garbage())
                },
            );
        }
    }

    /// Half of what is left on the fullest card, since libraries and other programs cannot make us collect.
    fn room_for_garbage(&self) -> usize {
        let fullest = self.holdings[1..].iter().map(|holding| holding.get().now).max().unwrap_or(0);
        match self.card_bytes.get() {
            0 => usize::MAX,
            total => MIN_GROWTH_WHEN_FULL.max(total.saturating_sub(fullest) / 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: usize = 1 << 30;

    /// How many temporaries of a quarter GiB fit between two collections on an 80 GiB card.
    fn temporaries_between_collections(live: usize, lua_heap_bytes: usize) -> usize {
        let ledger = Ledger::default();
        ledger.note_card(80 * GIB);
        ledger.add(Device::Card(0), true, live);
        ledger.collected(lua_heap_bytes);
        let fits = || {
            ledger.add(Device::Card(0), true, GIB / 4);
            (!ledger.wants_collection()).then_some(())
        };
        std::iter::from_fn(fits).count()
    }

    #[test]
    fn a_larger_heap_is_collected_less_often() {
        assert_eq!(temporaries_between_collections(0, 1 << 20), 32);
        assert_eq!(temporaries_between_collections(0, 64 << 20), 100);
    }

    #[test]
    fn garbage_leaves_half_of_the_free_memory_alone() {
        assert_eq!(temporaries_between_collections(0, 1 << 30), 160);
        assert_eq!(temporaries_between_collections(76 * GIB, 1 << 20), 8);
        assert_eq!(temporaries_between_collections(80 * GIB, 1 << 20), 1);
    }
}
