//! Moving bytes to, from and within a card.
//!
//! The bus is several times faster than one core's copying. So large transfers go in chunks through pinned buffers,
//! which several threads fill or empty while the card moves others.

use std::ops::Range;
use std::sync::OnceLock;

use super::driver::{check, sys};
use super::pinned::{PinnedBlock, is_pinned};
use super::queue::Fence;
use super::{Card, Stream};
use crate::backend::host::threads;
use crate::backend::memory::{Block, Memory};
use crate::backend::{Address, AddressMut};
use crate::error::Result;

/// The size of a staging buffer. A multiple of every element size.
const BUFFER_BYTES: usize = 2 << 20;

/// A smaller chunk costs more in driver calls than it gains.
const MIN_CHUNK_BYTES: usize = 1 << 20;

/// Below this the driver's own staging is as quick.
const MIN_STAGED_BYTES: usize = 4 << 20;

/// What a worker thread needs of a stream.
#[derive(Clone, Copy)]
struct Bus {
    card: &'static Card,
    stream: sys::CUstream,
}

// SAFETY: the driver lets several threads add to one stream.
unsafe impl Sync for Bus {}

impl Bus {
    fn start_upload(self, target: usize, source: usize, bytes: usize) -> Result<()> {
        // SAFETY: the callers keep both ranges live until the copy is over.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(target as u64, source as _, bytes, self.stream) })
    }

    fn start_download(self, target: usize, source: usize, bytes: usize) -> Result<()> {
        // SAFETY: as above.
        check(unsafe { sys::cuMemcpyDtoHAsync_v2(target as _, source as u64, bytes, self.stream) })
    }

    fn buffer(self) -> Result<PinnedBlock> {
        PinnedBlock::in_rotation(self.card, BUFFER_BYTES)
    }

    /// Has `produce` fill a buffer, and sends it on its way.
    fn send(self, target: usize, bytes: usize, produce: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let buffer = self.buffer()?;
        // SAFETY: the buffer is ours alone, and no chunk is larger.
        produce(unsafe { std::slice::from_raw_parts_mut(buffer.address().get() as *mut u8, bytes) })?;
        self.start_upload(target, buffer.address().get(), bytes)?;
        buffer.hold_until(Fence::after(self.stream)?);
        Ok(())
    }

    fn request(self, source: usize, bytes: usize) -> Result<Arrival> {
        let buffer = self.buffer()?;
        self.start_download(buffer.address().get(), source, bytes)?;
        buffer.hold_until(Fence::after(self.stream)?);
        Ok(Arrival { buffer, bytes })
    }

    /// Deals the chunks of `0..bytes` out to the worker threads, and stops at the first error.
    fn in_parallel(self, bytes: usize, work: &(dyn Fn(Range<usize>) -> Result<()> + Sync)) -> Result<()> {
        let length = (bytes / threads::count()).next_multiple_of(MIN_CHUNK_BYTES).clamp(MIN_CHUNK_BYTES, BUFFER_BYTES);
        let failure = OnceLock::new();
        threads::for_ranges(bytes.div_ceil(length), 1, &|numbers| {
            let mut chunks =
                numbers.take_while(|_| failure.get().is_none()).map(|number| chunk(number * length, length, bytes));
            if let Err(error) = self.card.bind().and_then(|()| chunks.try_for_each(work)) {
                failure.get_or_init(|| error);
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

fn chunk(start: usize, length: usize, bytes: usize) -> Range<usize> {
    start..bytes.min(start + length)
}

fn chunks(bytes: usize) -> impl Iterator<Item = Range<usize>> {
    (0..bytes).step_by(BUFFER_BYTES).map(move |start| chunk(start, BUFFER_BYTES, bytes))
}

/// A chunk on its way from the card.
struct Arrival {
    buffer: PinnedBlock,
    bytes: usize,
}

impl Arrival {
    fn wait(&self) -> Result<&[u8]> {
        self.buffer.wait()?;
        // SAFETY: the card has filled this much of the buffer, which is ours alone.
        Ok(unsafe { std::slice::from_raw_parts(self.buffer.address().get() as *const u8, self.bytes) })
    }
}

fn is_worth_staging(bytes: usize) -> bool {
    bytes >= MIN_STAGED_BYTES && threads::count() > 1
}

/// Addresses here follow the rules of `View`.
impl Stream {
    fn bus(&self) -> Bus {
        Bus { card: self.card, stream: self.raw() }
    }

    /// Has `produce` fill the range in order, each chunk while the one before it travels.
    pub fn upload_in_order(
        &self,
        target: usize,
        bytes: usize,
        produce: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        chunks(bytes).try_for_each(|chunk| self.bus().send(target + chunk.start, chunk.len(), &mut *produce))
    }

    /// Has several threads call `produce`, each time with a chunk's offset and its bytes to fill.
    pub fn upload_in_parallel(
        &self,
        target: usize,
        bytes: usize,
        produce: &(dyn Fn(usize, &mut [u8]) -> Result<()> + Sync),
    ) -> Result<()> {
        let bus = self.bus();
        bus.in_parallel(bytes, &|chunk| {
            bus.send(target + chunk.start, chunk.len(), |buffer| produce(chunk.start, buffer))
        })
    }

    /// Shows `consume` the range in order, each chunk while the one after it travels.
    pub fn download_in_order(
        &self,
        source: usize,
        bytes: usize,
        consume: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        // An earlier fault is raised before anything is consumed.
        self.wait()?;
        let mut arrivals = chunks(bytes).map(|chunk| self.bus().request(source + chunk.start, chunk.len()));
        let mut next = arrivals.next();
        while let Some(arrival) = std::mem::replace(&mut next, arrivals.next()) {
            consume(arrival?.wait()?)?;
        }
        Ok(())
    }

    /// Starts a copy from an address in `block`, and returns at once.
    pub fn upload_pinned(&self, target: usize, block: &PinnedBlock, source: usize, bytes: usize) -> Result<()> {
        self.bus().start_upload(target, source, bytes)?;
        Fence::after(self.raw()).map(|fence| block.hold_until(fence))
    }

    /// Starts a copy to an address in `block`, and returns at once.
    pub fn download_pinned(&self, block: &PinnedBlock, target: usize, source: usize, bytes: usize) -> Result<()> {
        self.bus().start_download(target, source, bytes)?;
        Fence::after(self.raw()).map(|fence| block.hold_until(fence))
    }

    /// Copies to another card in this stream, between that card's earlier and later work in `other`.
    pub fn send_to_peer(&self, other: &Stream, target: usize, source: usize, bytes: usize) -> Result<()> {
        let (to, from) = (other.card.context, self.card.context);
        self.queue().wait_for(&other.queue().fence()?)?;
        self.card.within(|| {
            // SAFETY: both ranges are live, each on its card, and neither stream runs ahead of the copy.
            check(unsafe { sys::cuMemcpyPeerAsync(target as u64, to, source as u64, from, bytes, self.raw()) })
        })?;
        other.queue().wait_for(&self.queue().fence()?)
    }
}

impl Memory for Stream {
    #[inline]
    fn allocate(&self, bytes: usize) -> Result<Block> {
        self.scratch(bytes).map(Block::Device)
    }

    unsafe fn upload(&self, target: AddressMut, source: &[u8]) -> Result<()> {
        let target = target.get();
        let (address, bytes) = (source.as_ptr() as usize, source.len());
        if is_pinned(address)? {
            // The card reads such memory in place, whenever the stream gets there.
            self.bus().start_upload(target, address, bytes)?;
            Fence::after(self.raw())?.wait()
        } else if is_worth_staging(bytes) {
            self.upload_in_parallel(target, bytes, &|start, buffer| {
                buffer.copy_from_slice(&source[start..][..buffer.len()]);
                Ok(())
            })
        } else {
            // The driver takes a copy of pageable memory before it returns.
            self.bus().start_upload(target, address, bytes)
        }
    }

    unsafe fn download(&self, target: &mut [u8], source: Address) -> Result<()> {
        let source = source.get();
        let (bus, address, bytes) = (self.bus(), target.as_mut_ptr() as usize, target.len());
        if !is_worth_staging(bytes) || is_pinned(address)? {
            bus.start_download(address, source, bytes)?;
            return self.wait();
        }
        // Here, so that only one thread spins while the card catches up.
        self.wait()?;
        bus.in_parallel(bytes, &|chunk| {
            // SAFETY: the chunk lies in `target`, and goes to one thread.
            let part = unsafe { std::slice::from_raw_parts_mut((address + chunk.start) as *mut u8, chunk.len()) };
            part.copy_from_slice(bus.request(source + chunk.start, chunk.len())?.wait()?);
            Ok(())
        })
    }

    unsafe fn copy_bytes(&self, target: AddressMut, source: Address, bytes: usize) -> Result<()> {
        // SAFETY: both ranges are live by the contract of `Memory`.
        check(unsafe { sys::cuMemcpyDtoDAsync_v2(target.get() as u64, source.get() as u64, bytes, self.raw()) })
    }
}
