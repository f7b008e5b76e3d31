//! The bytes that a state's storages hold, which Lua's collector cannot see, and when they call for a collection.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::class::{Device, MAX_CARDS};

/// The least growth between collections, on the host and on cards.
const MIN_GROWTH: [usize; 2] = [32 << 20, 1 << 30];

/// Between collections, garbage may also take this fraction of a card. Work that waits for one leaves the card idle.
const CARD_SHARE: usize = 10;

/// A collection costs time in step with the Lua heap, so each byte of it buys up to this much growth.
const GROWTH_PER_HEAP_BYTE: [usize; 2] = [8, 800];

/// Garbage gets that extra room only until this many times the last collection's length have passed.
const REST_PER_COLLECTION: u32 = 16;

/// On a card that is nearly full, collections come no closer than this. Running out collects too.
const MIN_GROWTH_WHEN_FULL: usize = 256 << 20;

/// The live bytes at which one side calls for a collection.
#[derive(Clone, Copy)]
struct Limits {
    /// Once the collector has had its rest.
    rested: usize,
    at_once: usize,
}

impl Limits {
    const UNTRACKED: usize = usize::MAX;

    fn at(bytes: usize) -> Limits {
        Limits { rested: bytes, at_once: bytes }
    }
}

/// The bytes of a device: those that tensors could still get, counting what waits for reuse, and all.
#[derive(Clone, Copy)]
pub struct Room {
    pub free: usize,
    pub total: usize,
}

/// The bytes of the storages on one device.
#[derive(Clone, Copy, Default)]
pub struct Holding {
    pub now: usize,
    pub peak: usize,
}

/// Side 0 is host memory, and side 1 that of real cards.
pub struct Ledger {
    live: [Cell<usize>; 2],
    limits: [Cell<Limits>; 2],
    rests_until: Cell<Instant>,
    /// The host's, and then each card's.
    holdings: [Cell<Holding>; 1 + MAX_CARDS],
}

impl Default for Ledger {
    fn default() -> Ledger {
        Ledger {
            live: Default::default(),
            limits: MIN_GROWTH.map(Limits::at).map(Cell::new),
            rests_until: Cell::new(Instant::now()),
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

    /// The cards' garbage may be told to wait for a better moment, but never the host's: none may come.
    #[inline]
    pub fn wants_collection(&self, cards_wait: bool) -> bool {
        self.live.iter().zip(&self.limits).take(if cards_wait { 1 } else { 2 }).any(|(live, limits)| {
            let (live, Limits { rested, at_once }) = (live.get(), limits.get());
            live > rested && (live > at_once || Instant::now() >= self.rests_until.get())
        })
    }

    /// Whether growth on a side calls for collections. Running out of memory always does.
    pub fn set_tracking(&self, on_card: bool, enabled: bool) {
        let side = usize::from(on_card);
        self.limits[side].set(Limits::at(if enabled {
            self.live[side].get() + MIN_GROWTH[side]
        } else {
            Limits::UNTRACKED
        }));
    }

    /// Whether each side is back under the limit that was set before this collection.
    pub fn is_within_limits(&self) -> bool {
        self.live.iter().zip(&self.limits).all(|(live, limits)| live.get() <= limits.get().rested)
    }

    /// Sets the next limits from what survived a collection, what it cost, and the room on the fullest card in use.
    pub fn collected(&self, lua_heap_bytes: usize, length: Duration, card: Option<Room>) {
        self.rests_until.set(Instant::now() + length * REST_PER_COLLECTION);
        for side in (0..2).filter(|&side| self.limits[side].get().rested != Limits::UNTRACKED) {
            let live = self.live[side].get();
            let Room { free, total } = card.filter(|_| side == 1).unwrap_or(Room { free: usize::MAX, total: 0 });
            // Libraries and other programs cannot make us collect, so garbage never takes all the room.
            let wanted = MIN_GROWTH[side].max(total / CARD_SHARE).max(live / 2);
            let usual = wanted.min(MIN_GROWTH_WHEN_FULL.max(free / 2));
            let most = (GROWTH_PER_HEAP_BYTE[side] * lua_heap_bytes).min(free - free / 8).max(usual);
            self.limits[side].set(Limits { rested: live + usual, at_once: live + most });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: usize = 1 << 30;
    const SLOW: Duration = Duration::from_secs(1000);

    /// How many temporaries of a quarter GiB fit on an 80 GiB card after a collection of this length.
    fn temporaries_until_collection(live: usize, lua_heap_bytes: usize, length: Duration) -> usize {
        let ledger = Ledger::default();
        ledger.add(Device::Card(0), true, live);
        ledger.collected(lua_heap_bytes, length, Some(Room { free: 80 * GIB - live, total: 80 * GIB }));
        let fits = || {
            ledger.add(Device::Card(0), true, GIB / 4);
            (!ledger.wants_collection(false)).then_some(())
        };
        std::iter::from_fn(fits).count()
    }

    #[test]
    fn a_larger_heap_is_collected_less_often() {
        assert_eq!(temporaries_until_collection(0, 1 << 20, SLOW), 32);
        assert_eq!(temporaries_until_collection(0, 64 << 20, SLOW), 200);
    }

    #[test]
    fn a_rested_collector_lets_no_garbage_pile_up() {
        assert_eq!(temporaries_until_collection(0, 64 << 20, Duration::ZERO), 32);
        assert_eq!(temporaries_until_collection(20 * GIB, 64 << 20, Duration::ZERO), 40);
    }

    #[test]
    fn garbage_leaves_room_on_the_card() {
        assert_eq!(temporaries_until_collection(0, GIB, SLOW), 280);
        assert_eq!(temporaries_until_collection(76 * GIB, 1 << 20, SLOW), 8);
        assert_eq!(temporaries_until_collection(80 * GIB, GIB, SLOW), 1);
    }
}
