//! The one way to a card: a queue alone has the handle of its CUDA stream, and all work is a command submitted to it.

mod command;
mod fence;

pub use command::{Arguments, Command, Route};
pub use fence::Fence;

use std::cell::{Cell, OnceCell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use super::Card;
use super::driver::{check, output, sys};
use crate::error::Result;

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
    held: RefCell<Vec<Command<'static>>>,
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
        }))
    }

    /// The card must be bound.
    ///
    /// # Safety
    /// The command must keep to memory that is live until the stream has passed it.
    #[inline]
    pub(super) unsafe fn submit(&self, mut command: Command) -> Result<()> {
        if self.is_holding.get() {
            // SAFETY: the pool gives nothing back to the driver while its queue holds commands.
            match unsafe { command.detached() } {
                Ok(patient) => {
                    self.held.borrow_mut().push(patient);
                    return Ok(());
                }
                Err(urgent) => command = urgent,
            }
            self.drain()?;
        }
        // SAFETY: the caller's promise.
        unsafe { command.issue(self.raw) }
    }

    /// Submits a library's call, which may be made later. The card must be bound.
    #[inline]
    pub fn call(&self, call: impl FnOnce(sys::CUstream) -> Result<()> + 'static) -> Result<()> {
        // SAFETY: what the call touches is the business of its own unsafe code.
        unsafe { self.submit(Command::Library(Box::new(call))) }
    }

    /// Makes a library's call at once, after all that was submitted: for one that waits, or that makes a handle.
    pub fn call_now<T>(&self, call: impl FnOnce(sys::CUstream) -> Result<T>) -> Result<T> {
        self.drain().and_then(|()| call(self.raw))
    }

    /// Keeps commands back until `release` or `discard`.
    pub(super) fn hold(&self) {
        self.is_holding.set(true);
    }

    /// Issues what is held.
    pub(super) fn release(&self) -> Result<()> {
        self.is_holding.set(false);
        // SAFETY: each was submitted, and its memory is still there.
        self.card.within(|| self.held.borrow_mut().drain(..).try_for_each(|command| unsafe { command.issue(self.raw) }))
    }

    /// Drops what is held, and tells whether that was everything since `hold`.
    pub(super) fn discard(&self) -> bool {
        self.held.borrow_mut().clear();
        self.is_holding.replace(false)
    }

    #[inline]
    pub(super) fn drain(&self) -> Result<()> {
        if self.held.borrow().is_empty() { Ok(()) } else { self.release() }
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
