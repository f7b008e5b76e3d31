//! Which runs have earned a graph, within bounds on their number and on the time spent building them.

use std::collections::hash_map::Entry;

use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::graph::Graph;
use super::trail::Trail;

/// What one stream keeps. Beyond either, the runs that have gone unused longest make room.
const MAX_RUNS: usize = 2048;
const MAX_NODES: usize = 32768;

/// How often a run has been issued directly when it earns a graph, and how much more often as the debt nears its limit.
const SIGHTINGS: u8 = 2;
const FURTHER_SIGHTINGS: usize = 16;

/// The same kernels may recur with several sets of arguments, as in the clones of an unrolled network. A set that has
/// been patched in this much more often, into at least so many kernels, earns a graph of its own under its exact hash.
const PATCHED_SIGHTINGS: u8 = 4;
const MIN_PATCHED: usize = 4;

/// A graph's own launch costs the host nearly as much as this many kernels'.
const MIN_LAUNCHES: usize = 3;

/// Building costs about four times as much as launching, and makes a debt that launches pay off. So it takes 2% of the
/// time of direct launches, and under a third of what replay saves.
const PRICE: usize = 200;
const EARNED_DIRECTLY: usize = 1;
const EARNED_BY_REPLAY: usize = 10;

/// What an empty graph costs to build, in launches that it could hold.
const LAUNCHES_PER_GRAPH: usize = 8;

/// Enough for the step of a large network.
const MAX_DEBT: usize = PRICE * 24576;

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
        (enough..Sightings::BANNED).contains(count)
    }
}

pub struct Known {
    /// There are none for an exact hash, whose commands wait for the sake of the plain one.
    prefixes: Box<[u64]>,
    /// One for each command until the graph is built. A library's call can have hundreds.
    nodes: usize,
    /// There is none until the run next comes.
    pub graph: Option<Graph>,
}

pub struct Repertoire {
    seen_calls: Sightings,
    seen_runs: Sightings,
    known: LruCache<u64, Known, FxBuildHasher>,
    /// How many of the known runs begin in each way.
    prefixes: FxHashMap<u64, u32>,
    nodes: usize,
    debt: usize,
}

impl Repertoire {
    pub fn new() -> Repertoire {
        Repertoire {
            seen_calls: Sightings::default(),
            seen_runs: Sightings::default(),
            known: LruCache::unbounded_with_hasher(FxBuildHasher),
            prefixes: FxHashMap::default(),
            nodes: 0,
            debt: 0,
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

    fn sightings(&self) -> u8 {
        SIGHTINGS + (FURTHER_SIGHTINGS * self.debt.min(MAX_DEBT) / MAX_DEBT) as u8
    }

    /// Notes a whole run, with this hash, that was issued directly.
    pub fn note_direct(&mut self, run: u64, trail: &Trail) {
        self.debt = self.debt.saturating_sub(EARNED_DIRECTLY * trail.launches);
        if trail.launches >= MIN_LAUNCHES && self.seen_runs.reach(run, self.sightings()) {
            self.admit(run, &trail.prefixes, trail, MAX_DEBT);
        }
    }

    /// Notes the launch of a graph of so many nodes, some of which were patched to give the run with this exact hash.
    pub fn note_replayed(&mut self, exact: u64, nodes: usize, patched: usize, trail: &Trail) {
        // Otherwise a loop over fresh tensors would spend its gains on graphs for addresses that seldom return.
        let earned = if patched < MIN_PATCHED { EARNED_BY_REPLAY } else { EARNED_DIRECTLY };
        self.debt = self.debt.saturating_sub(earned * trail.launches.max(nodes));
        if patched >= MIN_PATCHED && self.seen_runs.reach(exact, self.sightings() + PATCHED_SIGHTINGS) {
            self.admit(exact, &[], trail, MAX_DEBT / 4);
        }
    }

    /// Promises a graph, unless that takes the debt past a limit.
    fn admit(&mut self, run: u64, prefixes: &[u64], trail: &Trail, most_debt: usize) {
        let (price, nodes) = (PRICE * (LAUNCHES_PER_GRAPH + trail.launches), trail.prefixes.len());
        if self.debt + price > most_debt || self.known.contains(&run) {
            return;
        }
        self.debt += price;
        self.nodes += nodes;
        prefixes.iter().for_each(|&prefix| *self.prefixes.entry(prefix).or_default() += 1);
        self.known.put(run, Known { prefixes: prefixes.into(), nodes, graph: None });
        self.make_room();
    }

    /// Whether promises can be kept now. Graphs may have turned out larger than their runs.
    pub fn may_build(&self) -> bool {
        self.debt <= MAX_DEBT
    }

    /// Keeps the graph that was promised for the trail's run.
    pub fn keep(&mut self, run: u64, graph: Graph, trail: &Trail) {
        let Some(known) = self.known.get_mut(&run) else { return };
        self.debt += PRICE * graph.node_count.saturating_sub(trail.launches);
        self.nodes = self.nodes - known.nodes + graph.node_count;
        (known.nodes, known.graph) = (graph.node_count, Some(graph));
        self.make_room();
    }

    fn make_room(&mut self) {
        while (self.known.len() > MAX_RUNS || self.nodes > MAX_NODES)
            && let Some((&oldest, _)) = self.known.peek_lru()
        {
            self.forget(oldest);
        }
    }

    /// It must be seen anew to get another graph.
    fn forget(&mut self, run: u64) {
        let Some(known) = self.known.pop(&run) else { return };
        *self.seen_runs.count_of(run) = 0;
        self.nodes -= known.nodes;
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
