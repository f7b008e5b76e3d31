//! A card's stream-ordered memory pool in the driver. It is our own, so the program around us keeps its settings.

use super::driver::{check, output, sys};
use crate::error::Result;

/// In bytes, for the whole process.
pub struct Usage {
    /// Handed out by the arena.
    pub allocated: usize,
    /// Held by the arena, handed out or not.
    pub reserved: usize,
    /// Held by no process.
    pub free: usize,
}

/// Its methods expect the card to be bound.
pub struct Arena {
    handle: sys::CUmemoryPool,
    total_bytes: usize,
}

fn location(device: sys::CUdevice) -> sys::CUmemLocation {
    sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device }
}

impl Arena {
    pub(super) fn new(device: sys::CUdevice, total_bytes: usize) -> Result<Arena> {
        // Without this the driver gives idle memory back at every wait.
        let mut keep = u64::MAX;
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: zeros are the default properties, the device is valid, and the attribute is a u64.
        unsafe {
            let allocation = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            let properties =
                sys::CUmemPoolProps { allocType: allocation, location: location(device), ..std::mem::zeroed() };
            let handle = output(|pool| sys::cuMemPoolCreate(pool, &properties))?;
            check(sys::cuMemPoolSetAttribute(handle, threshold, (&raw mut keep).cast()))?;
            Ok(Arena { handle, total_bytes })
        }
    }

    /// The address of new memory, unless the card is too full.
    pub(super) fn allocate(&self, stream: sys::CUstream, bytes: usize) -> Result<Option<usize>> {
        // The driver would take all that the card has before it gave up.
        if bytes > self.total_bytes {
            return Ok(None);
        }
        let mut address = 0;
        // SAFETY: the stream belongs to the bound card.
        match unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, self.handle, stream) } {
            sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => check(status).map(|()| Some(address as usize)),
        }
    }

    /// Frees what `allocate` gave, once the stream has reached this point.
    pub(super) fn free(&self, stream: sys::CUstream, address: usize) -> Result<()> {
        // SAFETY: the address came from this arena, and its pool frees it once.
        check(unsafe { sys::cuMemFreeAsync(address as u64, stream) })
    }

    /// Returns to the system what has been freed by streams that were waited for since.
    pub fn trim(&self) -> Result<()> {
        // SAFETY: the pool lives as long as the process.
        check(unsafe { sys::cuMemPoolTrimTo(self.handle, 0) })
    }

    /// Lets another card's kernels and copies reach all of it.
    pub(super) fn open_to(&self, device: sys::CUdevice) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        // SAFETY: one description is passed.
        check(unsafe {
            sys::cuMemPoolSetAccess(self.handle, &sys::CUmemAccessDesc { location: location(device), flags }, 1)
        })
    }

    pub fn usage(&self) -> Result<Usage> {
        use sys::CUmemPool_attribute::*;
        // SAFETY: both attributes are 64 bits wide, and each call writes its outputs.
        unsafe {
            let bytes =
                |which| output(|bytes: *mut usize| sys::cuMemPoolGetAttribute(self.handle, which, bytes.cast()));
            let allocated = bytes(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?;
            Ok(Usage {
                allocated,
                // Another thread may have trimmed between the two readings.
                reserved: bytes(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?.max(allocated),
                free: output(|free| sys::cuMemGetInfo_v2(free, &mut 0))?,
            })
        }
    }
}
