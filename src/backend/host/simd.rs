//! Vector instructions chosen at run time, so that one binary suits every x86-64.

/// Runs `work` compiled for the widest vectors that this processor has. The results are the same either way.
///
/// Only code inlined into `work` gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Starts fetching as many bytes as `run` has, from `ahead` bytes after its start. They need not exist.
///
/// Processors stop fetching ahead by themselves at the end of each page, which slows a loop that only reads.
#[inline(always)]
pub fn prefetch<T>(run: &[T], ahead: usize) {
    prefetch_bytes((run.as_ptr() as usize).wrapping_add(ahead), size_of_val(run));
}

#[inline(always)]
pub fn prefetch_bytes(address: usize, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..bytes / 64 {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has the instruction, and it takes any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(64 * line) as *const i8) };
    }
}
