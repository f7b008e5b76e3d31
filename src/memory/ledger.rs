//! The bytes that a state's storages hold, which Lua's collector cannot see, and when they call for a collection.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Allocation;
use super::neighbours::Inbox;
use crate::backend::host::expect_garbage;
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

/// The garbage of a state that stands idle cannot be collected. So where there are several, all of theirs together
/// takes at most this fraction of the room on a card, or this much each.
const ROOM_SHARE_OF_SEVERAL: usize = 8;
const MIN_GROWTH_OF_SEVERAL: usize = 32 << 20;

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
    pub inbox: Arc<Inbox>,
    limits: [Cell<Limits>; 2],
    rests_until: Cell<Instant>,
    /// The host's, and then each card's.
    holdings: [Cell<Holding>; 1 + MAX_CARDS],
    /// What storages have moved out of during the running call.
    replaced: RefCell<Vec<Allocation>>,
}

impl Ledger {
    /// For a new state, which others know of until its inbox is closed.
    pub fn open() -> Ledger {
        let inbox = Inbox::open();
        let on_cards = if Inbox::states() > 1 { MIN_GROWTH_OF_SEVERAL } else { MIN_GROWTH[1] };
        Ledger::new(inbox, [MIN_GROWTH[0], on_cards])
    }

    fn new(inbox: Arc<Inbox>, limits: [usize; 2]) -> Ledger {
        Ledger {
            inbox,
            replaced: RefCell::default(),
            limits: limits.map(Limits::at).map(Cell::new),
            rests_until: Cell::new(Instant::now()),
            holdings: std::array::from_fn(|_| Cell::default()),
        }
    }

    #[inline]
    fn live(&self, side: usize) -> usize {
        self.inbox.live[side].load(Relaxed)
    }

    pub(super) fn keep_replaced(&self, allocation: Allocation) {
        self.replaced.borrow_mut().push(allocation);
    }

    pub fn drop_replaced(&self) {
        self.replaced.borrow_mut().clear();
    }

    #[inline]
    fn account(&self, device: Device) -> &Cell<Holding> {
        match device {
            Device::Host => &self.holdings[0],
            Device::Card(ordinal) => &self.holdings[1 + usize::from(ordinal)],
        }
    }

    #[inline]
    pub fn add(&self, device: Device, on_card: bool, bytes: usize) {
        self.inbox.live[usize::from(on_card)].store(self.live(on_card.into()) + bytes, Relaxed);
        self.account(device).update(|Holding { now, peak }| Holding { now: now + bytes, peak: peak.max(now + bytes) });
    }

    #[inline]
    pub fn remove(&self, device: Device, on_card: bool, bytes: usize) {
        self.inbox.live[usize::from(on_card)].store(self.live(on_card.into()) - bytes, Relaxed);
        self.account(device).update(|Holding { now, peak }| Holding { now: now - bytes, peak });
    }

    pub fn holding(&self, device: Device) -> Holding {
        self.account(device).get()
    }

    /// The cards' garbage may be told to wait for a better moment, but never the host's: none may come.
    #[inline]
    pub fn wants_collection(&self, cards_wait: bool) -> bool {
        let has_grown = |side: usize| {
            let (live, Limits { rested, at_once }) = (self.live(side), self.limits[side].get());
            live > rested && (live > at_once || Instant::now() >= self.rests_until.get())
        };
        has_grown(0) || !cards_wait && has_grown(1) || self.inbox.is_asked_to_collect()
    }

    /// Whether growth on a side calls for collections. Running out of memory always does.
    pub fn set_tracking(&self, on_card: bool, enabled: bool) {
        let side = usize::from(on_card);
        self.limits[side].set(Limits::at(if enabled { self.live(side) + MIN_GROWTH[side] } else { Limits::UNTRACKED }));
    }

    /// Whether each side is back under the limit that was set before this collection, and no other state wants more.
    pub fn has_collected_enough(&self) -> bool {
        (0..2).all(|side| self.live(side) <= self.limits[side].get().rested) && !self.inbox.is_asked_to_collect()
    }

    /// Sets the next limits from what survived a collection, what it cost, and the room on the fullest card in use.
    pub fn collected(&self, lua_heap_bytes: usize, length: Duration, card: Option<Room>) {
        self.inbox.collected();
        self.set_limits(lua_heap_bytes, length, card, Inbox::states());
        let Limits { rested, at_once } = self.limits[0].get();
        expect_garbage(at_once - rested);
    }

    fn set_limits(&self, lua_heap_bytes: usize, length: Duration, card: Option<Room>, states: usize) {
        self.rests_until.set(Instant::now() + length * REST_PER_COLLECTION);
        for side in (0..2).filter(|&side| self.limits[side].get().rested != Limits::UNTRACKED) {
            let live = self.live(side);
            let Room { free, total } = card.filter(|_| side == 1).unwrap_or(Room { free: usize::MAX, total: 0 });
            // Libraries and other programs cannot make us collect, so garbage never takes all the room.
            let wanted = MIN_GROWTH[side].max(total / CARD_SHARE).max(live / 2);
            let usual = wanted.min(MIN_GROWTH_WHEN_FULL.max(free / 2));
            let most = (GROWTH_PER_HEAP_BYTE[side] * lua_heap_bytes).min(free - free / 8).max(usual);
            let own_part = (free / ROOM_SHARE_OF_SEVERAL / states.max(1)).max(MIN_GROWTH_OF_SEVERAL);
            let [usual, most] = [usual, most].map(|growth| if states > 1 { growth.min(own_part) } else { growth });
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
        temporaries_among(1, live, lua_heap_bytes, length)
    }

    fn temporaries_among(states: usize, live: usize, lua_heap_bytes: usize, length: Duration) -> usize {
        let ledger = Ledger::new(Arc::default(), MIN_GROWTH);
        ledger.add(Device::Card(0), true, live);
        ledger.set_limits(lua_heap_bytes, length, Some(Room { free: 80 * GIB - live, total: 80 * GIB }), states);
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
    fn several_states_share_an_eighth_of_the_room() {
        assert_eq!([2, 4, 8].map(|states| temporaries_among(states, 0, GIB, SLOW)), [20, 10, 5]);
    }

    #[test]
    fn garbage_leaves_room_on_the_card() {
        assert_eq!(temporaries_until_collection(0, GIB, SLOW), 280);
        assert_eq!(temporaries_until_collection(76 * GIB, 1 << 20, SLOW), 8);
        assert_eq!(temporaries_until_collection(80 * GIB, GIB, SLOW), 1);
    }
}
