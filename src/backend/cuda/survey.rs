//! What is installed. Nothing here needs a context, so it answers on machines where nothing else works.

use std::ffi::CStr;
use std::path::PathBuf;

use super::compile::cache_folder;
use super::driver::sys::CUdevice_attribute::*;
use super::driver::{card_count, check, output, sys};
use crate::error::{Error, Result};

pub struct CardSummary {
    pub name: String,
    /// The compute capability, as 90 for 9.0.
    pub architecture: usize,
    pub bytes: usize,
}

/// The newest CUDA that the driver serves, as 12040 for 12.4.
pub fn driver_version() -> Option<i32> {
    // SAFETY: the call is made only if the library loads. It needs no `cuInit`, and writes its output.
    unsafe { sys::is_culib_present().then(|| output(|version| sys::cuDriverGetVersion(version)).ok())? }
}

pub fn cards() -> Result<Vec<CardSummary>> {
    (0..card_count().map_err(Error::device)?).map(summarise).collect()
}

fn summarise(ordinal: usize) -> Result<CardSummary> {
    let mut name = [0u8; 256];
    // SAFETY: the driver has started, each call writes its output, and the name's length is given.
    unsafe {
        let device = output(|device| sys::cuDeviceGet(device, ordinal as i32))?;
        let attribute = |which| output(|value| sys::cuDeviceGetAttribute(value, which, device));
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
        Ok(CardSummary {
            name: CStr::from_bytes_until_nul(&name).map_err(Error::device)?.to_string_lossy().into_owned(),
            architecture: (10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as usize,
            bytes: output(|bytes| sys::cuDeviceTotalMem_v2(bytes, device))?,
        })
    }
}

/// The folder of the kernel cache, once a file has been made in it.
pub fn probe_cache() -> Result<PathBuf> {
    let folder = cache_folder().ok_or_else(|| Error::invalid("there is no home folder"))?;
    let probe = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    probe.map_err(|cause| Error::from(cause).in_file(&folder))?;
    Ok(folder)
}
