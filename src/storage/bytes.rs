//! A storage's elements as bytes in host memory, wherever the storage is. Offsets and counts are in elements.

use super::Storage;
use crate::backend::host::filled;
use crate::context::{Context, Executor};
use crate::dtype::Element;
use crate::error::Result;

/// How much of a host storage streaming shows at once. A multiple of every element size.
const CHUNK_BYTES: usize = 8 << 20;

impl Storage {
    #[inline]
    pub fn write_bytes(&self, ctx: &Context, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        // SAFETY: the door has checked the range.
        unsafe { on.upload(on.address(self, offset, bytes.len().div_ceil(self.dtype().size()))?, bytes) }
    }

    pub fn read_bytes(&self, ctx: &Context, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        // SAFETY: the door has checked the range.
        unsafe { on.download(bytes, on.address(self, offset, bytes.len().div_ceil(self.dtype().size()))?.read_only()) }
    }

    /// `T` must be the storage's element type.
    pub fn read_elements<T: Element>(&self, ctx: &Context, offset: usize, count: usize) -> Result<Vec<T>> {
        self.locate(offset, count)?;
        let mut elements = filled(T::zeroed(), count)?;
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
        let Some((on, address, bytes)) = self.open_range(ctx, offset, count)? else { return Ok(()) };
        match on.stream() {
            Some(stream) => stream.upload_in_order(address, bytes, produce),
            // SAFETY: the door has checked the range, and it is in host memory.
            None => unsafe { std::slice::from_raw_parts_mut(address as *mut u8, bytes) }
                .chunks_mut(CHUNK_BYTES)
                .try_for_each(produce),
        }
    }

    /// Shows `consume` the elements in order, in chunks of whole elements.
    pub fn drain_to(
        &self,
        ctx: &Context,
        offset: usize,
        count: usize,
        consume: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let Some((on, address, bytes)) = self.open_range(ctx, offset, count)? else { return Ok(()) };
        match on.stream() {
            Some(stream) => stream.download_in_order(address, bytes, consume),
            // SAFETY: the door has checked the range, and it is in host memory.
            None => unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }
                .chunks(CHUNK_BYTES)
                .try_for_each(consume),
        }
    }

    /// The executor of its device, with the address and the bytes of the elements, unless there are none.
    pub(super) fn open_range<'a>(
        &self,
        ctx: &'a Context,
        offset: usize,
        count: usize,
    ) -> Result<Option<(Executor<'a>, usize, usize)>> {
        if count == 0 {
            return Ok(None);
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        let address = on.address(self, offset, count)?.get();
        Ok(Some((on, address, count * self.dtype().size())))
    }
}
