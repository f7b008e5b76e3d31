//! The book-keeping of a pool: which memory is idle, and which piece of it suits a request.

use std::collections::BTreeMap;

use crate::backend::cuda::runtime::arena::Segment;

/// The smallest slot, and the alignment of all: textures need this much.
const SLOT_UNIT: usize = 512;
const LARGEST_SLOT: usize = 4 << 20;
const SLAB_BYTES: usize = 8 << 20;

/// The driver deals in pages of this size.
const PAGE_BYTES: usize = 2 << 20;

/// One of four sizes per doubling, so that near sizes share memory.
#[inline]
pub fn rounded(bytes: usize) -> usize {
    bytes.next_multiple_of(SLOT_UNIT.max(1 << bytes.max(SLOT_UNIT).ilog2() >> 2))
}

#[inline]
fn slots_per_slab(slot_bytes: usize) -> usize {
    (SLAB_BYTES / slot_bytes).min(u64::BITS as usize)
}

#[inline]
fn all_slots(slot_bytes: usize) -> u64 {
    u64::MAX >> (u64::BITS as usize - slots_per_slab(slot_bytes))
}

/// The memory of one block: a slot of a slab, or a whole segment.
#[derive(Clone, Copy)]
pub struct Extent {
    pub address: usize,
    bytes: usize,
    slot: Option<u8>,
}

#[derive(Default)]
pub struct Shelves {
    /// By slot size and address, the slabs that have room, with a bit for each free slot.
    slabs: BTreeMap<(usize, usize), u64>,
    /// The idle segments, each with the number of the `put` that brought it.
    segments: BTreeMap<Segment, u64>,
    puts: u64,
    pub idle_bytes: usize,
    used_bytes: usize,
    /// The most that was ever in use.
    pub peak_bytes: usize,
}

impl Shelves {
    /// What to ask of the driver when `take` finds nothing.
    pub fn segment_bytes(bytes: usize) -> usize {
        if bytes <= LARGEST_SLOT {
            rounded(bytes) * slots_per_slab(rounded(bytes))
        } else {
            bytes.next_multiple_of(PAGE_BYTES)
        }
    }

    /// The lowest address among the best fits, so that a loop gets the same ones each time and the rest falls idle.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> Option<Extent> {
        let extent = if bytes <= LARGEST_SLOT { self.take_slot(rounded(bytes)) } else { self.take_segment(bytes) }?;
        self.idle_bytes -= extent.bytes;
        Some(self.used(extent))
    }

    #[inline]
    fn take_slot(&mut self, slot_bytes: usize) -> Option<Extent> {
        let (&(_, slab), free) = self.slabs.range_mut((slot_bytes, 0)..(slot_bytes + 1, 0)).next()?;
        let slot = free.trailing_zeros() as usize;
        *free &= *free - 1;
        if *free == 0 {
            self.slabs.remove(&(slot_bytes, slab));
        }
        Some(Extent { address: slab + slot * slot_bytes, bytes: slot_bytes, slot: Some(slot as u8) })
    }

    /// Segments are never split, so no small block can keep a large one from going back. At most a fifth is wasted.
    fn take_segment(&mut self, bytes: usize) -> Option<Extent> {
        let most = Shelves::segment_bytes(bytes).max(bytes + bytes / 4);
        let (&segment, _) =
            self.segments.range(Segment { bytes, address: 0 }..Segment { bytes: most + 1, address: 0 }).next()?;
        self.segments.remove(&segment);
        Some(Extent { address: segment.address, bytes: segment.bytes, slot: None })
    }

    /// Takes `bytes` from a new segment. One that is no slab of their size is taken whole.
    pub fn take_from(&mut self, segment: Segment, bytes: usize) -> Extent {
        if bytes > LARGEST_SLOT || segment.bytes != Shelves::segment_bytes(bytes) {
            return self.used(Extent { address: segment.address, bytes: segment.bytes, slot: None });
        }
        self.slabs.insert((rounded(bytes), segment.address), all_slots(rounded(bytes)));
        self.idle_bytes += segment.bytes;
        self.take(bytes).expect("the slab is empty")
    }

    #[inline]
    fn used(&mut self, extent: Extent) -> Extent {
        self.used_bytes += extent.bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        extent
    }

    #[inline]
    pub fn put(&mut self, Extent { address, bytes, slot }: Extent) {
        self.used_bytes -= bytes;
        self.idle_bytes += bytes;
        self.puts += 1;
        match slot {
            Some(slot) => *self.slabs.entry((bytes, address - usize::from(slot) * bytes)).or_default() |= 1 << slot,
            None => _ = self.segments.insert(Segment { bytes, address }, self.puts),
        }
    }

    /// Removes idle segments, the longest unused first and then the empty slabs, until at most `kept` bytes are idle.
    pub fn evict(&mut self, kept: usize) -> Vec<Segment> {
        if self.idle_bytes <= kept {
            return Vec::new();
        }
        let mut by_age: Vec<_> = self.segments.iter().map(|(&segment, &put)| (put, segment)).collect();
        by_age.sort_unstable();
        let mut is_surplus = |bytes: usize| (self.idle_bytes > kept).then(|| self.idle_bytes -= bytes).is_some();
        let mut evicted: Vec<_> =
            by_age.into_iter().map(|(_, segment)| segment).filter(|old| is_surplus(old.bytes)).collect();
        evicted.iter().for_each(|segment| _ = self.segments.remove(segment));
        let slabs = self.slabs.extract_if(.., |&(slot_bytes, _), free| {
            *free == all_slots(slot_bytes) && is_surplus(Shelves::segment_bytes(slot_bytes))
        });
        evicted.extend(
            slabs.map(|((slot_bytes, address), _)| Segment { bytes: Shelves::segment_bytes(slot_bytes), address }),
        );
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
    }

    impl Supplied {
        fn allocate(&mut self, bytes: usize) -> Extent {
            self.shelves.take(bytes).unwrap_or_else(|| {
                self.segments += 1;
                self.shelves
                    .take_from(Segment { bytes: Shelves::segment_bytes(bytes), address: self.segments << 40 }, bytes)
            })
        }
    }

    #[test]
    fn slots_are_aligned_and_waste_under_a_quarter() {
        assert_eq!([1, 512, 513, 4096, 4097, 5121].map(rounded), [512, 512, 1024, 4096, 5120, 6144]);
        for bytes in (1..=LARGEST_SLOT).step_by(97).chain([LARGEST_SLOT]) {
            let slot = rounded(bytes);
            assert!(slot >= bytes && slot.is_multiple_of(SLOT_UNIT) && slot - bytes < SLOT_UNIT.max(bytes / 4 + 1));
            assert_eq!(all_slots(slot).count_ones() as usize, slots_per_slab(slot));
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
    fn eviction_takes_the_longest_unused_and_spares_slabs_in_use() {
        let mut pool = Supplied::default();
        let [old, new, empty, _live] = [20 * MIB, 10 * MIB, 512, 1024].map(|bytes| pool.allocate(bytes));
        [old, new, empty].into_iter().for_each(|extent| pool.shelves.put(extent));
        let mut evicted = |kept| pool.shelves.evict(kept).iter().map(|segment| segment.bytes).collect::<Vec<_>>();
        assert_eq!(evicted(11 * MIB), [20 * MIB]);
        assert_eq!(evicted(0), [10 * MIB, 64 * 512]);
        assert_eq!(pool.shelves.idle_bytes, 63 * 1024);
    }
}
