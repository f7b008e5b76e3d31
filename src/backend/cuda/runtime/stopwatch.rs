//! Measuring the time that a card takes between two points of a stream.

use std::rc::Rc;

use super::driver::{output, sys};
use super::queue::Command;
use super::{Fence, Queue, Stream};
use crate::error::{Error, Result};

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;

pub struct Stopwatch {
    queue: Rc<Queue>,
    marks: [Fence; 2],
}

impl Stopwatch {
    pub fn start(stream: &Stream) -> Result<Stopwatch> {
        let stopwatch = Stopwatch { queue: stream.queue().clone(), marks: [Fence::new(true)?, Fence::new(true)?] };
        stopwatch.mark(0).map(|()| stopwatch)
    }

    /// A failure shows in `seconds`.
    pub fn stop(self) -> Stopwatch {
        let _ = self.mark(1);
        self
    }

    fn mark(&self, which: usize) -> Result<()> {
        // SAFETY: it touches no memory.
        self.queue.card.bind().and_then(|()| unsafe { self.queue.submit(Command::Record(&self.marks[which])) })
    }

    /// Waits for the card to pass the second point.
    pub fn seconds(&self) -> Result<f64> {
        let [start, end] = &self.marks;
        self.queue.card.bind().and_then(|()| end.wait())?;
        // SAFETY: the events are ours, and the symbol has this type. cudarc's own binding needs CUDA 12.8.
        unsafe {
            let elapsed = sys::culib().get::<ElapsedTime>(b"cuEventElapsedTime\0").map_err(Error::device)?;
            Ok(f64::from(output(|milliseconds| elapsed(milliseconds, start.0, end.0))?) / 1e3)
        }
    }
}
