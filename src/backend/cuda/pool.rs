//! Device memory, from the driver's stream-ordered pool.

use super::Card;
use super::driver::{check, output, sys};
use crate::error::{ErrorKind, Result};

pub struct Pool {
    handle: sys::CUmemoryPool,
}

impl Pool {
    pub(super) fn new(device: sys::CUdevice) -> Result<Pool> {
        // Without this the driver gives idle memory back at every wait.
        let mut keep = u64::MAX;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the device is valid, and the attribute is a u64.
        unsafe {
            let handle = output(|pool| sys::cuDeviceGetDefaultMemPool(pool, device))?;
            check(sys::cuMemPoolSetAttribute(handle, threshold, (&raw mut keep).cast()))?;
            Ok(Pool { handle })
        }
    }

    /// Returns idle memory to the driver. The card must be bound.
    pub fn empty(&self) -> Result<()> {
        // SAFETY: the pool lives as long as its device.
        unsafe { check(sys::cuCtxSynchronize()).and_then(|()| check(sys::cuMemPoolTrimTo(self.handle, 0))) }
    }
}

/// Memory on a card. It may be dropped while its stream still uses it.
pub struct DeviceBlock {
    address: usize,
    card: &'static Card,
    stream: sys::CUstream,
}

impl DeviceBlock {
    /// The card must be bound.
    pub(super) fn new(card: &'static Card, stream: sys::CUstream, bytes: usize) -> Result<DeviceBlock> {
        let mut address = 0;
        // SAFETY: the stream belongs to the bound card.
        let status = unsafe { sys::cuMemAllocAsync(&mut address, bytes, stream) };
        if status == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            let message = format!("cannot allocate {bytes} bytes on device {}", card.ordinal + 1);
            return Err(ErrorKind::OutOfMemory(message).into());
        }
        check(status)?;
        Ok(DeviceBlock { address: address as usize, card, stream })
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for DeviceBlock {
    fn drop(&mut self) {
        // SAFETY: the address came from this stream's pool. A failure means that the context has gone, and it too.
        let _ = self.card.bind().and_then(|()| check(unsafe { sys::cuMemFreeAsync(self.address as u64, self.stream) }));
    }
}
