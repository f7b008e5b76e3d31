//! Device memory. Large blocks come straight from the card's arena, and small ones are slots of slabs taken from it.
//!
//! Each stream has its own pool, so the order of the stream makes reuse safe. A block that other streams have used
//! waits for them before it goes back.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use once_cell::sync::Lazy;

use super::queue::{Fence, Queue, Turn};
use super::texture::Texture;
use crate::backend::{Address, AddressMut};
use crate::error::{Error, ErrorKind, Result};

/// The smallest slot, and the alignment of all: textures need this much.
const SLOT_UNIT: usize = 512;
const LARGEST_SLOT: usize = 1 << 20;
const SLAB_BYTES: usize = 4 << 20;

/// While a pool has more idle bytes than this, it gives back each slab that falls empty.
const MAX_IDLE_BYTES: usize = 64 << 20;

/// Without slabs each tensor is an allocation of its own, whose ends memory checkers know.
pub static USES_SLABS: Lazy<bool> =
    Lazy::new(|| std::env::var_os("THC_CACHING_ALLOCATOR").is_none_or(|value| value != "0"));

/// One of four sizes per doubling, so that near sizes share memory.
#[inline]
pub(super) fn rounded(bytes: usize) -> usize {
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

#[derive(Clone, Copy)]
struct Extent {
    address: usize,
    /// 0 for an allocation of its own.
    slot_bytes: u32,
    slot: u32,
}

/// What a block has gathered besides its own stream.
#[derive(Default)]
struct Ties {
    streams: Vec<Rc<Queue>>,
    textures: Vec<Texture>,
}

/// A dropped block that work in flight may still use.
struct Retired {
    extent: Extent,
    fences: Vec<Rc<Fence>>,
    _textures: Vec<Texture>,
}

pub struct Pool {
    pub(super) queue: Rc<Queue>,
    /// By slot size and address, the slabs that have room, with a bit for each free slot.
    slabs: RefCell<BTreeMap<(usize, usize), u64>>,
    idle_bytes: Cell<usize>,
    /// Oldest first.
    retired: RefCell<VecDeque<Retired>>,
}

impl Pool {
    pub(super) fn new(queue: Rc<Queue>) -> Rc<Pool> {
        Rc::new(Pool { queue, slabs: RefCell::default(), idle_bytes: Cell::new(0), retired: RefCell::default() })
    }

    /// The card must be bound.
    #[inline]
    pub(super) fn allocate(self: &Rc<Pool>, bytes: usize) -> Result<DeviceBlock> {
        self.reclaim();
        let extent = match bytes <= LARGEST_SLOT && *USES_SLABS {
            true => self.take_slot(rounded(bytes))?,
            // Atomics on narrow elements touch the whole word around them.
            false => self.queue.card.arena.allocate(self.queue.raw, bytes.next_multiple_of(16))?.map(Extent::whole),
        };
        let extent = extent.ok_or_else(|| self.out_of_memory(bytes))?;
        Ok(DeviceBlock { extent, pool: self.clone(), born: self.queue.turn(), ties: OnceCell::new() })
    }

    /// Takes from the slab with the lowest address, which lets the others fall empty.
    fn take_slot(&self, slot_bytes: usize) -> Result<Option<Extent>> {
        let mut slabs = self.slabs.borrow_mut();
        let (slab, free) = match slabs.range_mut((slot_bytes, 0)..(slot_bytes + 1, 0)).next() {
            Some((&(_, slab), free)) => (slab, free),
            None => {
                let bytes = slot_bytes * slots_per_slab(slot_bytes);
                let Some(slab) = self.queue.card.arena.allocate(self.queue.raw, bytes)? else { return Ok(None) };
                self.idle_bytes.update(|idle| idle + bytes);
                (slab, slabs.entry((slot_bytes, slab)).or_insert(all_slots(slot_bytes)))
            }
        };
        let slot = free.trailing_zeros();
        *free &= *free - 1;
        if *free == 0 {
            slabs.remove(&(slot_bytes, slab));
        }
        self.idle_bytes.update(|idle| idle - slot_bytes);
        Ok(Some(Extent { address: slab + slot as usize * slot_bytes, slot_bytes: slot_bytes as u32, slot }))
    }

    fn release(&self, extent: Extent) {
        let slot_bytes = extent.slot_bytes as usize;
        if slot_bytes == 0 {
            return self.give_back(extent.address);
        }
        let (mut slabs, slab) = (self.slabs.borrow_mut(), extent.address - extent.slot as usize * slot_bytes);
        let free = slabs.entry((slot_bytes, slab)).or_default();
        *free |= 1 << extent.slot;
        self.idle_bytes.update(|idle| idle + slot_bytes);
        if self.idle_bytes.get() > MAX_IDLE_BYTES && *free == all_slots(slot_bytes) {
            slabs.remove(&(slot_bytes, slab));
            self.give_back_slab(slot_bytes, slab);
        }
    }

    fn give_back_slab(&self, slot_bytes: usize, slab: usize) {
        self.idle_bytes.update(|idle| idle - slot_bytes * slots_per_slab(slot_bytes));
        self.give_back(slab);
    }

    fn give_back(&self, address: usize) {
        let card = self.queue.card;
        // A failure means that the context has gone, and the memory with it.
        let _ = card.within(|| card.arena.free(self.queue.raw, address));
    }

    /// Releases the retired blocks that nothing uses any more.
    #[inline]
    pub(super) fn reclaim(&self) {
        let mut retired = self.retired.borrow_mut();
        // The wait returns at once. Unlike the query, it tells race checkers that the other stream has finished.
        let is_over = |fence: &Rc<Fence>| fence.is_passed() && fence.wait().is_ok();
        while let Some(block) = retired.pop_front_if(|block| block.fences.iter().all(is_over)) {
            self.release(block.extent);
        }
    }

    /// Waits for the retired blocks, and gives the arena all that is idle.
    pub fn empty(&self) -> Result<()> {
        self.retired.borrow().iter().flat_map(|block| &block.fences).try_for_each(|fence| fence.wait())?;
        self.reclaim();
        let mut slabs = self.slabs.borrow_mut();
        for ((slot_bytes, slab), _) in slabs.extract_if(.., |&(slot_bytes, _), free| *free == all_slots(slot_bytes)) {
            self.give_back_slab(slot_bytes, slab);
        }
        Ok(())
    }

    /// The bytes of the free slots.
    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes.get()
    }

    #[cold]
    fn out_of_memory(&self, bytes: usize) -> Error {
        let card = self.queue.card;
        let describe = |usage: super::Usage| {
            let (used, free) = (usage.allocated - self.idle_bytes(), usage.free + usage.reserved - usage.allocated);
            ErrorKind::OutOfMemory(format!(
                "cannot allocate {bytes} bytes on device {}: {used} bytes are in use, and {free} of {} are free",
                card.ordinal + 1,
                card.total_bytes
            ))
        };
        // A failed attempt leaves the arena holding all that it could get.
        card.arena.trim().and_then(|()| card.arena.usage()).map_or_else(|error| error, |usage| describe(usage).into())
    }
}

impl Drop for Pool {
    /// The Lua state is closing, and its memory goes back to the system.
    fn drop(&mut self) {
        // A failure means that the context has gone, and the memory with it.
        let _ = self.queue.card.within(|| {
            self.empty()?;
            self.queue.fence()?.wait()?;
            self.queue.card.arena.trim()
        });
    }
}

impl Extent {
    fn whole(address: usize) -> Extent {
        Extent { address, slot_bytes: 0, slot: 0 }
    }
}

/// Memory on a card. It may be dropped while its own stream, and those that it was lent to, still use it.
pub struct DeviceBlock {
    extent: Extent,
    pool: Rc<Pool>,
    born: Turn,
    ties: OnceCell<Box<RefCell<Ties>>>,
}

impl DeviceBlock {
    #[inline]
    pub fn address(&self) -> AddressMut<'_> {
        // SAFETY: the memory is the block's own.
        unsafe { Address::new(self.extent.address) }
    }

    /// Must come before a stream uses the block.
    #[inline]
    pub fn lend_to(&self, queue: &Rc<Queue>) -> Result<()> {
        if Rc::ptr_eq(queue, &self.pool.queue) { Ok(()) } else { self.lend_to_other(queue) }
    }

    fn lend_to_other(&self, queue: &Rc<Queue>) -> Result<()> {
        let streams = &mut self.ties.get_or_init(Box::default).borrow_mut().streams;
        if !streams.iter().any(|known| Rc::ptr_eq(known, queue)) {
            // Its own stream may still be at work on whatever had this memory before.
            queue.wait_for(&*self.pool.queue.end_of(&self.born)?)?;
            streams.push(queue.clone());
        }
        Ok(())
    }

    /// The handle of a texture over some of its floats, which lasts as long as the block. Its card must be bound.
    pub fn texture(&self, address: usize, count: usize) -> Result<u64> {
        let textures = &mut self.ties.get_or_init(Box::default).borrow_mut().textures;
        if let Some(known) = textures.iter().find(|texture| (texture.address, texture.count) == (address, count)) {
            return Ok(known.handle);
        }
        Ok(textures.push_mut(Texture::new(self.pool.queue.card, address, count)?).handle)
    }

    #[cold]
    fn retire(&self, Ties { streams, textures }: Ties) {
        // Unlike a free, the end of a texture does not wait for its turn in the stream.
        let own = (!textures.is_empty()).then_some(&self.pool.queue);
        // Without its fences the memory can never be known to be safe, so it is not reused.
        if let Ok(fences) = streams.iter().chain(own).map(|queue| queue.end_of(&queue.turn())).collect() {
            self.pool.retired.borrow_mut().push_back(Retired { extent: self.extent, fences, _textures: textures });
            self.pool.reclaim();
        }
    }
}

impl Drop for DeviceBlock {
    #[inline]
    fn drop(&mut self) {
        match self.ties.take() {
            None => self.pool.release(self.extent),
            Some(ties) => self.retire(ties.into_inner()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_aligned_and_waste_under_a_quarter() {
        assert_eq!(
            [0, 1, 512, 513, 4096, 4097, 5121].map(|bytes| rounded(bytes.max(1))),
            [512, 512, 512, 1024, 4096, 5120, 6144]
        );
        for bytes in (1..=LARGEST_SLOT).step_by(97).chain([LARGEST_SLOT]) {
            let slot = rounded(bytes);
            assert!(slot >= bytes && slot.is_multiple_of(SLOT_UNIT) && slot - bytes < SLOT_UNIT.max(bytes / 4 + 1));
            assert_eq!(all_slots(slot).count_ones() as usize, slots_per_slab(slot));
        }
    }
}
