//! The worker threads that large host ops share.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use once_cell::sync::Lazy;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Result;

pub const MAX_THREADS: usize = 1024;

/// Elements of simple work that are worth waking another thread for.
pub const GRAIN: usize = 1 << 16;

/// How many pools of different sizes stay started, for states that differ in their counts.
const KEPT_POOLS: usize = 4;

thread_local! {
    /// That of the Lua state whose op is running on this thread.
    static COUNT: Cell<usize> = const { Cell::new(1) };
}

pub fn cores() -> usize {
    static CORES: Lazy<usize> = Lazy::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// What a new Lua state starts with.
pub fn default_count() -> usize {
    let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    asked.unwrap_or_else(cores).clamp(1, MAX_THREADS)
}

#[inline]
pub fn count() -> usize {
    COUNT.get()
}

#[inline]
pub fn set_count(threads: usize) {
    COUNT.set(threads);
}

pub fn on_all_cores<T>(work: impl FnOnce() -> T) -> T {
    let before = COUNT.replace(cores());
    let outcome = work();
    COUNT.set(before);
    outcome
}

/// A pool of `count` threads, started on first use. There is none for one thread, or if the system refuses to start any.
pub fn pool() -> Option<Arc<ThreadPool>> {
    /// The process that started them, and the pools, the latest used at the end.
    static POOLS: Mutex<(u32, Vec<Arc<ThreadPool>>)> = Mutex::new((0, Vec::new()));
    let threads = Some(count()).filter(|&threads| threads > 1)?;
    let mut guard = POOLS.lock();
    let (process, pools) = &mut *guard;
    if std::mem::replace(process, std::process::id()) != *process {
        // A forked child has none of its parent's threads, and could not even tell them to stop.
        std::mem::forget(std::mem::take(pools));
    }
    let found = pools.iter().position(|pool| pool.current_num_threads() == threads);
    let pool = match found {
        Some(found) => pools.remove(found),
        None => {
            let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("rcutorch-{n}"));
            Arc::new(builder.start_handler(move |_| set_count(threads)).build().ok()?)
        }
    };
    pools.drain(..pools.len().saturating_sub(KEPT_POOLS - 1));
    pools.push(pool.clone());
    drop(guard);
    if found.is_none() {
        // This waits for every thread. One that started later, when memory had run out, would abort the process.
        pool.broadcast(|_| ());
    }
    Some(pool)
}

/// Calls `work` on each of `0..tasks`, in parallel, until one fails.
pub fn try_for_each(tasks: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    let failure = OnceLock::new();
    for_ranges(tasks, 1, &|range| {
        if let Err(error) = range.take_while(|_| failure.get().is_none()).try_for_each(work) {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Calls `work` on ranges that cover `0..tasks`, in parallel if there are at least two lots of `grain` tasks.
///
/// Where the ranges are cut depends on the number of threads, so results must not.
pub fn for_ranges(tasks: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let lots = tasks / grain.max(1);
    let Some(pool) = (lots > 1).then(pool).flatten() else {
        return work(0..tasks);
    };
    let threads = pool.current_num_threads().min(lots);
    // Each thread starts on a share of its own, which its cache may still hold from the last op. Shares come in
    // several ranges, which others take over, so that a thread that wakes late holds nobody up.
    let length = tasks.div_ceil(lots.min(8 * threads));
    let ranges = tasks.div_ceil(length);
    let first_of = |share: usize| share * ranges / threads;
    let cursors: Vec<_> = (0..threads).map(|share| AtomicUsize::new(first_of(share))).collect();
    let take_ranges = |own: usize| {
        for share in (own..threads).chain(0..own) {
            let taken = std::iter::repeat_with(|| cursors[share].fetch_add(1, Ordering::Relaxed));
            for range in taken.take_while(|&range| range < first_of(share + 1)) {
                work(range * length..tasks.min((range + 1) * length));
            }
        }
    };
    pool.in_place_scope(|scope| {
        (1..threads).for_each(|share| scope.spawn(move |_| take_ranges(share)));
        take_ranges(0);
    });
}
