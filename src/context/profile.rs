//! Timing each piece of work on a card, for `rcutorch.profile`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Instant;

use crate::backend::cuda::{Stopwatch, Stream};
use crate::error::Result;

/// How many measurements may be in flight before they are waited for.
const MAX_PENDING: usize = 1024;

/// How many pieces of work are kept one by one.
const MAX_LOGGED: usize = 1 << 20;

/// Seconds on the clock of all profiles.
pub fn now() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

/// One piece of work, or all those of one name and scope.
#[derive(Clone)]
pub struct Work {
    pub name: String,
    pub scope: usize,
    /// When the host began the first.
    pub start: f64,
    pub calls: usize,
    pub seconds: f64,
    pub bytes: usize,
}

#[derive(Default)]
pub struct Findings {
    pub totals: BTreeMap<(usize, String), Work>,
    /// Each piece in the order of its launch, if that was asked for.
    pub log: Option<Vec<Work>>,
}

/// Work whose start has been marked. On the host back end it is timed by the wall clock.
pub struct Span {
    start: f64,
    stopwatch: Option<Stopwatch>,
}

#[derive(Default)]
pub struct Profile {
    is_active: Cell<bool>,
    /// The Lua function that is running.
    pub call: Cell<&'static str>,
    /// A number that the script's side gives to the layer that is running.
    pub scope: Cell<usize>,
    /// Bytes that have passed the door since the span began.
    bytes: Cell<usize>,
    pending: RefCell<Vec<(Work, Option<Stopwatch>)>>,
    findings: RefCell<Findings>,
}

impl Profile {
    #[inline]
    pub fn is_active(&self) -> bool {
        self.is_active.get()
    }

    pub fn start(&self, is_logged: bool) {
        self.is_active.set(true);
        self.scope.set(0);
        self.findings.borrow_mut().log = is_logged.then(Vec::new);
    }

    /// Waits for the work.
    pub fn stop(&self) -> Result<Findings> {
        self.is_active.set(false);
        let settled = self.settle();
        let findings = self.findings.take();
        settled.map(|()| findings)
    }

    #[inline]
    pub(super) fn count_bytes(&self, bytes: usize) {
        self.bytes.update(|total| total.wrapping_add(bytes));
    }

    /// For work that is put off, and counted when it runs.
    #[inline]
    pub(super) fn take_bytes(&self) -> usize {
        self.bytes.take()
    }

    pub(super) fn begin(&self, stream: Option<&Stream>) -> Result<Span> {
        if self.pending.borrow().len() >= MAX_PENDING {
            self.settle()?;
        }
        self.bytes.set(0);
        Ok(Span { start: now(), stopwatch: stream.map(Stopwatch::start).transpose()? })
    }

    /// A span that touched no tensor, such as a wait, is left out.
    pub(super) fn end(&self, span: Span, name: String) {
        let (Span { start, stopwatch }, bytes) = (span, self.bytes.get());
        if bytes > 0 {
            let work = Work { name, scope: self.scope.get(), start, calls: 1, seconds: now() - start, bytes };
            self.pending.borrow_mut().push((work, stopwatch.map(Stopwatch::stop)));
        }
    }

    fn settle(&self) -> Result<()> {
        let mut findings = self.findings.borrow_mut();
        for (mut work, stopwatch) in self.pending.take() {
            work.seconds = stopwatch.map_or(Ok(work.seconds), |stopwatch| stopwatch.seconds())?;
            if let Some(log) = findings.log.as_mut().filter(|log| log.len() < MAX_LOGGED) {
                log.push(work.clone());
            }
            let add = |totals: &mut Work| {
                totals.calls += 1;
                totals.seconds += work.seconds;
                totals.bytes += work.bytes;
            };
            findings.totals.entry((work.scope, work.name.clone())).and_modify(add).or_insert(work);
        }
        Ok(())
    }
}
