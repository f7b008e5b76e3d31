//! Surviving the failure of a small allocation, at which Rust would abort.
//!
//! A spare block is given up so that the call under way can finish, and the next call fails unless it gets one again.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::heap::out_of_memory;
use crate::error::Result;

/// Never touched, so it costs only addresses.
const SPARE_BYTES: usize = 4 << 20;

/// Larger allocations are those of `room`, which report their own failure.
const SMALL: usize = SPARE_BYTES / 4;

static SPARE: AtomicPtr<libc::c_void> = AtomicPtr::new(null_mut());

/// Call this before any work.
#[inline]
pub fn hold_spare() -> Result<()> {
    if SPARE.load(Ordering::Relaxed).is_null() { take_spare() } else { Ok(()) }
}

#[cold]
fn take_spare() -> Result<()> {
    // SAFETY: `malloc` takes any size.
    let block = unsafe { libc::malloc(SPARE_BYTES) };
    replace_spare(block);
    if block.is_null() { Err(out_of_memory(SPARE_BYTES)) } else { Ok(()) }
}

fn replace_spare(block: *mut libc::c_void) {
    // SAFETY: the spare is null or from `malloc`, and the swap makes this its only owner.
    unsafe { libc::free(SPARE.swap(block, Ordering::AcqRel)) }
}

#[inline]
fn with_spare(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if !block.is_null() || bytes > SMALL {
        return block;
    }
    replace_spare(null_mut());
    allocate()
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each call goes to the system's allocator with the caller's promises, and one that failed has changed nothing.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_spare(layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_spare(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        with_spare(bytes, || unsafe { System.realloc(block, layout, bytes) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
