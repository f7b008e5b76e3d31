//! cuDNN: a stream's handle, and errors that name the call that failed.

pub mod convolution;
mod descriptor;
mod findings;
mod plan;
mod recurrence;

use std::ffi::CStr;
use std::fmt::Display;
use std::rc::Rc;

pub use cudarc::cudnn::sys;
use sys::cudnnDataType_t::{CUDNN_DATA_BFLOAT16, CUDNN_DATA_DOUBLE, CUDNN_DATA_FLOAT, CUDNN_DATA_HALF};
use sys::cudnnStatus_t::*;

use crate::backend::cuda::runtime::driver::sys::CUstream;
use crate::backend::cuda::runtime::loader::CUDNN;
use crate::backend::cuda::runtime::{Library, Stream};
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result};

/// Calls a function of `sys`, and checks its status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        use $crate::backend::cuda::libraries::cudnn::{check, sys};
        check(sys::$function($($argument),*), stringify!($function))
    }};
}
pub(crate) use call;

pub struct Handle {
    pub raw: sys::cudnnHandle_t,
}

impl Handle {
    pub fn of(stream: &Stream) -> Result<Rc<Handle>> {
        stream.handle(|| {
            CUDNN.require()?;
            let mut raw = std::ptr::null_mut();
            // SAFETY: the library is loaded and the card bound.
            unsafe {
                call!(cudnnCreate(&mut raw))?;
                let handle = Handle { raw };
                stream.queue().call_now(|stream| handle.set_stream(stream))?;
                Ok(handle)
            }
        })
    }
}

impl Library for Handle {
    fn set_stream(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { call!(cudnnSetStream(self.raw, stream.cast())) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe { sys::cudnnDestroy(self.raw) };
    }
}

/// `action` says what gave the status.
pub fn check(status: sys::cudnnStatus_t, action: impl Display) -> Result<()> {
    if status == CUDNN_STATUS_SUCCESS {
        return Ok(());
    }
    let mut reason = [0u8; 512];
    // SAFETY: a status came from the library, which writes no more than it is told to.
    unsafe { sys::cudnnGetLastErrorString(reason.as_mut_ptr().cast(), reason.len()) };
    let reason = CStr::from_bytes_until_nul(&reason).unwrap_or_default().to_string_lossy();
    Err(match status {
        CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED => ErrorKind::OutOfMemory("in cuDNN".into()).into(),
        _ => Error::device(format_args!("cuDNN failed in {action}: {status:?} {}", reason.trim())),
    })
}

/// Of a floating type.
pub fn data_type(dtype: DType) -> sys::cudnnDataType_t {
    match dtype {
        DType::Half => CUDNN_DATA_HALF,
        DType::BFloat16 => CUDNN_DATA_BFLOAT16,
        DType::Float => CUDNN_DATA_FLOAT,
        _ => CUDNN_DATA_DOUBLE,
    }
}
