//! Starting the driver, and turning its statuses into errors.

use std::ffi::CStr;
use std::mem::MaybeUninit;

pub use cudarc::driver::sys;
use once_cell::sync::Lazy;

use crate::error::{Error, Result};

/// How many cards there are, or why there are none.
pub fn card_count() -> Result<usize, &'static str> {
    static COUNT: Lazy<Result<usize, String>> = Lazy::new(|| {
        // SAFETY: this only tries to load the driver's library.
        if !unsafe { sys::is_culib_present() } {
            return Err("no NVIDIA driver is installed".into());
        }
        // SAFETY: the library is there, and the count is written before success is returned.
        let count = unsafe { check(sys::cuInit(0)).and_then(|()| output(|count| sys::cuDeviceGetCount(count))) };
        match count {
            Ok(0) => Err("the NVIDIA driver sees no card".into()),
            Ok(count) => Ok(count as usize),
            Err(error) => Err(error.to_string()),
        }
    });
    COUNT.as_ref().copied().map_err(String::as_str)
}

#[inline]
pub fn check(status: sys::CUresult) -> Result<()> {
    if status == sys::CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(status)) }
}

/// The value that a driver call writes through its pointer.
///
/// # Safety
/// `call` must have written the value if it succeeds.
#[inline]
pub unsafe fn output<T>(call: impl FnOnce(*mut T) -> sys::CUresult) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    check(call(value.as_mut_ptr()))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { value.assume_init() })
}

#[cold]
fn failure(status: sys::CUresult) -> Error {
    let mut text = c"unknown error".as_ptr();
    // SAFETY: the driver leaves a static string or null in `text`.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Error::device(format_args!("CUDA error {}: {}", status as u32, text.to_string_lossy()))
}
