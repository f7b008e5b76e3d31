//! A storage's elements as bytes in host memory, wherever the storage is. Offsets and counts are in elements.

use super::Storage;
use crate::context::{Context, Intent};
use crate::dtype::Element;
use crate::error::Result;

/// The most bytes of a card's storage that streaming holds on the host. A multiple of every element size.
const CHUNK_BYTES: usize = 8 << 20;

impl Storage {
    #[inline]
    pub fn write_bytes(&self, ctx: &Context, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        on.upload(on.address(self, offset, bytes.len().div_ceil(self.dtype().size()), Intent::Write)?, bytes)
    }

    pub fn read_bytes(&self, ctx: &Context, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        on.download(bytes, on.address(self, offset, bytes.len().div_ceil(self.dtype().size()), Intent::Read)?)
    }

    /// `T` must be the storage's element type.
    pub fn read_elements<T: Element>(&self, ctx: &Context, offset: usize, count: usize) -> Result<Vec<T>> {
        self.locate(offset, count)?;
        let mut elements = vec![T::zeroed(); count];
        self.read_bytes(ctx, offset, bytemuck::cast_slice_mut(&mut elements))?;
        Ok(elements)
    }

    /// Has `produce` fill the elements in order, in chunks of whole elements. A host storage is filled in place.
    pub fn fill_from(
        &self,
        ctx: &Context,
        offset: usize,
        count: usize,
        produce: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        self.stream_chunks(ctx, offset, count, Intent::Write, produce)
    }

    /// Shows `consume` the elements in order, in chunks of whole elements.
    pub fn drain_to(
        &self,
        ctx: &Context,
        offset: usize,
        count: usize,
        consume: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.stream_chunks(ctx, offset, count, Intent::Read, &mut |chunk| consume(chunk))
    }

    fn stream_chunks(
        &self,
        ctx: &Context,
        offset: usize,
        count: usize,
        intent: Intent,
        visit: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        let (address, bytes) = (on.address(self, offset, count, intent)?, count * self.dtype().size());
        if on.stream().is_none() {
            // SAFETY: the door has checked the range, and it is in host memory.
            let all = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, bytes) };
            return all.chunks_mut(CHUNK_BYTES).try_for_each(visit);
        }
        let mut buffer = vec![0; bytes.min(CHUNK_BYTES)];
        for start in (0..bytes).step_by(CHUNK_BYTES) {
            let chunk = &mut buffer[..CHUNK_BYTES.min(bytes - start)];
            match intent {
                Intent::Read => on.download(chunk, address + start).and_then(|()| visit(chunk))?,
                Intent::Write => visit(chunk).and_then(|()| on.upload(address + start, chunk))?,
            }
        }
        Ok(())
    }
}
