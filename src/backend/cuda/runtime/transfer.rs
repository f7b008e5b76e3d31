//! Moving bytes to, from and within a card.
//!
//! The bus is several times faster than one core's copying. So large transfers go in chunks through pinned buffers,
//! which several threads fill or empty while the card moves others.

use std::ops::Range;

use super::Stream;
use super::pinned::{PinnedBlock, is_pinned};
use super::queue::{Command, MAX_WRITE_BYTES, Route, ThreadQueue};
use super::stream::MAILBOX_BYTES;
use crate::backend::host::threads;
use crate::backend::memory::{Block, Consume, Memory, Produce, ProduceAt};
use crate::backend::{Address, AddressMut};
use crate::error::Result;

/// The size of a staging buffer. A multiple of every element size.
const BUFFER_BYTES: usize = 2 << 20;

/// A smaller chunk costs more in driver calls than it gains.
const MIN_CHUNK_BYTES: usize = 1 << 20;

/// Below this the driver's own staging is as quick.
const MIN_STAGED_BYTES: usize = 4 << 20;

impl ThreadQueue<'_> {
    /// Has `produce` fill a buffer, and sends it on its way.
    ///
    /// # Safety
    /// The range must be live on the card, and no longer than a buffer.
    unsafe fn send(
        self,
        target: AddressMut,
        bytes: usize,
        produce: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let buffer = PinnedBlock::in_rotation(self.card, BUFFER_BYTES)?;
        // SAFETY: the caller's promise, and the buffer is ours alone until the fence.
        unsafe {
            produce(std::slice::from_raw_parts_mut(buffer.address().pointer(), bytes))?;
            self.submit(Command::Copy { target, source: buffer.address().read_only(), bytes, route: Route::FromHost })?;
        }
        self.fence().map(|fence| buffer.hold_until(fence))
    }

    /// # Safety
    /// As `send`.
    unsafe fn request(self, source: Address, bytes: usize) -> Result<Arrival> {
        let buffer = PinnedBlock::in_rotation(self.card, BUFFER_BYTES)?;
        // SAFETY: as in `send`.
        unsafe { self.submit(Command::Copy { target: buffer.address(), source, bytes, route: Route::ToHost }) }?;
        buffer.hold_until(self.fence()?);
        Ok(Arrival { buffer, bytes })
    }

    /// Deals the chunks of `0..bytes` out to threads, however few the script has allowed its own ops.
    fn in_parallel(self, bytes: usize, work: &(dyn Fn(Range<usize>) -> Result<()> + Sync)) -> Result<()> {
        let length = (bytes / threads::cores()).next_multiple_of(MIN_CHUNK_BYTES).clamp(MIN_CHUNK_BYTES, BUFFER_BYTES);
        let move_chunk = |number| self.card.bind().and_then(|()| work(chunk(number * length, length, bytes)));
        threads::on_all_cores(|| threads::try_for_each(bytes.div_ceil(length), &move_chunk))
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
        Ok(unsafe { std::slice::from_raw_parts(self.buffer.address().pointer(), self.bytes) })
    }
}

fn is_worth_staging(bytes: usize) -> bool {
    bytes >= MIN_STAGED_BYTES && threads::cores() > 1
}

impl Stream {
    /// Starts a copy between the card and a range of `block`, and returns at once.
    ///
    /// # Safety
    /// Both ranges must be live, each on its side of the route.
    pub(in crate::backend) unsafe fn copy_pinned(
        &self,
        block: &PinnedBlock,
        target: AddressMut,
        source: Address,
        bytes: usize,
        route: Route,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and the block is not reused before the fence.
        unsafe { self.queue().submit(Command::Copy { target, source, bytes, route }) }?;
        self.queue().fence().map(|fence| block.hold_until(fence))
    }

    /// Copies to another card in this stream, between that card's earlier and later work in `peer`.
    ///
    /// # Safety
    /// Both ranges must be live, each on its card.
    pub(in crate::backend) unsafe fn send_to_peer(
        &self,
        peer: &Stream,
        target: AddressMut,
        source: Address,
        bytes: usize,
    ) -> Result<()> {
        let route = Route::BetweenCards { to: peer.card, from: self.card };
        self.queue().wait_for(&peer.queue().fence()?)?;
        // SAFETY: the caller's promise, and neither stream runs ahead of the copy.
        self.card.within(|| unsafe { self.queue().submit(Command::Copy { target, source, bytes, route }) })?;
        peer.queue().wait_for(&self.queue().fence()?)
    }
}

impl Memory for Stream {
    #[inline]
    fn allocate(&self, bytes: usize) -> Result<Block> {
        self.block(bytes).map(Block::Device)
    }

    fn allocate_briefly(&self, bytes: usize) -> Result<Block> {
        self.scratch(bytes).map(Block::Device)
    }

    unsafe fn upload(&self, target: AddressMut, source: &[u8]) -> Result<()> {
        let (bytes, is_pinned) = (source.len(), is_pinned(source.as_ptr() as usize)?);
        if bytes <= MAX_WRITE_BYTES && !is_pinned {
            // SAFETY: the caller's promise.
            return unsafe { self.queue().submit(Command::Write { target, data: source }) };
        }
        if is_worth_staging(bytes) && !is_pinned {
            let copy_part = |start: usize, buffer: &mut [u8]| {
                buffer.copy_from_slice(&source[start..][..buffer.len()]);
                Ok(())
            };
            // SAFETY: the caller's promise.
            return unsafe { self.fill_in_parallel(target, bytes, &copy_part) };
        }
        // SAFETY: the caller's promise. The driver takes a copy of pageable memory before it returns.
        unsafe {
            let source = Address::new(source.as_ptr() as usize);
            self.queue().submit(Command::Copy { target, source, bytes, route: Route::FromHost })?;
        }
        // The card reads pinned memory in place, whenever the stream gets there.
        if is_pinned { self.queue().fence()?.wait() } else { Ok(()) }
    }

    unsafe fn download(&self, target: &mut [u8], source: Address) -> Result<()> {
        if target.len() <= MAILBOX_BYTES {
            let (mailbox, bytes) = (self.mailbox(), target.len());
            // SAFETY: the caller's promise, and the mailbox has room. It spares the driver's own staging.
            unsafe { self.queue().submit(Command::Copy { target: mailbox, source, bytes, route: Route::ToMailbox }) }?;
            return self.read_mailbox::<[u8; MAILBOX_BYTES]>().map(|all| target.copy_from_slice(&all[..bytes]));
        }
        // SAFETY: the slice is borrowed until all of the copy is over.
        let (target, bytes) = (unsafe { AddressMut::new(target.as_mut_ptr() as usize) }, target.len());
        if !is_worth_staging(bytes) || is_pinned(target.get())? {
            // SAFETY: the caller's promise.
            unsafe { self.queue().submit(Command::Copy { target, source, bytes, route: Route::ToHost }) }?;
            return self.wait();
        }
        // Here, so that only one thread spins while the card catches up.
        self.wait()?;
        let queue = self.queue().for_threads()?;
        // SAFETY: the chunk lies in both ranges, and goes to one thread.
        queue.in_parallel(bytes, &|chunk| unsafe {
            let part = std::slice::from_raw_parts_mut(target.offset(chunk.start).pointer(), chunk.len());
            queue.request(source.offset(chunk.start), chunk.len())?.wait().map(|arrived| part.copy_from_slice(arrived))
        })
    }

    unsafe fn copy_bytes(&self, target: AddressMut, source: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.queue().submit(Command::Copy { target, source, bytes, route: Route::WithinCard }) }
    }

    /// Each chunk is made while the one before it travels.
    unsafe fn fill_in_order(&self, target: AddressMut, bytes: usize, produce: Produce) -> Result<()> {
        let queue = self.queue().for_threads()?;
        // SAFETY: the chunk lies in the range.
        chunks(bytes)
            .try_for_each(|chunk| unsafe { queue.send(target.offset(chunk.start), chunk.len(), &mut *produce) })
    }

    unsafe fn fill_in_parallel(&self, target: AddressMut, bytes: usize, produce: ProduceAt) -> Result<()> {
        let queue = self.queue().for_threads()?;
        // SAFETY: the chunk lies in the range.
        queue.in_parallel(bytes, &|chunk| unsafe {
            queue.send(target.offset(chunk.start), chunk.len(), |buffer| produce(chunk.start, buffer))
        })
    }

    /// Each chunk is shown while the one after it travels.
    unsafe fn show_in_order(&self, source: Address, bytes: usize, consume: Consume) -> Result<()> {
        // An earlier fault is raised before anything is consumed.
        self.wait()?;
        let queue = self.queue().for_threads()?;
        // SAFETY: the chunk lies in the range.
        let mut arrivals = chunks(bytes).map(|chunk| unsafe { queue.request(source.offset(chunk.start), chunk.len()) });
        let mut next = arrivals.next();
        while let Some(arrival) = std::mem::replace(&mut next, arrivals.next()) {
            consume(arrival?.wait()?)?;
        }
        Ok(())
    }
}
