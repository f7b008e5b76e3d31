//! Which runs have earned a graph, within bounds on their number and on the time spent building them.

use std::collections::hash_map::Entry;

use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::graph::Graph;
use super::trail::Trail;

/// What one stream keeps. Beyond either, the runs that have gone unused longest make room.
const MAX_RUNS: usize = 2048;
const MAX_COMMANDS: usize = 32768;

/// How often a run has been issued directly when it earns a graph.
const SIGHTINGS: u8 = 2;

/// The same kernels may recur with several sets of arguments, as in the clones of an unrolled network. A set that has
/// been patched in this often, into at least so many kernels, earns a graph of its own under its exact hash.
const PATCHED_SIGHTINGS: u8 = 6;
const MIN_PATCHED: usize = 4;

/// A graph's own launch costs the host nearly as much as this many kernels'.
const MIN_LAUNCHES: usize = 3;

/// Building costs about four times as much as launching, and is paid for in advance. So it takes 2% of the time of
/// direct launches, and under half of what replay saves.
const PRICE: usize = 200;
const EARNED_DIRECTLY: usize = 1;
const EARNED_BY_REPLAY: usize = 16;

/// What an empty graph costs to build, in launches that it could hold.
const LAUNCHES_PER_GRAPH: usize = 8;

/// The credit at the start, and the most that is saved up: enough for the step of a large network.
const MAX_CREDIT: usize = PRICE * 24576;

/// Counts hashes, and forgets those that it has not met among the last several thousand others.
#[derive(Default)]
struct Sightings {
    recent: FxHashMap<u64, u8>,
    older: FxHashMap<u64, u8>,
}

impl Sightings {
    const GENERATION: usize = 1 << 14;
    const BANNED: u8 = u8::MAX;

    #[inline]
    fn count_of(&mut self, hash: u64) -> &mut u8 {
        if self.recent.len() == Sightings::GENERATION {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        self.recent.entry(hash).or_insert_with(|| self.older.get(&hash).copied().unwrap_or(0))
    }

    /// Counts one more, and tells whether that makes enough.
    #[inline]
    fn reach(&mut self, hash: u64, enough: u8) -> bool {
        let count = self.count_of(hash);
        *count += u8::from(*count < enough);
        *count == enough
    }
}

pub struct Known {
    /// There are none for an exact hash, whose commands wait for the sake of the plain one.
    prefixes: Box<[u64]>,
    commands: usize,
    /// There is none until the run next comes.
    pub graph: Option<Graph>,
}

pub struct Repertoire {
    seen_calls: Sightings,
    seen_runs: Sightings,
    known: LruCache<u64, Known, FxBuildHasher>,
    /// How many of the known runs begin in each way.
    prefixes: FxHashMap<u64, u32>,
    commands: usize,
    credit: usize,
}

impl Repertoire {
    pub fn new() -> Repertoire {
        Repertoire {
            seen_calls: Sightings::default(),
            seen_runs: Sightings::default(),
            known: LruCache::unbounded_with_hasher(FxBuildHasher),
            prefixes: FxHashMap::default(),
            commands: 0,
            credit: MAX_CREDIT,
        }
    }

    /// Whether a library's call has been made before. One whose addresses keep changing would spoil its run.
    #[inline]
    pub fn is_steady(&mut self, call: u64) -> bool {
        self.seen_calls.reach(call, 2)
    }

    /// Whether a known run begins like this.
    #[inline]
    pub fn expects(&self, prefix: u64) -> bool {
        self.prefixes.contains_key(&prefix)
    }

    #[inline]
    pub fn find(&mut self, run: u64) -> Option<&mut Known> {
        self.known.get_mut(&run)
    }

    #[inline]
    pub fn note_replayed(&mut self, trail: &Trail) {
        self.credit = MAX_CREDIT.min(self.credit + EARNED_BY_REPLAY * trail.launches);
    }

    /// Notes a whole run, with this hash, that was issued directly.
    pub fn note_direct(&mut self, run: u64, trail: &Trail) {
        self.credit = MAX_CREDIT.min(self.credit + EARNED_DIRECTLY * trail.launches);
        if trail.launches >= MIN_LAUNCHES && self.seen_runs.reach(run, SIGHTINGS) {
            self.admit(run, &trail.prefixes, trail, 0);
        }
    }

    /// Notes that the graph of the trail's run was patched to give the run with this exact hash.
    pub fn note_patched(&mut self, exact: u64, kernels: usize, trail: &Trail) {
        if kernels >= MIN_PATCHED && self.seen_runs.reach(exact, PATCHED_SIGHTINGS) {
            self.admit(exact, &[], trail, MAX_CREDIT / 2);
        }
    }

    /// Promises a graph, if that leaves `reserve` of the credit.
    fn admit(&mut self, run: u64, prefixes: &[u64], trail: &Trail, reserve: usize) {
        let (price, commands) = (PRICE * (LAUNCHES_PER_GRAPH + trail.launches), trail.prefixes.len());
        if price + reserve > self.credit || self.known.contains(&run) {
            return;
        }
        self.credit -= price;
        self.commands += commands;
        prefixes.iter().for_each(|&prefix| *self.prefixes.entry(prefix).or_default() += 1);
        self.known.put(run, Known { prefixes: prefixes.into(), commands, graph: None });
        while (self.known.len() > MAX_RUNS || self.commands > MAX_COMMANDS)
            && let Some((&oldest, _)) = self.known.peek_lru()
        {
            self.forget(oldest);
        }
    }

    /// It must be seen anew to get another graph.
    fn forget(&mut self, run: u64) {
        let Some(known) = self.known.pop(&run) else { return };
        *self.seen_runs.count_of(run) = 0;
        self.commands -= known.commands;
        for prefix in known.prefixes {
            if let Entry::Occupied(mut count) = self.prefixes.entry(prefix) {
                *count.get_mut() -= 1;
                (*count.get() == 0).then(|| count.remove());
            }
        }
    }

    pub fn forget_graphs(&mut self, is_unwanted: impl Fn(&Graph) -> bool) {
        let unwanted = self.known.iter().filter(|(_, known)| known.graph.as_ref().is_some_and(&is_unwanted));
        unwanted.map(|(&run, _)| run).collect::<Vec<_>>().into_iter().for_each(|run| self.forget(run));
    }

    /// Has a run, by both its hashes, and these calls of libraries, issued directly for as long as they recur.
    pub fn ban(&mut self, hashes: [u64; 2], calls: impl Iterator<Item = u64>) {
        for run in hashes {
            self.forget(run);
            *self.seen_runs.count_of(run) = Sightings::BANNED;
        }
        calls.for_each(|call| *self.seen_calls.count_of(call) = Sightings::BANNED);
    }

    pub fn graph_count(&self) -> usize {
        self.known.iter().filter(|(_, known)| known.graph.is_some()).count()
    }
}
