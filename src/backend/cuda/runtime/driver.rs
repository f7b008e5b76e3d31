//! Starting the driver, and turning its statuses into errors.

use std::ffi::CStr;
use std::fmt;
use std::mem::MaybeUninit;

pub use cudarc::driver::sys;
use once_cell::sync::{Lazy, OnceCell};

use super::shared_object::SharedObject;
use crate::error::{Error, Result};

/// The error after which the driver refuses all work of this process.
static FATAL: OnceCell<String> = OnceCell::new();

pub const OLDEST_ARCHITECTURE: u32 = 75;

/// A version of CUDA: major and minor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub i32, pub i32);

impl Release {
    pub const OLDEST: Release = Release(12, 0);

    pub fn from_number(number: i32) -> Release {
        Release(number / 1000, number % 1000 / 10)
    }

    /// As 12080 for 12.8.
    pub fn number(self) -> i64 {
        (1000 * self.0 + 10 * self.1).into()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Why there is no card to use.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct NoCard {
    reason: String,
    /// Whether the machine seems to have one all the same.
    pub is_fault: bool,
}

impl NoCard {
    /// The kernel's module makes a file for each card, and a container has only those of the cards that it may use.
    fn without_driver(reason: impl Into<String>) -> NoCard {
        let is_card = |name: &str| name.strip_prefix("nvidia").is_some_and(|number| number.parse::<u32>().is_ok());
        let mut devices = std::fs::read_dir("/dev").into_iter().flatten().flatten();
        NoCard { reason: reason.into(), is_fault: devices.any(|file| file.file_name().to_str().is_some_and(is_card)) }
    }

    fn fault(reason: impl fmt::Display) -> NoCard {
        NoCard { reason: reason.to_string(), is_fault: true }
    }
}

const STUB: &str = "the libcuda.so.1 on the library path is the CUDA toolkit's stub, not a driver";

/// Loads the driver, and tells the newest CUDA that it supports.
fn load() -> Result<Release, NoCard> {
    static LOADED: Lazy<Result<Release, NoCard>> = Lazy::new(|| {
        // Never `libcuda.so`, which is the name of the toolkit's stub.
        let library = SharedObject::open("libcuda.so.1".as_ref()).map_err(|cause| {
            match cause.starts_with("libcuda.so.1: cannot open") {
                true => NoCard::without_driver("no NVIDIA driver is installed"),
                false => NoCard::fault(format_args!("the NVIDIA driver does not load: {cause}")),
            }
        })?;
        library.hand_over(sys::culib);
        let mut number = 0;
        // SAFETY: the library is loaded, and the call needs no `cuInit`.
        match unsafe { sys::cuDriverGetVersion(&mut number) } {
            sys::CUresult::CUDA_ERROR_STUB_LIBRARY => Err(NoCard::without_driver(STUB)),
            status => check(status).map(|()| Release::from_number(number)).map_err(NoCard::fault),
        }
    });
    LOADED.clone()
}

/// The newest CUDA that the driver supports, if there is a driver.
pub fn release() -> Option<Release> {
    load().ok()
}

/// Starts the driver on first use. The count is never 0.
pub fn card_count() -> Result<usize, NoCard> {
    static COUNT: Lazy<Result<usize, NoCard>> = Lazy::new(|| {
        let (release, oldest, mut count) = (load()?, Release::OLDEST, 0);
        // SAFETY: the library is loaded.
        let status = match unsafe { sys::cuInit(0) } {
            // SAFETY: the driver has started.
            sys::CUresult::CUDA_SUCCESS => unsafe { sys::cuDeviceGetCount(&mut count) },
            status => status,
        };
        match status {
            sys::CUresult::CUDA_ERROR_STUB_LIBRARY => Err(NoCard::without_driver(STUB)),
            sys::CUresult::CUDA_SUCCESS | sys::CUresult::CUDA_ERROR_NO_DEVICE if count == 0 => {
                Err(NoCard { reason: "the NVIDIA driver sees no card".into(), is_fault: false })
            }
            sys::CUresult::CUDA_SUCCESS if release >= oldest => Ok(count as usize),
            sys::CUresult::CUDA_SUCCESS => {
                Err(NoCard::fault(format_args!("the NVIDIA driver is for CUDA {release}, but {oldest} is the least")))
            }
            status => Err(NoCard::fault(format_args!("the NVIDIA driver does not start: {}", failure(status)))),
        }
    });
    COUNT.clone()
}

/// Like the three below, it works on a card that is not open. `ordinal` is below `card_count`.
pub(super) fn device(ordinal: usize) -> Result<sys::CUdevice> {
    // SAFETY: the driver has started, and the call writes its output.
    unsafe { output(|device| sys::cuDeviceGet(device, ordinal as i32)) }
}

/// The compute capability, as 90 for 9.0.
pub fn architecture(ordinal: usize) -> Result<u32> {
    use sys::CUdevice_attribute::*;
    let device = device(ordinal)?;
    // SAFETY: the call writes its output.
    let part = |which| unsafe { output(|value| sys::cuDeviceGetAttribute(value, which, device)) };
    let major = part(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok((10 * major + part(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32)
}

pub fn total_bytes(ordinal: usize) -> Result<usize> {
    let device = device(ordinal)?;
    // SAFETY: the call writes its output.
    unsafe { output(|bytes| sys::cuDeviceTotalMem_v2(bytes, device)) }
}

pub fn name(ordinal: usize) -> Result<String> {
    let mut name = [0u8; 256];
    // SAFETY: the driver writes no more than it is told to.
    check(unsafe { sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device(ordinal)?) })?;
    Ok(CStr::from_bytes_until_nul(&name).map_err(Error::device)?.to_string_lossy().into_owned())
}

/// An attribute of at most 32 bits, or 0 for memory that the driver does not know. A card must be bound.
pub(super) fn pointer_attribute(address: usize, mut which: sys::CUpointer_attribute) -> Result<u32> {
    let mut value = 0u32;
    // SAFETY: there is one attribute, and one place for its value.
    check(unsafe { sys::cuPointerGetAttributes(1, &mut which, &mut (&raw mut value).cast(), address as u64) })?;
    Ok(value)
}

/// Whether the driver has allocated or registered the memory there. A card must be bound.
pub fn is_known(address: usize) -> Result<bool> {
    Ok(pointer_attribute(address, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE)? != 0)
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
    match status {
        _ if is_fatal(status) => lost(FATAL.get_or_init(|| message)),
        // Loading a kernel takes memory too, which emptying our caches may free.
        sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => crate::error::ErrorKind::OutOfMemory(message).into(),
        _ => Error::device(message),
    }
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
