//! Moving bytes to, from and within a card.

use super::Stream;
use super::driver::{check, sys};
use crate::backend::memory::{Block, Memory};
use crate::error::Result;

impl Memory for Stream {
    fn allocate(&self, bytes: usize) -> Result<Block> {
        self.scratch(bytes).map(Block::Device)
    }

    fn upload(&self, target: usize, source: &[u8]) -> Result<()> {
        // SAFETY: `target` is live by the contract of `Memory`, and pageable memory is staged before this returns.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(target as u64, source.as_ptr().cast(), source.len(), self.raw()) })
    }

    fn download(&self, target: &mut [u8], source: usize) -> Result<()> {
        let (pointer, bytes) = (target.as_mut_ptr().cast(), target.len());
        // SAFETY: `source` is live by the contract of `Memory`, and the copy is over before `target` is released.
        check(unsafe { sys::cuMemcpyDtoHAsync_v2(pointer, source as u64, bytes, self.raw()) })?;
        self.wait()
    }

    fn copy_bytes(&self, target: usize, source: usize, bytes: usize) -> Result<()> {
        // SAFETY: both ranges are live by the contract of `Memory`.
        check(unsafe { sys::cuMemcpyDtoDAsync_v2(target as u64, source as u64, bytes, self.raw()) })
    }

    fn synchronize(&self) -> Result<()> {
        self.wait()
    }
}
