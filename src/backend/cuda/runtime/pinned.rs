//! Page-locked host memory, which cards read and write directly. Locking is slow, so freed blocks are kept.

use parking_lot::{Mutex, MutexGuard};

use super::Card;
use super::driver::{check, pointer_attribute, sys};
use super::pool::rounded;
use super::queue::Fence;
use crate::backend::{Address, AddressMut};
use crate::error::{ErrorKind, Result};

/// The most bytes that wait for reuse: this, or as many as are in use.
const MIN_CACHE: usize = 1 << 30;

/// How many filled buffers may wait for the card before the host waits too.
const MAX_IN_FLIGHT: usize = 8;

struct Locked {
    /// The card that locked it. Every card can use it.
    card: &'static Card,
    address: usize,
    bytes: usize,
    /// The ends of the copies that may still be using it.
    fences: Mutex<Vec<Fence>>,
    /// When it was last handed out.
    serial: u64,
}

impl Locked {
    fn new(card: &'static Card, bytes: usize) -> Result<Option<Locked>> {
        let (mut address, flags) =
            (std::ptr::null_mut(), sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP);
        // SAFETY: the card is bound during the call.
        card.within(|| match unsafe { sys::cuMemHostAlloc(&mut address, bytes, flags) } {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => check(status)
                .map(|()| Some(Locked { card, address: address as usize, bytes, fences: Mutex::default(), serial: 0 })),
        })
    }

    fn is_quiet(&self) -> bool {
        let mut fences = self.fences.lock();
        fences.retain(|fence| !fence.is_passed());
        fences.is_empty()
    }

    fn wait(&self) -> Result<()> {
        self.fences.lock().drain(..).try_for_each(|fence| fence.wait())
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and its copies are over. A failure means that the context has gone.
        let free = || check(unsafe { sys::cuMemFreeHost(self.address as _) });
        let _ = self.card.within(|| self.wait().and_then(|()| self.card.between_captures(free)));
    }
}

struct Cache {
    /// Oldest first.
    idle: Vec<Locked>,
    idle_bytes: usize,
    used_bytes: usize,
    handed_out: u64,
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: Mutex<Cache> = Mutex::new(Cache { idle: Vec::new(), idle_bytes: 0, used_bytes: 0, handed_out: 0 });
    CACHE.lock()
}

/// Picks one of the idle blocks that have the right size, which come oldest first, and gives its position.
type Choice = fn(&mut dyn Iterator<Item = (usize, &Locked)>) -> Option<usize>;

impl Cache {
    fn take(&mut self, bytes: usize, choose: Choice) -> Option<Locked> {
        let found = choose(&mut self.idle.iter().enumerate().filter(|(_, block)| block.bytes == bytes))?;
        self.idle_bytes -= bytes;
        Some(self.idle.remove(found))
    }
}

/// Unlocks the idle blocks, once their copies are over.
pub fn empty_cache() {
    let mut cache = cache();
    let idle = std::mem::take(&mut cache.idle);
    cache.idle_bytes = 0;
    drop((cache, idle));
}

/// The bytes that the process has locked, in use or idle.
pub fn reserved_bytes() -> usize {
    let cache = cache();
    cache.used_bytes + cache.idle_bytes
}

/// Whether the driver knows this host memory as locked, by us or by anyone. A card must be bound.
pub(super) fn is_pinned(address: usize) -> Result<bool> {
    let kind = pointer_attribute(address, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE)?;
    Ok(kind != 0)
}

/// It may be dropped while copies that it was told of still use it.
pub struct PinnedBlock(Option<Locked>);

impl PinnedBlock {
    /// Uninitialised, and aligned for any element.
    pub fn new(card: &'static Card, bytes: usize) -> Result<PinnedBlock> {
        PinnedBlock::chosen(card, bytes, |idle| {
            let (found, _) = idle.filter(|(_, block)| block.is_quiet()).max_by_key(|(_, block)| block.serial)?;
            Some(found)
        })
    }

    /// As `new`, for buffers that go round. With enough of them in flight, it waits for the oldest and locks no more.
    pub(super) fn in_rotation(card: &'static Card, bytes: usize) -> Result<PinnedBlock> {
        PinnedBlock::chosen(card, bytes, |idle| {
            let (oldest, block) = idle.next()?;
            (1 + idle.take(MAX_IN_FLIGHT).count() >= MAX_IN_FLIGHT || block.is_quiet()).then_some(oldest)
        })
    }

    fn chosen(card: &'static Card, bytes: usize, choose: Choice) -> Result<PinnedBlock> {
        let size = rounded(bytes.max(1));
        let cached = cache().take(size, choose);
        // Locking more than the machine has would bring it to its knees before failing.
        let fresh =
            || if size < crate::backend::host::physical_bytes().total { Locked::new(card, size) } else { Ok(None) };
        let refusal =
            || ErrorKind::OutOfMemory(format!("cannot pin {bytes} bytes on the host: {} are pinned", reserved_bytes()));
        let mut locked = cached.map_or_else(fresh, |locked| Ok(Some(locked)))?.ok_or_else(refusal)?;
        locked.wait()?;
        let mut cache = cache();
        cache.used_bytes += size;
        cache.handed_out += 1;
        locked.serial = cache.handed_out;
        Ok(PinnedBlock(Some(locked)))
    }

    fn locked(&self) -> &Locked {
        self.0.as_ref().expect("only `drop` takes it")
    }

    #[inline]
    pub fn address(&self) -> AddressMut<'_> {
        // SAFETY: the memory is the block's own.
        unsafe { Address::new(self.locked().address) }
    }

    /// Keeps the memory from reuse until a copy has reached this fence.
    pub fn hold_until(&self, fence: Fence) {
        let mut fences = self.locked().fences.lock();
        let passed = fences.iter().take_while(|fence| fence.is_passed()).count();
        fences.drain(..passed);
        fences.push(fence);
    }

    /// Waits for the copies that it was told of.
    pub(super) fn wait(&self) -> Result<()> {
        self.locked().wait()
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        let Some(locked) = self.0.take() else { return };
        let (mut cache, mut evicted) = (cache(), Vec::new());
        cache.used_bytes -= locked.bytes;
        cache.idle_bytes += locked.bytes;
        cache.idle.push(locked);
        while cache.idle_bytes > MIN_CACHE.max(cache.used_bytes) {
            cache.idle_bytes -= evicted.push_mut(cache.idle.remove(0)).bytes;
        }
        // Unlocking waits for the card, which other threads need not.
        drop((cache, evicted));
    }
}
