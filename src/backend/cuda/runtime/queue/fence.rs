//! Points in a stream.

use crate::backend::cuda::runtime::driver::{check, output, sys};
use crate::error::Result;

/// A point in a stream, which is passed when the work before it is done.
pub struct Fence(pub(in crate::backend::cuda::runtime) sys::CUevent);

// SAFETY: events may be used from any thread.
unsafe impl Send for Fence {}
// SAFETY: as above.
unsafe impl Sync for Fence {}

impl Fence {
    /// It is in no stream until it is recorded. A card must be bound.
    pub(in crate::backend::cuda::runtime) fn new(is_timed: bool) -> Result<Fence> {
        let flags = if is_timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        // SAFETY: the call writes its output.
        unsafe { output(|event| sys::cuEventCreate(event, flags)) }.map(Fence)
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
