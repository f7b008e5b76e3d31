//! One Lua state's use of one CUDA stream: launching kernels, and the small buffers that they share.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use once_cell::unsync::OnceCell;
use rustc_hash::FxHashMap;

use super::driver::sys;
use super::loaded::Kernels;
use super::params::Packed;
use super::params::fields::Fault;
use super::pinned::PinnedBlock;
use super::pool::{LARGEST_SLOT, Pool};
use super::queue::{Arguments, Command};
use super::{Card, DeviceBlock, Kernel, Launch, Queue, StreamKind};
use crate::backend::AddressMut;
use crate::error::{Error, Result};

pub const MAILBOX_BYTES: usize = 256;
pub const COUNTERS: usize = 4096;

/// The most that a multiprocessor runs at once.
const RESIDENT_THREADS: usize = 2048;

/// Pinned host memory that kernels write to directly, which saves a copy.
#[repr(C)]
struct Pinned {
    mailbox: [u8; MAILBOX_BYTES],
    /// Tag, value and limit, as `Fault` in the prelude writes them.
    fault: [i64; 3],
}

/// What a fault says, given the value and the limit that the kernel reported.
type FaultText = (&'static str, fn(i64, i64) -> String);

/// Its methods expect the card to be bound, as `Executor` sees to.
pub struct Stream {
    pub card: &'static Card,
    queue: Rc<Queue>,
    pool: Arc<Pool>,
    /// Small scratch keeps its addresses here, however many tensors wait for Lua's collector.
    scratch_pool: Arc<Pool>,
    compiled: Rc<RefCell<Kernels>>,
    pinned: PinnedBlock,
    counters: OnceCell<DeviceBlock>,
    are_counters_zero: Cell<bool>,
    faults: RefCell<Vec<FaultText>>,
    handles: RefCell<FxHashMap<TypeId, Rc<dyn Any>>>,
}

impl Stream {
    /// `sibling` is another stream of the same state and card, whose compiled kernels it shares.
    pub fn new(card: &'static Card, kind: StreamKind, sibling: Option<&Stream>) -> Result<Stream> {
        let (queue, pinned) = (Queue::new(card, kind)?, PinnedBlock::new(card, size_of::<Pinned>())?);
        // SAFETY: the block is as large as a `Pinned`, for which zeros are valid.
        unsafe { pinned.address().pointer::<Pinned>().write_bytes(0, 1) };
        Ok(Stream {
            card,
            pool: Pool::new(&queue),
            scratch_pool: Pool::new(&queue),
            queue,
            compiled: sibling.map(|sibling| sibling.compiled.clone()).unwrap_or_default(),
            pinned,
            counters: OnceCell::new(),
            are_counters_zero: Cell::new(false),
            faults: RefCell::default(),
            handles: RefCell::default(),
        })
    }

    #[inline]
    pub fn queue(&self) -> &Rc<Queue> {
        &self.queue
    }

    /// Keeps what is submitted from here on from the card, until `release` or `discard`.
    pub fn hold(&self) {
        self.queue.hold();
    }

    pub fn release(&self) -> Result<()> {
        self.queue.release()
    }

    /// Drops what is held, and tells whether the card has seen nothing of it.
    pub fn discard(&self) -> bool {
        // Their first zeros may be among it.
        self.are_counters_zero.set(false);
        self.queue.discard()
    }

    /// Compiles the kernel on first use. The addresses in `params` must reach as far as it goes.
    pub(in crate::backend::cuda) fn launch<K: Kernel>(
        &self,
        kernel: &K,
        launch: Launch,
        params: &K::Params<'_>,
    ) -> Result<()> {
        let function = self.function(kernel, launch.shared_bytes)?;
        let is_early = K::AWAITS_EARLIER_WORK && self.card.architecture >= 90;
        let is_lasting = !kernel.has_script_code();
        let mut packed = Packed::new();
        let arguments = Arguments::Struct(packed.fill(kernel, params).into());
        // SAFETY: the parameters are the kernel's own, and the primitive's caller has vouched for its views.
        unsafe { self.queue.submit(Command::Launch { function, launch, is_early, is_lasting, arguments }) }
    }

    /// As `launch`, for a kernel that numbers its blocks by `kernels/common/direction.cuh`. A large one starts at the end
    /// where the command before it stopped, since what that read and wrote last is still in the card's cache.
    #[inline]
    pub(in crate::backend::cuda) fn launch_either_way<'a, K: Kernel>(
        &self,
        kernel: &K,
        launch: Launch,
        params: impl FnOnce(bool) -> K::Params<'a>,
    ) -> Result<()> {
        let takes_turns = launch.thread_count() > RESIDENT_THREADS * self.card.multiprocessors;
        let is_backwards = takes_turns && !self.queue.ran_backwards.get();
        self.launch(kernel, launch, &params(is_backwards)).map(|()| self.queue.ran_backwards.set(is_backwards))
    }

    /// The compiled kernel, allowed this much dynamic shared memory.
    #[inline]
    pub(super) fn function<K: Kernel>(&self, kernel: &K, shared_bytes: usize) -> Result<sys::CUfunction> {
        self.compiled.borrow_mut().function(self.card, kernel, shared_bytes)
    }

    /// Uninitialised memory, aligned to 256 bytes. It may be dropped as soon as the work on it is launched.
    pub fn scratch(&self, bytes: usize) -> Result<DeviceBlock> {
        let pool = if bytes <= LARGEST_SLOT { &self.scratch_pool } else { &self.pool };
        pool.allocate(&self.queue, bytes.max(1))
    }

    /// As `scratch`, for a storage.
    #[inline]
    pub(super) fn block(&self, bytes: usize) -> Result<DeviceBlock> {
        self.pool.allocate(&self.queue, bytes.max(1))
    }

    pub(in crate::backend::cuda) fn set_bytes(&self, target: AddressMut, value: u8, bytes: usize) -> Result<()> {
        // SAFETY: primitives set only their own scratch and their results.
        unsafe { self.queue.submit(Command::Set { target, value, bytes }) }
    }

    /// The address of `COUNTERS` u32 zeros. A kernel that uses them leaves them zero.
    pub fn counters(&self) -> Result<AddressMut<'_>> {
        let address = self.counters.get_or_try_init(|| self.scratch(4 * COUNTERS))?.address();
        if !self.are_counters_zero.get() {
            self.set_bytes(address, 0, 4 * COUNTERS)?;
            self.are_counters_zero.set(true);
        }
        Ok(address)
    }

    /// Where a kernel may leave up to `MAILBOX_BYTES` for `read_mailbox`.
    pub fn mailbox(&self) -> AddressMut<'_> {
        self.pinned.address()
    }

    /// Waits, and returns what the last kernel left.
    pub fn read_mailbox<T: Pod>(&self) -> Result<T> {
        const { assert!(size_of::<T>() <= MAILBOX_BYTES) };
        self.wait()?;
        // SAFETY: the mailbox is aligned and large enough, and no kernel is running.
        Ok(unsafe { self.mailbox().pointer::<T>().read_volatile() })
    }

    /// Returns the one or two words that the kernel of `launch` leaves in the mailbox, each in a single store.
    ///
    /// Watching for them is some microseconds quicker than waiting for the stream, which remains for long work.
    pub fn await_mailbox(&self, words: usize, launch: impl FnOnce() -> Result<()>) -> Result<[u64; 2]> {
        /// An answer that happens to be this only takes longer.
        const UNANSWERED: u64 = 0xfff5_a5a5_c3c3_9669;
        const PATIENCE: Duration = Duration::from_micros(500);
        let mailbox = self.mailbox().pointer::<[u64; 2]>();
        // SAFETY: the mailbox is aligned and large enough, and each earlier user has had its answer.
        unsafe { mailbox.write_volatile([UNANSWERED; 2]) };
        launch().and_then(|()| self.queue.drain())?;
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            // SAFETY: as above.
            let answer = unsafe { mailbox.read_volatile() };
            if !answer[..words].contains(&UNANSWERED) {
                // Earlier kernels have ended, so what they reported is there too.
                std::sync::atomic::fence(Ordering::Acquire);
                return self.raise_fault().map(|()| answer);
            }
            std::hint::spin_loop();
        }
        self.read_mailbox()
    }

    /// A kernel's `Fault` field. What it reports is raised at the next wait, under the op's name.
    pub fn fault(&self, op: &'static str, describe: fn(i64, i64) -> String) -> Fault<'_> {
        let mut faults = self.faults.borrow_mut();
        let known = faults.iter().position(|(name, text)| *name == op && std::ptr::fn_addr_eq(*text, describe));
        let number = known.unwrap_or_else(|| {
            faults.push((op, describe));
            faults.len() - 1
        });
        Fault { record: self.mailbox().offset(std::mem::offset_of!(Pinned, fault)), tag: number as i64 + 1 }
    }

    /// Waits for the stream, and raises a fault if a kernel reported one.
    pub fn wait(&self) -> Result<()> {
        self.queue.wait().and_then(|()| self.raise_fault())
    }

    /// The stream must be idle.
    pub fn raise_fault(&self) -> Result<()> {
        self.queue.raise_late_error()?;
        super::alarm::check()?;
        // SAFETY: the block holds a `Pinned`, and nothing else touches the record of an idle stream.
        let [tag, value, limit] = unsafe { (&raw mut (*self.mailbox().pointer::<Pinned>()).fault).replace([0; 3]) };
        match self.faults.borrow().get((tag as usize).wrapping_sub(1)) {
            Some((op, describe)) => Err(Error::earlier(op, describe(value, limit))),
            None => Ok(()),
        }
    }

    /// This stream's one value of a type, such as a library's handle, made on first use.
    pub fn handle<T: Any>(&self, make: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
        let known = self.handles.borrow().get(&TypeId::of::<T>()).cloned();
        if let Some(handle) = known.and_then(|handle| handle.downcast().ok()) {
            return Ok(handle);
        }
        let handle = Rc::new(make()?);
        self.handles.borrow_mut().insert(TypeId::of::<T>(), handle.clone());
        Ok(handle)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Kernels may still write to the mailbox. A failure means that the context has gone, and they with it.
        let _ = self.card.within(|| {
            let waited = self.queue.wait();
            // Destroying a library's handle waits for the card.
            let forgotten = self.queue.forget_graphs();
            self.card.between_captures(|| self.handles.get_mut().clear());
            self.counters.take();
            self.pool.close().and(self.scratch_pool.close()).and(waited).and(forgotten)
        });
    }
}
