//! The book-keeping of a pool: which memory is idle, and which piece of it suits a request.

use std::collections::{BTreeMap, VecDeque};

use crate::backend::cuda::runtime::arena::Segment;

/// The smallest slot, and the alignment of all: textures need this much.
const SLOT_UNIT: usize = 512;
pub const LARGEST_SLOT: usize = 4 << 20;
const SLAB_BYTES: usize = 8 << 20;

/// The driver deals in pages of this size.
const PAGE_BYTES: usize = 2 << 20;

/// An idle segment stands in for a new one that is at most this many times smaller.
const MOST_PARTS: usize = 16;

/// A size gets one more part in its next segment for each few of its requests to the driver, among the latest.
const REQUESTS_PER_PART: usize = 4;
const RECALLED_REQUESTS: usize = REQUESTS_PER_PART * MOST_PARTS;

/// One of four sizes per doubling, so that near sizes share memory.
#[inline]
pub fn rounded(bytes: usize) -> usize {
    bytes.next_multiple_of(SLOT_UNIT.max(1 << bytes.max(SLOT_UNIT).ilog2() >> 2))
}

/// The sizes of the slots that suit a request. At most a fifth of one is wasted.
#[inline]
fn suitable(bytes: usize) -> (usize, usize) {
    if bytes <= LARGEST_SLOT {
        (rounded(bytes), rounded(bytes))
    } else {
        (bytes.next_multiple_of(SLOT_UNIT), Shelves::segment_bytes(bytes).max(bytes + bytes / 4))
    }
}

/// The largest segment that may be cut up for a request.
fn most_to_cut(bytes: usize) -> usize {
    (MOST_PARTS * Shelves::segment_bytes(bytes)).min(u64::BITS as usize * suitable(bytes).0)
}

/// A segment that is cut into equal slots.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slab {
    slot_bytes: usize,
    segment: Segment,
}

impl Slab {
    #[inline]
    fn first_of(slot_bytes: usize) -> Slab {
        Slab { slot_bytes, segment: Segment { bytes: 0, address: 0 } }
    }

    #[inline]
    fn all_slots(self) -> u64 {
        u64::MAX >> (u64::BITS as usize).saturating_sub(self.segment.bytes / self.slot_bytes)
    }

    /// Whether it was made for a larger block, and goes back to being whole when it is empty.
    #[inline]
    fn is_borrowed(self) -> bool {
        self.slot_bytes > LARGEST_SLOT || self.segment.bytes > SLAB_BYTES
    }
}

/// The memory of one block: a slot of a slab, or a whole segment.
#[derive(Clone, Copy)]
pub struct Extent {
    pub address: usize,
    pub bytes: usize,
    /// The bytes of its slab, or 0, and its place there.
    slab_bytes: usize,
    slot: u8,
}

impl Extent {
    fn whole(segment: Segment) -> Extent {
        Extent { address: segment.address, bytes: segment.bytes, slab_bytes: 0, slot: 0 }
    }
}

#[derive(Default)]
pub struct Shelves {
    /// The slabs that have room, with a bit for each free slot.
    slabs: BTreeMap<Slab, u64>,
    /// The idle segments, each with the number of the `put` that brought it.
    segments: BTreeMap<Segment, u64>,
    pub puts: u64,
    borrowed_bytes: usize,
    /// The slots for which the driver was last asked, oldest first.
    requests: VecDeque<usize>,
    pub idle_bytes: usize,
    used_bytes: usize,
    /// The most that was ever in use.
    pub peak_bytes: usize,
}

impl Shelves {
    /// What to ask of the driver when nothing here will do.
    pub fn segment_bytes(bytes: usize) -> usize {
        if bytes <= LARGEST_SLOT {
            rounded(bytes) * (SLAB_BYTES / rounded(bytes)).min(u64::BITS as usize)
        } else {
            bytes.next_multiple_of(PAGE_BYTES)
        }
    }

    /// The lowest address among the best fits, so that a loop gets the same ones each time and the rest falls idle.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> Option<Extent> {
        let (least, most) = suitable(bytes);
        let whole = if bytes > LARGEST_SLOT { self.take_segment(least, most).map(Extent::whole) } else { None };
        let extent = whole.or_else(|| self.take_slot(least, most))?;
        self.idle_bytes -= extent.bytes;
        Some(self.used(extent))
    }

    #[inline]
    fn take_slot(&mut self, least: usize, most: usize) -> Option<Extent> {
        let (&slab, free) = self.slabs.range_mut(Slab::first_of(least)..).next()?;
        if slab.slot_bytes > most {
            return None;
        }
        let slot = free.trailing_zeros() as u8;
        *free &= *free - 1;
        if *free == 0 {
            self.slabs.remove(&slab);
        }
        let address = slab.segment.address + usize::from(slot) * slab.slot_bytes;
        Some(Extent { address, bytes: slab.slot_bytes, slab_bytes: slab.segment.bytes, slot })
    }

    fn take_segment(&mut self, least: usize, most: usize) -> Option<Segment> {
        let (&segment, _) = self.segments.range(Segment { bytes: least, address: 0 }..).next()?;
        (segment.bytes <= most).then(|| self.segments.remove(&segment)).map(|_| segment)
    }

    /// Cuts up a larger idle segment, which is far quicker than asking the driver for a size that is new.
    ///
    /// One live slot keeps all of it from a large block, so no more than `limit` bytes are ever cut up.
    pub fn borrow(&mut self, bytes: usize, limit: usize) -> Option<Extent> {
        let slot_bytes = suitable(bytes).0;
        let least = slot_bytes.max(SLAB_BYTES + 1);
        let segment = self.take_segment(least, most_to_cut(bytes).min(limit.saturating_sub(self.borrowed_bytes)))?;
        self.borrowed_bytes += segment.bytes;
        self.open(Slab { slot_bytes, segment }, bytes)
    }

    /// Notes a request to the driver. For a size that keeps coming, it gives a larger segment to ask for, of at most
    /// `most` bytes. A call of the driver takes as long as several kernels, and about as long for any size.
    ///
    /// The segment counts towards the `limit` of `borrow`.
    pub fn request(&mut self, bytes: usize, most: usize, limit: usize) -> Option<usize> {
        let (slot_bytes, single) = (suitable(bytes).0, Shelves::segment_bytes(bytes));
        let earlier = self.requests.iter().filter(|&&other| other == slot_bytes).count();
        if self.requests.len() == RECALLED_REQUESTS {
            self.requests.pop_front();
        }
        self.requests.push_back(slot_bytes);
        let room = most.min(most_to_cut(bytes)).min(limit.saturating_sub(self.borrowed_bytes));
        let parts = (earlier / REQUESTS_PER_PART).min(room / single);
        (parts > 1).then_some(parts * single)
    }

    /// Takes `bytes` from a new segment. One that has room for no more is taken whole.
    pub fn take_from(&mut self, segment: Segment, bytes: usize) -> Extent {
        let slab = Slab { slot_bytes: suitable(bytes).0, segment };
        if segment.bytes < 2 * slab.slot_bytes {
            return self.used(Extent::whole(segment));
        }
        self.idle_bytes += segment.bytes;
        self.borrowed_bytes += if slab.is_borrowed() { segment.bytes } else { 0 };
        self.open(slab, bytes).expect("the slab is empty")
    }

    fn open(&mut self, slab: Slab, bytes: usize) -> Option<Extent> {
        self.slabs.insert(slab, slab.all_slots());
        self.take(bytes)
    }

    #[inline]
    fn used(&mut self, extent: Extent) -> Extent {
        self.used_bytes += extent.bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        extent
    }

    #[inline]
    pub fn put(&mut self, Extent { address, bytes, slab_bytes, slot }: Extent) {
        self.used_bytes -= bytes;
        self.idle_bytes += bytes;
        self.puts += 1;
        if slab_bytes == 0 {
            self.segments.insert(Segment { bytes, address }, self.puts);
            return;
        }
        let segment = Segment { bytes: slab_bytes, address: address - usize::from(slot) * bytes };
        let slab = Slab { slot_bytes: bytes, segment };
        let free = self.slabs.entry(slab).or_default();
        *free |= 1 << slot;
        if slab.is_borrowed() && *free == slab.all_slots() {
            self.slabs.remove(&slab);
            self.borrowed_bytes -= segment.bytes;
            self.segments.insert(segment, self.puts);
        }
    }

    /// Removes idle segments, the longest unused first and then the empty slabs, until at most `kept` bytes are idle.
    ///
    /// Given the number of a `put`, it spares all that may have been in use since.
    pub fn evict(&mut self, kept: usize, last_put: Option<u64>) -> Vec<Segment> {
        if self.idle_bytes <= kept {
            return Vec::new();
        }
        let mut by_age: Vec<_> = self.segments.iter().map(|(&segment, &put)| (put, segment)).collect();
        by_age.retain(|&(put, _)| last_put.is_none_or(|last| put <= last));
        by_age.sort_unstable();
        let mut is_surplus = |bytes: usize| (self.idle_bytes > kept).then(|| self.idle_bytes -= bytes).is_some();
        let mut evicted: Vec<_> =
            by_age.into_iter().map(|(_, segment)| segment).filter(|old| is_surplus(old.bytes)).collect();
        evicted.iter().for_each(|segment| _ = self.segments.remove(segment));
        let slabs = self.slabs.extract_if(.., |slab, free| {
            last_put.is_none() && *free == slab.all_slots() && is_surplus(slab.segment.bytes)
        });
        evicted.extend(slabs.map(|(slab, _)| slab.segment));
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// Shelves with a driver that hands out rising addresses, and counts them.
    #[derive(Default)]
    struct Supplied {
        shelves: Shelves,
        segments: usize,
        may_borrow: usize,
    }

    impl Supplied {
        fn allocate(&mut self, bytes: usize) -> Extent {
            self.shelves.take(bytes).or_else(|| self.shelves.borrow(bytes, self.may_borrow)).unwrap_or_else(|| {
                self.segments += 1;
                let size = self.shelves.request(bytes, 300 * MIB, self.may_borrow);
                let size = size.unwrap_or(Shelves::segment_bytes(bytes));
                self.shelves.take_from(Segment { bytes: size, address: self.segments << 40 }, bytes)
            })
        }
    }

    #[test]
    fn slots_are_aligned_and_waste_under_a_quarter() {
        assert_eq!([1, 512, 513, 4096, 4097, 5121].map(rounded), [512, 512, 1024, 4096, 5120, 6144]);
        for bytes in (1..=LARGEST_SLOT).step_by(97).chain([LARGEST_SLOT]) {
            let slot = rounded(bytes);
            assert!(slot >= bytes && slot.is_multiple_of(SLOT_UNIT) && slot - bytes < SLOT_UNIT.max(bytes / 4 + 1));
            let slab = Slab { slot_bytes: slot, segment: Segment { bytes: Shelves::segment_bytes(bytes), address: 0 } };
            assert_eq!(slab.all_slots().count_ones() as usize * slot, slab.segment.bytes);
        }
    }

    #[test]
    fn a_steady_loop_gets_the_same_addresses_and_no_new_segment() {
        let mut pool = Supplied::default();
        let mut round = |reversed: bool| {
            let mut extents =
                [100, 100, 3 * MIB, 3 * MIB, 3 * MIB, 50 * MIB, 47 * MIB, 50 * MIB].map(|bytes| pool.allocate(bytes));
            let addresses = extents.map(|extent| extent.address);
            reversed.then(|| extents.reverse());
            extents.into_iter().for_each(|extent| pool.shelves.put(extent));
            (addresses, pool.segments)
        };
        assert_eq!(round(false).1, 6);
        assert_eq!(round(true), round(false));
        assert_eq!(round(false).1, 6);
    }

    #[test]
    fn a_new_size_borrows_idle_segments_up_to_the_limit_and_gives_them_back_whole() {
        let mut pool = Supplied { may_borrow: 250 * MIB, ..Supplied::default() };
        let large = [100 * MIB; 3].map(|bytes| pool.allocate(bytes));
        large.into_iter().for_each(|extent| pool.shelves.put(extent));
        let small = [30 * MIB; 7].map(|bytes| pool.allocate(bytes));
        let places = small.map(|extent| (extent.address >> 40, extent.address % (1 << 40) / MIB));
        assert_eq!(places, [(1, 0), (1, 30), (1, 60), (2, 0), (2, 30), (2, 60), (4, 0)]);
        small.into_iter().for_each(|extent| pool.shelves.put(extent));
        assert_eq!(pool.shelves.idle_bytes, 330 * MIB);
        assert_eq!([100 * MIB; 3].map(|bytes| pool.allocate(bytes).address), large.map(|extent| extent.address));
    }

    #[test]
    fn a_size_that_keeps_coming_needs_few_segments_and_leaves_little_idle() {
        for (bytes, most_segments) in [(MIB, 25), (3 * MIB, 50), (7 * MIB + 5, 70), (16 * MIB, 70), (70 * MIB, 140)] {
            let mut pool = Supplied { may_borrow: usize::MAX, ..Supplied::default() };
            let mut extents = Vec::new();
            for count in 1..=500 {
                extents.push(pool.allocate(bytes));
                assert!(pool.shelves.idle_bytes <= SLAB_BYTES + count * bytes * 3 / 10);
            }
            let segments = pool.segments;
            assert!(segments <= most_segments, "{segments} segments for {bytes} bytes");
            extents.into_iter().for_each(|extent| pool.shelves.put(extent));
            assert_eq!(pool.shelves.borrowed_bytes, 0);
            (0..500).for_each(|_| _ = pool.allocate(bytes));
            assert_eq!(pool.segments, segments);
        }
    }

    #[test]
    fn live_blocks_never_overlap_and_all_memory_comes_back() {
        let mut pool = Supplied { may_borrow: 1000 * MIB, ..Supplied::default() };
        let (mut live, mut seed) = (Vec::<(Extent, usize)>::new(), 1u64);
        for _ in 0..5000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let draw = (seed >> 33) as usize;
            if draw % 64 < live.len() {
                pool.shelves.put(live.swap_remove(draw % 64).0);
                continue;
            }
            let bytes = ((1 + draw / 64 % 9) * 1001) << (draw / 1024 % 16);
            let new = pool.allocate(bytes);
            let is_apart = |&(old, size): &(Extent, usize)| {
                old.address + size <= new.address || new.address + bytes <= old.address
            };
            assert!(new.bytes >= bytes && new.address.is_multiple_of(SLOT_UNIT) && live.iter().all(is_apart));
            live.push((new, bytes));
        }
        live.into_iter().for_each(|(extent, _)| pool.shelves.put(extent));
        assert_eq!(pool.shelves.evict(0, None).len(), pool.segments);
        assert_eq!((pool.shelves.idle_bytes, pool.shelves.borrowed_bytes), (0, 0));
    }

    #[test]
    fn eviction_takes_the_longest_unused_and_spares_slabs_in_use() {
        let mut pool = Supplied::default();
        let [old, new, empty, _live] = [20 * MIB, 10 * MIB, 512, 1024].map(|bytes| pool.allocate(bytes));
        [old, new, empty].into_iter().for_each(|extent| pool.shelves.put(extent));
        let mut evicted = |kept| pool.shelves.evict(kept, None).iter().map(|segment| segment.bytes).collect::<Vec<_>>();
        assert_eq!(evicted(11 * MIB), [20 * MIB]);
        assert_eq!(evicted(0), [10 * MIB, 64 * 512]);
        assert_eq!(pool.shelves.idle_bytes, 63 * 1024);
    }
}
