//! The worker threads that large host ops share.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use once_cell::sync::Lazy;
use rayon::{ThreadPool, ThreadPoolBuilder};

pub const MAX_THREADS: usize = 1024;

/// Elements of simple work that are worth waking another thread for.
pub const GRAIN: usize = 1 << 16;

static COUNT: Lazy<AtomicUsize> = Lazy::new(|| {
    let asked = std::env::var("OMP_NUM_THREADS").ok().and_then(|text| text.parse().ok());
    AtomicUsize::new(asked.unwrap_or_else(cores).clamp(1, MAX_THREADS))
});

static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn count() -> usize {
    COUNT.load(Ordering::Relaxed)
}

pub fn set_count(threads: usize) {
    COUNT.store(threads.clamp(1, MAX_THREADS), Ordering::Relaxed);
}

/// The pool, started on first use. There is none for one thread, or if the system refuses to start any.
pub fn pool() -> Option<Arc<ThreadPool>> {
    let threads = Some(count()).filter(|&threads| threads > 1)?;
    let mut pool = POOL.lock().ok()?;
    if pool.as_ref().is_none_or(|pool| pool.current_num_threads() != threads) {
        let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("rcutorch-{n}"));
        *pool = builder.build().ok().map(Arc::new);
    }
    pool.clone()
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
    // Several ranges per thread, so that one that wakes late holds nobody up.
    let length = tasks.div_ceil(lots.min(8 * threads));
    let next = AtomicUsize::new(0);
    let take_ranges = || {
        let starts = std::iter::repeat_with(|| next.fetch_add(length, Ordering::Relaxed));
        starts.take_while(|&start| start < tasks).for_each(|start| work(start..tasks.min(start + length)));
    };
    pool.in_place_scope(|scope| {
        (1..threads).for_each(|_| scope.spawn(|_| take_ranges()));
        take_ranges();
    });
}
