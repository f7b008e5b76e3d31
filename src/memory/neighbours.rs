//! What the Lua states of one process know of each other.
//!
//! A state's collector and storages belong to the thread that runs it. So others only leave word, which it acts on in
//! its next call.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

/// How long a state that is out of memory waits for the others to collect.
const PATIENCE: Duration = Duration::from_secs(1);

static STATES: Mutex<Vec<Arc<Inbox>>> = Mutex::new(Vec::new());

/// The part of a state that other threads may touch.
#[derive(Default)]
pub struct Inbox {
    has_resizes: AtomicBool,
    is_asked_to_collect: AtomicBool,
    /// The keys of its shared storages that others have resized.
    resized: Mutex<FxHashSet<usize>>,
    /// The bytes of its storages, on the host and on real cards. Only the state itself changes them.
    pub(super) live: [AtomicUsize; 2],
}

impl Inbox {
    pub(super) fn open() -> Arc<Inbox> {
        let (inbox, mut states) = (Arc::<Inbox>::default(), STATES.lock());
        // One that was alone may have allowed its garbage most of a card.
        if let [first] = &states[..]
            && first.live[1].load(Relaxed) > 0
        {
            first.ask_to_collect();
        }
        states.push(inbox.clone());
        inbox
    }

    /// Says that the state will never answer again.
    pub fn close(&self) {
        STATES.lock().retain(|state| !std::ptr::eq(&**state, self));
        self.collected();
    }

    pub(super) fn states() -> usize {
        STATES.lock().len()
    }

    #[inline]
    pub fn has_resizes(&self) -> bool {
        self.has_resizes.load(Relaxed)
    }

    pub(super) fn tell_resized(&self, key: usize) {
        self.resized.lock().insert(key);
        self.has_resizes.store(true, Release);
    }

    pub(super) fn take_resized(&self) -> FxHashSet<usize> {
        self.has_resizes.swap(false, Acquire);
        std::mem::take(&mut self.resized.lock())
    }

    fn ask_to_collect(&self) {
        self.is_asked_to_collect.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn is_asked_to_collect(&self) -> bool {
        self.is_asked_to_collect.load(Acquire)
    }

    pub(super) fn collected(&self) {
        self.is_asked_to_collect.store(false, Release);
    }

    /// Has the other states that hold memory collect their garbage, and tells whether any did. This one just has.
    pub fn ask_others_to_collect(&self) -> bool {
        let holds_memory = |state: &Inbox| state.live.iter().any(|live| live.load(Relaxed) > 0);
        let others = STATES
            .lock()
            .iter()
            .filter(|state| !std::ptr::eq(&***state, self) && holds_memory(state))
            .cloned()
            .collect::<Vec<_>>();
        others.iter().for_each(|state| state.ask_to_collect());
        let start = Instant::now();
        while others.iter().any(|state| state.is_asked_to_collect()) && start.elapsed() < PATIENCE {
            // Another may be waiting here for this one.
            self.collected();
            std::thread::sleep(Duration::from_micros(200));
        }
        others.iter().any(|state| !state.is_asked_to_collect())
    }
}
