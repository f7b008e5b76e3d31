//! One card: its context, and what every Lua state in the process shares on it.

use std::collections::HashMap;

use once_cell::sync::{Lazy, OnceCell};
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use super::arena::Arena;
use super::driver::sys::CUdevice_attribute::{self, *};
use super::driver::{self, check, output, sys};
use super::loaded::Module;
use crate::dtype::DType;
use crate::error::{Error, Result};

/// What cutorch reports of a card, by its names.
pub const PROPERTIES: [(&str, CUdevice_attribute); 21] = [
    ("canMapHostMemory", CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY),
    ("clockRate", CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
    ("computeMode", CU_DEVICE_ATTRIBUTE_COMPUTE_MODE),
    ("deviceOverlap", CU_DEVICE_ATTRIBUTE_GPU_OVERLAP),
    ("integrated", CU_DEVICE_ATTRIBUTE_INTEGRATED),
    ("kernelExecTimeoutEnabled", CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT),
    ("major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
    ("maxTexture1D", CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH),
    ("maxTexture1DLinear", CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
    ("maxThreadsPerBlock", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
    ("memPitch", CU_DEVICE_ATTRIBUTE_MAX_PITCH),
    ("minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
    ("multiProcessorCount", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
    ("pciBusID", CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
    ("pciDeviceID", CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID),
    ("pciDomainID", CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
    ("regsPerBlock", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
    ("sharedMemPerBlock", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
    ("textureAlignment", CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
    ("totalConstMem", CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY),
    ("warpSize", CU_DEVICE_ATTRIBUTE_WARP_SIZE),
];

pub struct Card {
    pub ordinal: usize,
    pub device: sys::CUdevice,
    pub(super) context: sys::CUcontext,
    /// The compute capability, as 90 for 9.0.
    pub architecture: u32,
    pub multiprocessors: usize,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: usize,
    pub total_bytes: usize,
    pub(super) arena: Arena,
    /// By the key of their source.
    pub(super) modules: Mutex<HashMap<String, Module>>,
    /// Waiting for the whole card is an error while any thread captures a graph, and spoils the graph too.
    waits: RwLock<()>,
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
        let (device, total_bytes) = (driver::device(ordinal)?, driver::total_bytes(ordinal)?);
        // SAFETY: the driver has started, and each call writes its output.
        unsafe {
            let context = output(|context| sys::cuDevicePrimaryCtxRetain(context, device))
                .map_err(|cause| Error::device(format_args!("card {} does not open: {cause}", ordinal + 1)))?;
            let attribute = |which: CUdevice_attribute| output(|value| sys::cuDeviceGetAttribute(value, which, device));
            Ok(Card {
                ordinal,
                device,
                context,
                architecture: driver::architecture(ordinal)?,
                multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
                total_bytes,
                arena: Arena::default(),
                modules: Mutex::default(),
                waits: RwLock::default(),
            })
        }
    }

    /// Makes this card the thread's current one. The program that embeds us may have chosen another meanwhile.
    #[inline]
    pub fn bind(&self) -> Result<()> {
        driver::check_not_lost()?;
        // SAFETY: the context is retained for the life of the process.
        unsafe {
            if output(|current| sys::cuCtxGetCurrent(current))? != self.context {
                check(sys::cuCtxSetCurrent(self.context))?;
            }
        }
        Ok(())
    }

    /// Binds the card for a while, and then whatever was bound before.
    pub fn within<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the call writes its output.
        let before = unsafe { output(|current| sys::cuCtxGetCurrent(current)) }?;
        let result = self.bind().and_then(|()| work());
        if before != self.context {
            // SAFETY: the thread had this context, or none, a moment ago.
            check(unsafe { sys::cuCtxSetCurrent(before) })?;
        }
        result
    }

    /// Binds the card, and waits for what all its queues have issued.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: a context is bound.
        self.bind().and_then(|()| self.between_captures(|| check(unsafe { sys::cuCtxSynchronize() })))
    }

    /// For work that may wait for the whole card.
    pub(super) fn between_captures<T>(&self, work: impl FnOnce() -> T) -> T {
        let _shared = self.waits.read_recursive();
        work()
    }

    /// Holds off other threads' waits for the whole card, unless one has begun.
    pub(super) fn try_exclude_waits(&self) -> Option<RwLockWriteGuard<'_, ()>> {
        self.waits.try_write()
    }

    /// Whether NVIDIA's libraries compute in this floating type here. Our own kernels do on every card.
    pub fn has_type(&self, dtype: DType) -> bool {
        dtype != DType::BFloat16 || self.architecture >= 80
    }

    pub fn attribute(&self, which: CUdevice_attribute) -> Result<usize> {
        // SAFETY: the call writes its output.
        unsafe { output(|value| sys::cuDeviceGetAttribute(value, which, self.device)) }.map(|value| value as usize)
    }

    /// Lets this card reach the tensors of another, if the hardware can. It is for good: all states share it.
    pub fn connect(&self, peer: &Card) -> Result<bool> {
        // SAFETY: the call writes its output.
        let is_able = unsafe { output(|able| sys::cuDeviceCanAccessPeer(able, self.device, peer.device)) }? != 0;
        if is_able {
            // SAFETY: both contexts are retained for the life of the process.
            self.within(|| match unsafe { sys::cuCtxEnablePeerAccess(peer.context, 0) } {
                sys::CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(()),
                status => check(status),
            })?;
        }
        Ok(is_able)
    }
}
