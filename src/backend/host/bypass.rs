//! Writing past the processor's cache. An ordinary store first reads its line, which is wasted on a large result.

use std::ptr::copy_nonoverlapping;

use once_cell::sync::Lazy;

const LINE: usize = 64;

/// A shorter run has too few whole lines to gain.
pub const MIN_RUN_BYTES: usize = 4 * LINE;

/// Whether a result of this size gains from it. One that takes a quarter of the last cache, beside its operands and
/// other cores' data, will be gone from there before it is read.
pub fn pays(result_bytes: usize) -> bool {
    static LEAST: Lazy<usize> = Lazy::new(|| (last_cache_bytes() / 4).clamp(8 << 20, 32 << 20));
    cfg!(target_arch = "x86_64") && result_bytes >= *LEAST
}

/// It is 0 where the C library does not tell.
fn last_cache_bytes() -> usize {
    #[cfg(target_env = "gnu")]
    // SAFETY: `sysconf` takes any name.
    return unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }.max(0) as usize;
    #[cfg(not(target_env = "gnu"))]
    0
}

/// Its copies take their place among other reads and writes only when it is dropped.
pub struct Bypass;

impl Bypass {
    /// # Safety
    /// Both ranges must be live and apart, and nothing else may touch the target until this is dropped.
    #[inline]
    pub unsafe fn copy(&self, target: *mut u8, source: *const u8, bytes: usize) {
        let start = target.align_offset(LINE).min(bytes);
        let end = bytes - (bytes - start) % LINE;
        // SAFETY: the caller's promise. The three parts cover the range, and the middle one is whole lines.
        unsafe {
            copy_nonoverlapping(source, target, start);
            #[cfg(target_arch = "x86_64")]
            for at in (start..end).step_by(16) {
                use std::arch::x86_64::{_mm_loadu_si128, _mm_stream_si128};
                _mm_stream_si128(target.add(at).cast(), _mm_loadu_si128(source.add(at).cast()));
            }
            #[cfg(not(target_arch = "x86_64"))]
            copy_nonoverlapping(source.add(start), target.add(start), end - start);
            copy_nonoverlapping(source.add(end), target.add(end), bytes - end);
        }
    }
}

impl Drop for Bypass {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has the instruction.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_exactly_its_range_at_any_alignment() {
        let source: Vec<u8> = (1..=250).collect();
        for (offset, bytes) in (0..=LINE).flat_map(|offset| (0..=200).map(move |bytes| (offset, bytes))) {
            let (mut target, mut expected) = ([0; 300], [0; 300]);
            expected[offset..][..bytes].copy_from_slice(&source[3..][..bytes]);
            // SAFETY: both arrays are long enough, and the bypass ends with the statement.
            unsafe { Bypass.copy(target.as_mut_ptr().add(offset), source.as_ptr().add(3), bytes) };
            assert_eq!(target, expected);
        }
    }
}
