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
