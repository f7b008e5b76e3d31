//! Measuring the time that a card takes between two points of a stream.

use super::driver::{check, output, sys};
use super::{Card, Stream};
use crate::error::{Error, Result};

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;

pub struct Stopwatch {
    card: &'static Card,
    stream: sys::CUstream,
    marks: [sys::CUevent; 2],
}

impl Stopwatch {
    pub fn start(stream: &Stream) -> Result<Stopwatch> {
        let mut stopwatch = Stopwatch { card: stream.card, stream: stream.raw(), marks: [std::ptr::null_mut(); 2] };
        // SAFETY: the card is bound and the stream is live.
        unsafe {
            for mark in &mut stopwatch.marks {
                *mark = output(|event| sys::cuEventCreate(event, 0))?;
            }
            check(sys::cuEventRecord(stopwatch.marks[0], stopwatch.stream))?;
        }
        Ok(stopwatch)
    }

    /// The stream must still be live. A failure shows in `seconds`.
    pub fn stop(self) -> Stopwatch {
        // SAFETY: the event is ours.
        let _ = self.card.bind().map(|()| unsafe { sys::cuEventRecord(self.marks[1], self.stream) });
        self
    }

    /// Waits for the card to pass the second point.
    pub fn seconds(&self) -> Result<f64> {
        self.card.bind()?;
        // SAFETY: the events are ours, and the symbol has this type. cudarc's own binding needs CUDA 12.8.
        unsafe {
            let elapsed = sys::culib().get::<ElapsedTime>(b"cuEventElapsedTime\0").map_err(Error::device)?;
            check(sys::cuEventSynchronize(self.marks[1]))?;
            Ok(f64::from(output(|milliseconds| elapsed(milliseconds, self.marks[0], self.marks[1]))?) / 1e3)
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        for mark in self.marks.into_iter().filter(|mark| !mark.is_null()) {
            // SAFETY: the event is ours. A failure means that the context has gone, and the event with it.
            unsafe { sys::cuEventDestroy_v2(mark) };
        }
    }
}
