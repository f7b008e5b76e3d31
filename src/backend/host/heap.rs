//! Host memory. Large blocks are kept for reuse, since faulting fresh pages in costs more than most ops.

use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Mutex;

use memmap2::{Advice, MmapMut};

use super::{Host, threads};
use crate::backend::memory::{Block, Consume, Memory, Produce, ProduceAt};
use crate::backend::{Address, AddressMut};
use crate::error::{Error, ErrorKind, Result};

/// From this size a block is a mapping of its own.
const LARGE: usize = 128 << 10;

/// The most bytes that wait for reuse: this, or as many as are in use, and what `expect_garbage` adds.
const MIN_CACHE: usize = 128 << 20;

/// Bytes that are worth another thread's copying.
const COPY_GRAIN: usize = 1 << 20;

/// How much streaming shows at once. A multiple of every element size.
const CHUNK_BYTES: usize = 8 << 20;

/// Threads fill whole huge pages, so that no two fault the same one in.
const PART_BYTES: usize = 2 << 20;

struct Cache {
    /// Oldest first.
    idle: Vec<MmapMut>,
    idle_bytes: usize,
    used_bytes: usize,
    expected_bytes: usize,
}

static CACHE: Mutex<Cache> = Mutex::new(Cache { idle: Vec::new(), idle_bytes: 0, used_bytes: 0, expected_bytes: 0 });

impl Cache {
    fn trim(&mut self) {
        while self.idle_bytes > MIN_CACHE.max(self.used_bytes) + self.expected_bytes {
            self.idle_bytes -= self.idle.remove(0).len();
        }
    }
}

fn cache() -> std::sync::MutexGuard<'static, Cache> {
    CACHE.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Lets so many more bytes wait for reuse: the extra garbage that one collection frees, and the next will find again.
pub fn expect_garbage(bytes: usize) {
    let mut cache = cache();
    cache.expected_bytes = bytes;
    cache.trim();
}

/// Returns idle blocks to the system.
pub fn empty_cache() {
    let mut cache = cache();
    cache.idle.clear();
    cache.idle_bytes = 0;
}

/// The machine's memory.
pub struct PhysicalBytes {
    pub free: usize,
    pub total: usize,
}

pub fn physical_bytes() -> PhysicalBytes {
    // SAFETY: `sysconf` takes any name.
    let bytes = |pages| unsafe { libc::sysconf(pages) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    PhysicalBytes { free: bytes(libc::_SC_AVPHYS_PAGES), total: bytes(libc::_SC_PHYS_PAGES) }
}

/// Whether the process has memory at all of these addresses.
pub fn is_mapped(addresses: std::ops::RangeInclusive<usize>) -> bool {
    // SAFETY: `sysconf` takes any name, and an asynchronous `msync` only looks the pages up.
    unsafe {
        let start = addresses.start() & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        let bytes = (addresses.end() - start).saturating_add(1);
        bytes <= isize::MAX as usize && libc::msync(start as *mut libc::c_void, bytes, libc::MS_ASYNC) == 0
    }
}

/// Zeroes a block by handing its pages back, so that it takes no memory until it is written.
///
/// # Safety
/// The bytes must be the start of a `HeapBlock` that nothing else is using.
pub unsafe fn zero_untouched(block: AddressMut, bytes: usize) {
    // SAFETY: a large block is a private mapping of whole pages, which read as zeros once they are dropped.
    unsafe {
        if bytes < LARGE || libc::madvise(block.pointer(), bytes, libc::MADV_DONTNEED) != 0 {
            block.pointer::<u8>().write_bytes(0, bytes);
        }
    }
}

pub struct HeapBlock {
    address: usize,
    mapping: Option<MmapMut>,
}

impl HeapBlock {
    #[inline]
    fn new(bytes: usize) -> Option<HeapBlock> {
        if bytes >= LARGE {
            return HeapBlock::large(bytes);
        }
        // SAFETY: `malloc` takes any size.
        let address = unsafe { libc::malloc(bytes) } as usize;
        (address != 0).then_some(HeapBlock { address, mapping: None })
    }

    fn large(bytes: usize) -> Option<HeapBlock> {
        // Sixteen sizes per doubling, so that near sizes share blocks. Untouched pages cost nothing.
        let bytes = bytes.next_multiple_of(1 << (bytes.ilog2() - 4));
        let mut cache = cache();
        let mut mapping = match cache.idle.iter().rposition(|mapping| mapping.len() == bytes) {
            Some(found) => {
                cache.idle_bytes -= bytes;
                cache.idle.remove(found)
            }
            None => {
                let mapping = MmapMut::map_anon(bytes).ok()?;
                // Only a hint: some kernels have no huge pages.
                let _ = mapping.advise(Advice::HugePage);
                mapping
            }
        };
        cache.used_bytes += bytes;
        Some(HeapBlock { address: mapping.as_mut_ptr() as usize, mapping: Some(mapping) })
    }

    #[inline]
    pub fn address(&self) -> AddressMut<'_> {
        // SAFETY: the memory is the block's own.
        unsafe { Address::new(self.address) }
    }
}

impl Drop for HeapBlock {
    fn drop(&mut self) {
        let Some(mapping) = self.mapping.take() else {
            // SAFETY: the address came from `malloc`, and this is its only owner.
            return unsafe { libc::free(self.address as *mut libc::c_void) };
        };
        let mut cache = cache();
        cache.used_bytes -= mapping.len();
        cache.idle_bytes += mapping.len();
        cache.idle.push(mapping);
        cache.trim();
    }
}

#[cold]
pub(super) fn out_of_memory(bytes: usize) -> Error {
    ErrorKind::OutOfMemory(format!("cannot allocate {bytes} bytes on the host")).into()
}

impl Memory for Host {
    #[inline]
    fn allocate(&self, bytes: usize) -> Result<Block> {
        HeapBlock::new(bytes).map(Block::Heap).ok_or_else(|| out_of_memory(bytes))
    }

    unsafe fn upload(&self, target: AddressMut, source: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and a slice is live host memory.
        unsafe { self.copy_bytes(target, Address::new(source.as_ptr() as usize), source.len()) }
    }

    unsafe fn download(&self, target: &mut [u8], source: Address) -> Result<()> {
        // SAFETY: as in `upload`.
        unsafe { self.copy_bytes(Address::new(target.as_mut_ptr() as usize), source, target.len()) }
    }

    #[inline]
    unsafe fn copy_bytes(&self, target: AddressMut, source: Address, bytes: usize) -> Result<()> {
        // SAFETY: both ranges are live host memory, by the contract of `Memory`, and each part is copied once.
        let copy = |part: std::ops::Range<usize>| unsafe {
            std::ptr::copy(source.offset(part.start).pointer::<u8>(), target.offset(part.start).pointer(), part.len());
        };
        if bytes < 2 * COPY_GRAIN {
            copy(0..bytes);
        } else {
            threads::for_ranges(bytes, COPY_GRAIN, &copy);
        }
        Ok(())
    }

    unsafe fn fill_in_order(&self, target: AddressMut, bytes: usize, produce: Produce) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { from_raw_parts_mut(target.pointer(), bytes) }.chunks_mut(CHUNK_BYTES).try_for_each(produce)
    }

    unsafe fn fill_in_parallel(&self, target: AddressMut, bytes: usize, produce: ProduceAt) -> Result<()> {
        threads::try_for_each(bytes.div_ceil(PART_BYTES), &|part| {
            let start = part * PART_BYTES;
            // SAFETY: the caller's promise, and the parts are apart.
            produce(start, unsafe { from_raw_parts_mut(target.offset(start).pointer(), PART_BYTES.min(bytes - start)) })
        })
    }

    unsafe fn show_in_order(&self, source: Address, bytes: usize, consume: Consume) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { from_raw_parts(source.pointer(), bytes) }.chunks(CHUNK_BYTES).try_for_each(consume)
    }
}
