//! The one way to a card: a queue alone has the handle of its CUDA stream, and all work is a command submitted to it.

mod command;
mod effort;
mod fence;
mod keyed;
mod replay;

pub use command::{Arguments, Command, MAX_WRITE_BYTES, Route};
pub use effort::Effort;
pub use fence::Fence;
pub use keyed::Library;
pub use replay::{ReplayCounts, is_replay_default};

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::Hash;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Card;
use super::driver::{check, output, sys};
use crate::error::Result;
use keyed::KeyedCall;
use replay::Replay;

/// How a stream stands to the card's default stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    Default,
    /// Waits for the default stream, and holds it up.
    Blocking,
    NonBlocking,
}

/// A stretch of time in which a stream is the current one. Once it is over, it has a fence at its end.
#[derive(Clone, Default)]
pub(super) struct Turn(Rc<OnceCell<Arc<Fence>>>);

/// It outlives its `Stream` while memory that it has used is left.
pub struct Queue {
    pub card: &'static Card,
    raw: sys::CUstream,
    turn: RefCell<Turn>,
    /// Whether commands wait in `held`. A wait ends that, since it needs them issued.
    is_holding: Cell<bool>,
    held: RefCell<Vec<(Command<'static>, Effort)>>,
    /// What is known of the effort of the next command.
    expected: Cell<Effort>,
    /// Whether the last command went through its memory from the end.
    pub(super) ran_backwards: Cell<bool>,
    replay: RefCell<Replay>,
    /// Whether commands may be held or waiting. They can name memory that is idle by now, so the pool looks at this.
    pub(super) has_unissued: Arc<AtomicBool>,
}

impl Queue {
    pub(super) fn new(card: &'static Card, kind: StreamKind) -> Result<Rc<Queue>> {
        // SAFETY: the card is bound during the call, which writes the handle.
        let create = |flags| card.within(|| unsafe { output(|stream| sys::cuStreamCreate(stream, flags as u32)) });
        let raw = match kind {
            StreamKind::Default => std::ptr::null_mut(),
            StreamKind::Blocking => create(sys::CUstream_flags::CU_STREAM_DEFAULT)?,
            StreamKind::NonBlocking => create(sys::CUstream_flags::CU_STREAM_NON_BLOCKING)?,
        };
        Ok(Rc::new(Queue {
            card,
            raw,
            turn: RefCell::default(),
            is_holding: Cell::new(false),
            held: RefCell::default(),
            expected: Cell::default(),
            ran_backwards: Cell::new(false),
            replay: RefCell::new(Replay::new(card, raw)),
            has_unissued: Arc::default(),
        }))
    }

    /// The card must be bound.
    ///
    /// # Safety
    /// The command must keep to memory that is live until the stream has passed it.
    #[inline]
    pub(super) unsafe fn submit(&self, mut command: Command) -> Result<()> {
        let effort = self.expected.take();
        self.ran_backwards.set(false);
        if self.is_holding.get() {
            // SAFETY: the pool gives nothing back to the driver while its queue holds commands.
            match unsafe { command.detached() } {
                Ok(patient) => {
                    self.held.borrow_mut().push((patient, effort));
                    return Ok(());
                }
                Err(urgent) => command = urgent,
            }
            self.release_held()?;
        }
        // SAFETY: the caller's promise.
        unsafe { self.send(command, effort) }
    }

    /// Issues a command, or has it wait for the end of its run.
    ///
    /// # Safety
    /// As `submit`.
    #[inline]
    unsafe fn send(&self, command: Command, effort: Effort) -> Result<()> {
        let mut replay = self.replay.borrow_mut();
        let sent = match replay.mark(&command, effort) {
            // SAFETY: the caller's promise.
            Some(mark) => unsafe { replay.submit(command, mark) },
            None => {
                replay.make_way(&command);
                drop(replay);
                // SAFETY: as above.
                let issued = unsafe { command.issue(self.raw) };
                replay = self.replay.borrow_mut();
                issued
            }
        };
        self.tell_pool(&replay);
        sent
    }

    #[inline]
    fn tell_pool(&self, replay: &Replay) {
        self.has_unissued.store(self.is_holding.get() || replay.is_waiting(), Ordering::Release);
    }

    /// Adds to the effort of the next command.
    #[inline]
    pub fn expect(&self, effort: Effort) {
        self.expected.update(|expected| expected + effort);
    }

    /// Submits a library's call, which may be made later but is never replayed. The card must be bound.
    #[inline]
    pub fn call(&self, call: impl FnOnce(sys::CUstream) -> Result<()> + 'static) -> Result<()> {
        // SAFETY: what the call touches is the business of its own unsafe code.
        unsafe { self.submit(Command::Library(Box::new(call))) }
    }

    /// As `call`, for one that may be replayed: it only puts work into the stream that `library` is set to, and always
    /// the same work for the same `key`. It may be made twice or not at all, and must own any plan that the key points to.
    #[inline]
    pub fn call_keyed(
        &self,
        library: Rc<dyn Library>,
        key: impl Hash,
        effort: Effort,
        call: impl Fn(sys::CUstream) -> Result<()> + 'static,
    ) -> Result<()> {
        self.expected.update(|expected| expected.max(effort));
        // SAFETY: as in `call`.
        unsafe { self.submit(Command::Keyed(KeyedCall::new(library, key, call))) }
    }

    /// Makes a library's call at once, after all that was submitted: for one that waits, or that makes a handle.
    pub fn call_now<T>(&self, call: impl FnOnce(sys::CUstream) -> Result<T>) -> Result<T> {
        self.drain().and_then(|()| call(self.raw))
    }

    /// Keeps commands back until `release` or `discard`.
    pub(super) fn hold(&self) {
        self.is_holding.set(true);
        self.has_unissued.store(true, Ordering::Release);
    }

    /// Sends on what is held.
    pub(super) fn release(&self) -> Result<()> {
        // SAFETY: each was submitted, and its memory is still there, as the queue holds until the last is sent.
        let send = |(command, effort)| unsafe { self.send(command, effort) };
        let sent = self.card.within(|| self.held.borrow_mut().drain(..).try_for_each(send));
        self.discard();
        sent
    }

    #[inline]
    fn release_held(&self) -> Result<()> {
        if self.held.borrow().is_empty() { Ok(()) } else { self.release() }
    }

    /// Drops what is held, and tells whether that was everything since `hold`.
    pub(super) fn discard(&self) -> bool {
        self.held.borrow_mut().clear();
        let was_holding = self.is_holding.replace(false);
        self.tell_pool(&self.replay.borrow());
        was_holding
    }

    /// Issues all that was submitted.
    #[inline]
    pub(super) fn drain(&self) -> Result<()> {
        self.release_held().and_then(|()| self.issue_waiting())
    }

    /// Issues what waits for the end of its run, whichever card is bound. What is held stays so.
    #[inline]
    pub(super) fn end_run(&self) -> Result<()> {
        let mut replay = self.replay.borrow_mut();
        if !replay.is_waiting() {
            replay.end_run();
            return Ok(());
        }
        self.card.within(|| {
            replay.end_run();
            self.tell_pool(&replay);
            Ok(())
        })
    }

    /// As `end_run`, before a pause in which the card may fall idle.
    #[inline]
    pub fn issue_waiting(&self) -> Result<()> {
        self.expected.take();
        self.end_run().map(|()| self.replay.borrow_mut().rest())
    }

    /// Raises, once, the failure of a command that was issued after its call had returned.
    pub(super) fn raise_late_error(&self) -> Result<()> {
        self.replay.borrow_mut().late_error.take().map_or(Ok(()), Err)
    }

    pub fn set_replay(&self, is_enabled: bool) -> Result<()> {
        self.issue_waiting().map(|()| self.replay.borrow_mut().is_enabled = is_enabled)
    }

    pub fn replay_counts(&self) -> ReplayCounts {
        self.replay.borrow().counts()
    }

    /// Frees the memory that graphs take on the card.
    pub fn forget_graphs(&self) -> Result<()> {
        self.issue_waiting().map(|()| self.replay.borrow_mut().forget_graphs())
    }

    /// Waits until the card has done all that was submitted. The card must be bound.
    pub(super) fn wait(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.drain().and_then(|()| check(unsafe { sys::cuStreamSynchronize(self.raw) }))
    }

    /// A way for several threads to submit after everything so far.
    pub(super) fn for_threads(&self) -> Result<ThreadQueue<'_>> {
        self.drain().map(|()| ThreadQueue { card: self.card, raw: self.raw, _queue: PhantomData })
    }

    /// A fence after everything that has been submitted. This and what follows work whichever card is bound.
    pub fn fence(&self) -> Result<Fence> {
        self.card.within(|| self.for_threads()?.fence())
    }

    /// Holds its later work back until the fence, which may be on another card, is passed.
    pub fn wait_for(&self, fence: &Fence) -> Result<()> {
        // SAFETY: it touches no memory.
        self.card.within(|| unsafe { self.submit(Command::WaitFor(fence)) })
    }

    /// Its CUDA stream, for another library, which finds all that has been submitted there.
    pub fn handle(&self) -> Result<usize> {
        self.call_now(|stream| Ok(stream as usize))
    }

    /// Holds the later work of another library's stream back until all that has been submitted here is done.
    ///
    /// # Safety
    /// The handle must be that of a live stream. The card must be bound.
    pub unsafe fn hold_up(&self, handle: usize) -> Result<()> {
        // SAFETY: the caller's promise, and it touches no memory.
        unsafe { Command::WaitFor(&self.fence()?).issue(handle as sys::CUstream) }
    }

    /// Says that it gets no work until `begin_turn`. A fence put on the default stream later would wait for the others.
    pub fn end_turn(&self) -> Result<()> {
        let fence = Arc::new(self.fence()?);
        self.turn.borrow().0.get_or_init(|| fence);
        Ok(())
    }

    pub fn begin_turn(&self) {
        self.turn.take();
    }

    /// The one that it is in, or else its last.
    #[inline]
    pub(super) fn turn(&self) -> Turn {
        self.turn.borrow().clone()
    }

    /// A fence after the work of one of its turns, or as much of it as there is yet.
    pub(super) fn end_of(&self, turn: &Turn) -> Result<Arc<Fence>> {
        turn.0.get().cloned().map_or_else(|| self.fence().map(Arc::new), Ok)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: the stream is ours, and the driver lets it finish. A failure means that the context has gone.
            let _ = self.card.within(|| check(unsafe { sys::cuStreamDestroy_v2(self.raw) }));
        }
    }
}

/// A queue as the threads of one transfer share it. It holds nothing back, and expects the card to be bound.
#[derive(Clone, Copy)]
pub(super) struct ThreadQueue<'a> {
    pub card: &'static Card,
    raw: sys::CUstream,
    _queue: PhantomData<&'a Queue>,
}

// SAFETY: the driver lets several threads add to one stream.
unsafe impl Sync for ThreadQueue<'_> {}

impl ThreadQueue<'_> {
    /// # Safety
    /// As `Queue::submit`.
    pub unsafe fn submit(self, command: Command) -> Result<()> {
        // SAFETY: the caller's promise, and the queue outlives this.
        unsafe { command.issue(self.raw) }
    }

    pub fn fence(self) -> Result<Fence> {
        let fence = Fence::new(false)?;
        // SAFETY: it touches no memory.
        unsafe { self.submit(Command::Record(&fence)) }.map(|()| fence)
    }
}
