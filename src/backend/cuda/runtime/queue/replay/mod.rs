//! Launching runs of commands that recur as CUDA graphs. `docs/replay.md` says what a script sees of it.
//!
//! A command is issued at once, unless the run so far begins like one that has earned a graph. Then it waits for the
//! end of the run. Whatever goes wrong with a graph, the commands that have waited are issued one by one.

mod bytes;
mod graph;
mod repertoire;
mod run;
mod trail;

use super::{Arguments, Command, Effort};
use crate::backend::cuda::runtime::driver::sys;
use crate::backend::cuda::runtime::{Card, IS_CACHING};
use crate::error::{Error, Result};
use bytes::{Move, Movers};
use graph::{Failure, Recorder};
use repertoire::Repertoire;
use run::{Run, Step};
use trail::{Mark, Trail};

/// The least that the card takes over a kernel, and over a library's call.
const KERNEL_EFFORT: Effort = Effort::of_microseconds(1);
const CALL_EFFORT: Effort = Effort::of_microseconds(4);

/// What a library's call costs the host, in launches of a kernel.
const LAUNCHES_PER_CALL: usize = 3;

/// Memory checkers, for which caching is turned off, want to see each launch.
pub fn is_replay_default() -> bool {
    std::env::var_os("RCUTORCH_REPLAY").is_none_or(|value| value != "0") && *IS_CACHING
}

/// What a queue has done with its commands. Events are not counted.
#[derive(Clone, Default)]
pub struct ReplayCounts {
    pub direct: usize,
    pub replayed: usize,
    /// The replayed kernels whose arguments or grids were not those of the time before.
    pub patched: usize,
    /// Of graphs, as are the rest.
    pub launches: usize,
    pub built: usize,
    pub kept: usize,
    pub failures: usize,
    pub last_failure: Option<String>,
}

impl ReplayCounts {
    pub fn plus(self, other: ReplayCounts) -> ReplayCounts {
        ReplayCounts {
            direct: self.direct + other.direct,
            replayed: self.replayed + other.replayed,
            patched: self.patched + other.patched,
            launches: self.launches + other.launches,
            built: self.built + other.built,
            kept: self.kept + other.kept,
            failures: self.failures + other.failures,
            last_failure: other.last_failure.or(self.last_failure),
        }
    }
}

/// Its methods that issue commands expect the card to be bound.
pub struct Replay {
    card: &'static Card,
    stream: sys::CUstream,
    pub is_enabled: bool,
    trail: Trail,
    /// All the commands of the trail, or none.
    waiting: Run,
    repertoire: Repertoire,
    recorder: Option<Recorder>,
    movers: Movers,
    /// How often the card had returned memory to the driver when that was last looked at.
    releases: usize,
    counts: ReplayCounts,
    /// The first failure of a command whose own call had returned.
    pub late_error: Option<Error>,
}

impl Replay {
    pub fn new(card: &'static Card, stream: sys::CUstream) -> Replay {
        Replay {
            card,
            stream,
            is_enabled: false,
            trail: Trail::new(),
            waiting: Run::default(),
            repertoire: Repertoire::new(),
            recorder: None,
            movers: Movers::default(),
            releases: 0,
            counts: ReplayCounts::default(),
            late_error: None,
        }
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        !self.waiting.steps.is_empty()
    }

    /// There is none for a command that can be no part of a run. `expected` is its effort, as far as that is known.
    #[inline]
    pub fn mark(&mut self, command: &Command, expected: Effort) -> Option<Mark> {
        let (signature, effort, launches) = match command {
            _ if !self.is_enabled => return None,
            Command::Launch { function, launch, is_lasting: true, arguments: Arguments::Struct(_), .. } => {
                (function.addr() as u64, KERNEL_EFFORT + expected.max(Effort::of_threads(launch.thread_count())), 1)
            }
            Command::Keyed(call) if self.repertoire.is_steady(call.hash) => {
                (call.hash, CALL_EFFORT + expected, LAUNCHES_PER_CALL)
            }
            other => (Move::of(other)?.signature(), KERNEL_EFFORT, 1),
        };
        (effort < Effort::LONG).then_some(Mark { signature, effort, launches })
    }

    /// Ends the run in front of a command that has no mark, which the caller issues.
    #[inline]
    pub fn make_way(&mut self, command: &Command) {
        self.counts.direct += usize::from(!matches!(command, Command::Record(_) | Command::WaitFor(_)));
        self.end_run();
    }

    /// Issues a command, or has it wait. An error is its own, and means that it has not been issued and will not be.
    ///
    /// # Safety
    /// As `Queue::submit`.
    #[inline]
    pub unsafe fn submit(&mut self, command: Command, mark: Mark) -> Result<()> {
        let is_following = self.waiting.steps.len() == self.trail.prefixes.len();
        let prefix = self.trail.extend(mark);
        let kept = if is_following && self.repertoire.expects(prefix) { self.keep(command) } else { Err(command) };
        if let Err(command) = kept {
            self.issue_waiting();
            // SAFETY: the caller's promise. One that fails is not learnt, so that it always fails in its own call.
            unsafe { command.issue(self.stream) }.inspect_err(|_| self.trail.begin_next())?;
            self.counts.direct += 1;
        }
        if self.trail.is_complete() {
            self.end_run();
        }
        Ok(())
    }

    #[inline]
    fn keep<'a>(&mut self, command: Command<'a>) -> Result<(), Command<'a>> {
        match command {
            Command::Launch { function, launch, is_early, arguments: Arguments::Struct(bytes), .. } => {
                self.waiting.add_launch(function, launch, is_early, &bytes)
            }
            Command::Keyed(call) => self.waiting.steps.push(Step::Call(call)),
            other => {
                let added = Move::of(&other).map(|work| self.movers.add(self.card, &work, &mut self.waiting));
                return added.and_then(Result::ok).ok_or(other);
            }
        }
        Ok(())
    }

    /// Starts again with short runs.
    #[inline]
    pub fn rest(&mut self) {
        self.trail.rest();
    }

    /// Issues all that waits.
    #[inline]
    pub fn end_run(&mut self) {
        if let Some(&run) = self.trail.prefixes.last() {
            self.finish(run);
        }
    }

    fn finish(&mut self, run: u64) {
        if self.is_waiting() && self.launch_graph(run).unwrap_or_else(|failure| self.give_up(run, failure)) {
            self.counts.launches += 1;
            self.counts.replayed += self.trail.prefixes.len();
            self.waiting.clear();
        } else {
            self.issue_waiting();
            self.repertoire.note_direct(run, &self.trail);
        }
        self.trail.begin_next();
    }

    /// Tells whether a graph has done the work of the waiting commands. If not, they still wait.
    fn launch_graph(&mut self, run: u64) -> Result<bool, Failure> {
        // A library's sets and copies are tied to the driver's allocations, and not only to their addresses.
        if std::mem::replace(&mut self.releases, self.card.arena.releases()) != self.releases {
            self.repertoire.forget_graphs(graph::Graph::has_calls);
        }
        let exact = self.waiting.exact_hash(run);
        // Finding the plain one keeps it, and its prefixes, from being forgotten first.
        let hash =
            if self.repertoire.find(run).is_some() && self.repertoire.find(exact).is_some() { exact } else { run };
        let Some(known) = self.repertoire.find(hash) else { return Ok(false) };
        if let Some(graph) = &mut known.graph {
            let (nodes, patched) = (graph.node_count, graph.patch(&self.waiting)?);
            // SAFETY: it does what the waiting commands would.
            unsafe { graph.launch(self.stream) }?;
            self.counts.patched += patched;
            self.repertoire.note_replayed(exact, nodes, patched, &self.trail);
            return Ok(true);
        }
        let Some(alone) = self.card.try_exclude_waits().filter(|_| self.repertoire.may_build()) else {
            return Ok(false);
        };
        let recorder = match &mut self.recorder {
            Some(recorder) => recorder,
            missing => missing.insert(Recorder::new(self.card)?),
        };
        // SAFETY: each was submitted, and its memory is still there.
        let mut graph = unsafe { recorder.record(&mut self.waiting, self.stream) }?;
        drop(alone);
        // SAFETY: as above.
        unsafe { graph.launch(self.stream) }.inspect_err(|_| self.waiting = graph.take_run())?;
        self.repertoire.keep(hash, graph, &self.trail);
        self.counts.built += 1;
        Ok(true)
    }

    #[cold]
    fn give_up(&mut self, run: u64, Failure { cause, call }: Failure) -> bool {
        self.counts.failures += 1;
        self.counts.last_failure = Some(cause.to_string());
        // Without its calls, the rest of the run may still make graphs.
        let suspects = self.waiting.calls().map(|each| each.hash).filter(|&each| call.is_none_or(|call| call == each));
        self.repertoire.ban([run, self.waiting.exact_hash(run)], suspects);
        false
    }

    #[inline]
    fn issue_waiting(&mut self) {
        if !self.is_waiting() {
            return;
        }
        for step in &self.waiting.steps {
            // SAFETY: it was submitted, and the pool gives nothing back to the driver while commands wait.
            if let Err(error) = unsafe { self.waiting.issue(step, self.stream, true) } {
                self.late_error.get_or_insert_with(|| Error::earlier("launch", error.to_string()));
            }
        }
        self.counts.direct += self.waiting.steps.len();
        self.waiting.clear();
    }

    /// Frees the graphs, and the plans that only they hold.
    pub fn forget_graphs(&mut self) {
        self.repertoire.forget_graphs(|_| true);
    }

    pub fn counts(&self) -> ReplayCounts {
        ReplayCounts { kept: self.repertoire.graph_count(), ..self.counts.clone() }
    }
}
