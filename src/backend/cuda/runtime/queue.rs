//! A CUDA stream's handle, and the fences that order one stream after another.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::Card;
use super::driver::{check, output, sys};
use crate::error::Result;

/// A point in a stream, which is passed when the work before it is done.
pub struct Fence(sys::CUevent);

// SAFETY: events may be used from any thread.
unsafe impl Send for Fence {}

impl Fence {
    /// The stream's card must be bound.
    pub(super) fn after(stream: sys::CUstream) -> Result<Fence> {
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the stream is live, and belongs to the context that the event is made in.
        unsafe {
            let fence = Fence(output(|event| sys::cuEventCreate(event, flags))?);
            check(sys::cuEventRecord(fence.0, stream))?;
            Ok(fence)
        }
    }

    /// A stream that has failed will touch nothing more, so its fences count as passed.
    pub fn is_passed(&self) -> bool {
        // SAFETY: the event is ours.
        unsafe { sys::cuEventQuery(self.0) != sys::CUresult::CUDA_ERROR_NOT_READY }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is ours.
        check(unsafe { sys::cuEventSynchronize(self.0) })
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and may still be pending. A failure means that the context has gone, and it too.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}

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
pub(super) struct Turn(Rc<OnceCell<Rc<Fence>>>);

/// It outlives its `Stream` while memory that it has used is left. Its methods work whichever card is bound.
pub struct Queue {
    pub card: &'static Card,
    pub(super) raw: sys::CUstream,
    turn: RefCell<Turn>,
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
        Ok(Rc::new(Queue { card, raw, turn: RefCell::default() }))
    }

    /// A fence after everything that is in the stream now.
    pub fn fence(&self) -> Result<Fence> {
        self.card.within(|| Fence::after(self.raw))
    }

    /// Says that it gets no work until `begin_turn`. A fence put on the default stream later would wait for the others.
    pub fn end_turn(&self) -> Result<()> {
        let fence = Rc::new(self.fence()?);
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
    pub(super) fn end_of(&self, turn: &Turn) -> Result<Rc<Fence>> {
        turn.0.get().cloned().map_or_else(|| self.fence().map(Rc::new), Ok)
    }

    /// Holds its later work back until the fence, which may be on another card, is passed.
    pub fn wait_for(&self, fence: &Fence) -> Result<()> {
        // SAFETY: both handles are live.
        self.card.within(|| check(unsafe { sys::cuStreamWaitEvent(self.raw, fence.0, 0) }))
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
