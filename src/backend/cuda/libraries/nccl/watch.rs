//! A communicator that cannot hang on a peer.
//!
//! A collective whose peer is missing spins on the card for ever, and so would every wait behind it. Only aborting the
//! communicator ends it, which a thread of our own does. That thread asks the driver nothing, since a call that is
//! stuck behind the collective may hold the driver's lock. A second one follows the collectives' fences for it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::api::{Api, Communicator, IN_PROGRESS};
use crate::backend::cuda::runtime::{Card, Fence, alarm};
use crate::error::{Error, Result};

/// How often the two threads look.
const PERIOD: Duration = Duration::from_millis(20);
/// A launch takes less than this, unless it has to connect to a peer first.
const EAGERNESS: Duration = Duration::from_millis(2);

pub struct Watched {
    api: &'static Api,
    /// NCCL is called with this locked, so that no call meets the abort.
    state: Mutex<State>,
    changed: Condvar,
    fences: Sender<Fence>,
}

struct State {
    own: Communicator,
    phase: Phase,
    failure: Option<String>,
    timeout: Duration,
    /// How many collectives are on the card, and since when the first of them has been the first.
    running: usize,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    Closing,
    Closed,
}

impl State {
    /// The first cause stands.
    fn fail(&mut self, cause: impl std::fmt::Display) {
        let failure = self.failure.get_or_insert_with(|| format!("no contact with the other processes: {cause}"));
        // Those that are aborted leave wrong results, which no wait for the card may pass on.
        if self.running > 0 {
            alarm::sound(failure);
        }
    }

    fn check(&self) -> Result<()> {
        match (&self.failure, self.phase) {
            (Some(failure), _) => alarm::check().and(Err(Error::device(failure))),
            (None, Phase::Open) => Ok(()),
            (None, _) => Err(Error::device("the process is ending")),
        }
    }

    /// Notes any failure of what began at `start`, and tells whether NCCL is still busy with the last call.
    fn poll(&mut self, api: &Api, start: Instant, lateness: &str) -> bool {
        let mut status = 0;
        // SAFETY: the communicator is live until the watchdog has seen a failure or the end.
        match api.check(unsafe { (api.progress)(self.own, &mut status) }).and_then(|()| api.check(status)) {
            Err(cause) => self.fail(cause),
            Ok(()) if start.elapsed() > self.timeout => {
                self.fail(format!("{lateness} within {} s", self.timeout.as_secs_f64()));
            }
            Ok(()) => {}
        }
        status == IN_PROGRESS
    }
}

pub const NO_ANSWER: &str = "not all of them took part in a collective";

impl Watched {
    /// Takes over a non-blocking communicator.
    pub fn new(api: &'static Api, card: &'static Card, own: Communicator, timeout: Duration) -> Result<Arc<Watched>> {
        let state = State { own, phase: Phase::Open, failure: None, timeout, running: 0, since: Instant::now() };
        let (fences, arrivals) = channel();
        let watched = Arc::new(Watched { api, state: Mutex::new(state), changed: Condvar::new(), fences });
        let (watchdog, follower) = (watched.clone(), watched.clone());
        thread::Builder::new().name("rcutorch-watch".into()).spawn(move || watchdog.watch(card))?;
        thread::Builder::new().name("rcutorch-follow".into()).spawn(move || follower.follow(card, arrivals))?;
        Ok(watched)
    }

    pub fn set_timeout(&self, timeout: Duration) {
        self.state.lock().timeout = timeout;
    }

    /// Makes a call, and waits until NCCL has done the host's part of it. `lateness` says what a time-out means.
    pub fn call(&self, lateness: &str, call: impl FnOnce(Communicator) -> Result<()>) -> Result<()> {
        let (mut state, start) = (self.state.lock(), Instant::now());
        state.check()?;
        if let Err(cause) = call(state.own) {
            state.fail(cause);
        }
        while state.check().map(|()| state.poll(self.api, start, lateness))? {
            parking_lot::MutexGuard::unlocked(&mut state, || match start.elapsed() < EAGERNESS {
                true => thread::yield_now(),
                false => thread::sleep(EAGERNESS / 4),
            });
        }
        state.check()
    }

    /// Starts the clock for the collective in front of this fence.
    pub fn expect(&self, end: Fence) {
        let mut state = self.state.lock();
        if state.running == 0 {
            state.since = Instant::now();
        }
        state.running += 1;
        self.fences.send(end).expect("the follower never ends");
    }

    /// Lets the collectives finish and NCCL send what they have left it, for as long as a peer may take.
    pub fn close(&self) {
        let mut state = self.state.lock();
        if state.phase == Phase::Open {
            state.phase = Phase::Closing;
        }
        let timeout = state.timeout;
        self.changed.notify_all();
        self.changed.wait_while_for(&mut state, |state| state.phase != Phase::Closed, timeout);
    }

    fn watch(&self, card: &Card) {
        // NCCL would open the first card for a thread that has none.
        let _ = card.bind();
        let mut state = self.state.lock();
        while state.failure.is_none() && (state.phase == Phase::Open || state.running > 0) {
            if state.running > 0 {
                let since = state.since;
                state.poll(self.api, since, NO_ANSWER);
            }
            self.changed.wait_for(&mut state, PERIOD);
        }
        let (own, end) = (state.own, if state.failure.is_some() { self.api.abort } else { self.api.destroy });
        drop(state);
        // SAFETY: nothing uses the communicator once it has failed or is closing.
        unsafe { end(own) };
        self.state.lock().phase = Phase::Closed;
        self.changed.notify_all();
    }

    fn follow(&self, card: &Card, fences: Receiver<Fence>) {
        // If it fails, the context has gone, and every fence counts as passed.
        let _ = card.bind();
        for fence in fences {
            while !fence.is_passed() {
                thread::sleep(PERIOD);
            }
            drop(fence);
            let mut state = self.state.lock();
            (state.running, state.since) = (state.running - 1, Instant::now());
        }
    }
}
