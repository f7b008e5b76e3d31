//! Timing each piece of work on a card, for `rcutorch.profile`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Instant;

use crate::backend::cuda::{Stopwatch, Stream};
use crate::error::Result;

/// How many measurements may be in flight before they are waited for.
const MAX_PENDING: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub calls: usize,
    pub seconds: f64,
    pub bytes: usize,
}

/// Work whose start has been marked. On the host back end it is timed by the wall clock.
pub struct Span {
    start: Instant,
    stopwatch: Option<Stopwatch>,
}

#[derive(Default)]
pub struct Profile {
    is_active: Cell<bool>,
    /// The Lua function that is running.
    pub call: Cell<&'static str>,
    /// Bytes that have passed the door since the span began.
    bytes: Cell<usize>,
    pending: RefCell<Vec<(String, Totals, Option<Stopwatch>)>>,
    totals: RefCell<BTreeMap<String, Totals>>,
}

impl Profile {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.is_active.get()
    }

    pub fn start(&self) {
        self.is_active.set(true);
    }

    /// Waits for the work, and returns its totals by name.
    pub fn stop(&self) -> Result<BTreeMap<String, Totals>> {
        self.is_active.set(false);
        let settled = self.settle();
        let totals = self.totals.take();
        settled.map(|()| totals)
    }

    #[inline]
    pub(super) fn count_bytes(&self, bytes: usize) {
        self.bytes.update(|total| total.wrapping_add(bytes));
    }

    pub(super) fn begin(&self, stream: Option<&Stream>) -> Result<Span> {
        if self.pending.borrow().len() >= MAX_PENDING {
            self.settle()?;
        }
        self.bytes.set(0);
        Ok(Span { start: Instant::now(), stopwatch: stream.map(Stopwatch::start).transpose()? })
    }

    /// A span that touched no tensor, such as a wait, is left out.
    pub(super) fn end(&self, span: Span, name: String) {
        let work = Totals { calls: 1, seconds: span.start.elapsed().as_secs_f64(), bytes: self.bytes.get() };
        if work.bytes > 0 {
            self.pending.borrow_mut().push((name, work, span.stopwatch.map(Stopwatch::stop)));
        }
    }

    fn settle(&self) -> Result<()> {
        let mut all = self.totals.borrow_mut();
        for (name, work, stopwatch) in self.pending.take() {
            let totals = all.entry(name).or_default();
            totals.seconds += stopwatch.map_or(Ok(work.seconds), |stopwatch| stopwatch.seconds())?;
            totals.calls += work.calls;
            totals.bytes += work.bytes;
        }
        Ok(())
    }
}
