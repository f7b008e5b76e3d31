//! faer gives each thread a buffer of twice the last cache at its first product, and aborts if there is no room.

use std::cell::Cell;
use std::sync::Mutex;

use once_cell::sync::Lazy;
use rcutorch_dense::{Gemm, Product, Strided};

use crate::backend::host::{check_room, threads};
use crate::error::Result;

/// Products of up to this many multiplications use no buffer.
const TINY: usize = 16 * 16 * 16;

/// Without a limit, memory that is not touched is never refused.
static IS_LIMITED: Lazy<bool> = Lazy::new(|| {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only its output.
    let is_set =
        |resource| unsafe { libc::getrlimit(resource, &mut limit) } == 0 && limit.rlim_cur != libc::RLIM_INFINITY;
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(is_set)
});

/// Has the threads that will do so many multiplications take their buffers now, while failing is still an error.
pub fn claim(multiplications: usize, in_pool: bool) -> Result<()> {
    if multiplications <= TINY || !*IS_LIMITED {
        return Ok(());
    }
    claim_own()?;
    in_pool.then(threads::pool).flatten().map_or(Ok(()), |pool| pool.broadcast(|_| claim_own()).into_iter().collect())
}

fn claim_own() -> Result<()> {
    const SIDE: usize = 32;
    const LEAST_CACHE: usize = 8 << 20;
    /// So that two threads do not count on the same room.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    thread_local!(static HAS_BUFFER: Cell<bool> = const { Cell::new(false) });

    if HAS_BUFFER.get() {
        return Ok(());
    }
    let _alone = ONE_AT_A_TIME.lock();
    // SAFETY: `sysconf` takes any name.
    let cache = usize::try_from(unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }).unwrap_or(0);
    check_room(2 * cache.max(LEAST_CACHE))?;
    let mut matrices = [[0f32; SIDE * SIDE]; 3];
    let [result, left, right] =
        matrices.each_mut().map(|matrix| Strided { start: matrix.as_mut_ptr(), row_stride: 1, column_stride: SIDE });
    // SAFETY: the three matrices are whole, and apart.
    unsafe {
        f32::gemm(&Product {
            rows: SIDE,
            columns: SIDE,
            depth: SIDE,
            result,
            left,
            right,
            alpha: 1.0,
            accumulate: false,
        })
    };
    HAS_BUFFER.set(true);
    Ok(())
}
