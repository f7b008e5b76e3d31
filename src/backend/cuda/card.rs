//! One card: its context, and what every Lua state in the process shares on it.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Mutex;

use once_cell::sync::{Lazy, OnceCell};

use super::compile::{Source, cubin};
use super::driver::sys::CUdevice_attribute::{self, *};
use super::driver::{self, check, output, sys};
use super::pool::Pool;
use crate::error::{Error, Result};

pub struct Card {
    pub ordinal: usize,
    pub device: sys::CUdevice,
    context: sys::CUcontext,
    /// The compute capability, as 90 for 9.0.
    pub architecture: u32,
    pub multiprocessors: usize,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: usize,
    pub total_bytes: usize,
    pub pool: Pool,
    modules: Mutex<HashMap<String, sys::CUmodule>>,
}

// SAFETY: the driver's handles may be used from any thread, and the rest is constant or locked.
unsafe impl Send for Card {}
// SAFETY: as above.
unsafe impl Sync for Card {}

impl Card {
    /// Opens the card on first use. `ordinal` counts from 0 and is below `driver::card_count`.
    pub fn get(ordinal: usize) -> Result<&'static Card> {
        static CARDS: Lazy<Vec<OnceCell<Card>>> =
            Lazy::new(|| (0..driver::card_count().unwrap_or(0)).map(|_| OnceCell::new()).collect());
        CARDS[ordinal].get_or_try_init(|| Card::open(ordinal))
    }

    fn open(ordinal: usize) -> Result<Card> {
        // SAFETY: the driver has started, and each call writes its output.
        unsafe {
            let device = output(|device| sys::cuDeviceGet(device, ordinal as i32))?;
            let context = output(|context| sys::cuDevicePrimaryCtxRetain(context, device))?;
            check(sys::cuCtxSetCurrent(context))?;
            let attribute = |which: CUdevice_attribute| output(|value| sys::cuDeviceGetAttribute(value, which, device));
            let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            Ok(Card {
                ordinal,
                device,
                context,
                architecture: (10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32,
                multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
                total_bytes: output(|bytes| sys::cuDeviceTotalMem_v2(bytes, device))?,
                pool: Pool::new(device)?,
                modules: Mutex::default(),
            })
        }
    }

    /// Makes this card the thread's current one. The program that embeds us may have chosen another meanwhile.
    #[inline]
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained for the life of the process.
        unsafe {
            if output(|current| sys::cuCtxGetCurrent(current))? != self.context {
                check(sys::cuCtxSetCurrent(self.context))?;
            }
        }
        Ok(())
    }

    /// Compiles and loads a kernel, unless that has been done. The card must be bound.
    pub fn function(&self, source: &Source, entry: &str) -> Result<sys::CUfunction> {
        let key = source.key(self.architecture)?;
        let modules = || self.modules.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let known = modules().get(&key).copied();
        let module = match known {
            Some(module) => module,
            None => {
                let image = cubin(source, self.architecture, &key)?;
                // SAFETY: the image is a whole CUBIN from NVRTC.
                let module = unsafe { output(|module| sys::cuModuleLoadData(module, image.as_ptr().cast())) }?;
                *modules().entry(key).or_insert(module)
            }
        };
        let name = CString::new(entry).map_err(Error::invalid)?;
        // SAFETY: modules stay loaded for the life of the process.
        unsafe { output(|function| sys::cuModuleGetFunction(function, module, name.as_ptr())) }
    }
}
