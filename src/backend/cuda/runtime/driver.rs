//! Starting the driver, and turning its statuses into errors.

use std::ffi::CStr;
use std::mem::MaybeUninit;

pub use cudarc::driver::sys;
use once_cell::sync::{Lazy, OnceCell};

use crate::error::{Error, Result, ensure};

/// The error after which the driver refuses all work of this process.
static FATAL: OnceCell<String> = OnceCell::new();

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

/// The newest CUDA that the driver supports, as 13000 for 13.0.
pub fn version() -> Result<i64> {
    // SAFETY: this only tries to load the driver's library.
    ensure!(unsafe { sys::is_culib_present() }, "no NVIDIA driver is installed");
    // SAFETY: the library is there, and the call writes its output.
    unsafe { output(|version| sys::cuDriverGetVersion(version)) }.map(i64::from)
}

/// An attribute of at most 32 bits, or 0 for memory that the driver does not know. A card must be bound.
pub(super) fn pointer_attribute(address: usize, mut which: sys::CUpointer_attribute) -> Result<u32> {
    let mut value = 0u32;
    // SAFETY: there is one attribute, and one place for its value.
    check(unsafe { sys::cuPointerGetAttributes(1, &mut which, &mut (&raw mut value).cast(), address as u64) })?;
    Ok(value)
}

/// A card must be bound.
pub fn is_managed(address: usize) -> Result<bool> {
    Ok(pointer_attribute(address, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED)? != 0)
}

#[inline]
pub(super) fn check_not_lost() -> Result<()> {
    FATAL.get().map_or(Ok(()), |cause| Err(lost(cause)))
}

#[cold]
fn lost(cause: &str) -> Error {
    Error::device(format_args!(
        "the GPU context was lost to {cause}. Cuda tensors are unusable until a restart; host tensors still work"
    ))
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
    let message = format!("CUDA error {}: {}", status as u32, text.to_string_lossy());
    if is_fatal(status) { lost(FATAL.get_or_init(|| message)) } else { Error::device(message) }
}

fn is_fatal(status: sys::CUresult) -> bool {
    use sys::CUresult::*;
    matches!(
        status,
        CUDA_ERROR_ECC_UNCORRECTABLE
            | CUDA_ERROR_NVLINK_UNCORRECTABLE
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_CONTEXT_IS_DESTROYED
            | CUDA_ERROR_ASSERT
            | CUDA_ERROR_HARDWARE_STACK_ERROR
            | CUDA_ERROR_ILLEGAL_INSTRUCTION
            | CUDA_ERROR_MISALIGNED_ADDRESS
            | CUDA_ERROR_INVALID_ADDRESS_SPACE
            | CUDA_ERROR_INVALID_PC
            | CUDA_ERROR_LAUNCH_FAILED
    )
}
