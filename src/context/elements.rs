//! A storage's elements as bytes in host memory, wherever the storage is. Offsets and counts are in elements.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::{Context, Executor};
use crate::backend::AddressMut;
use crate::backend::host::filled;
use crate::backend::memory::{Consume, Produce};
use crate::dtype::{Element, Scalar};
use crate::error::Result;
use crate::memory::Storage;

impl Storage {
    #[inline]
    pub fn get(&self, ctx: &Context, index: usize) -> Result<Scalar> {
        let (dtype, mut bytes) = (self.dtype(), [0; 16]);
        let element = match self.class().cuda {
            // SAFETY: `locate` has checked that the element is there, and it is in host memory.
            false => unsafe { std::slice::from_raw_parts(self.locate(index, 1)? as *const u8, dtype.size()) },
            true => self.read_bytes(ctx, index, &mut bytes[..dtype.size()]).map(|()| &bytes)?,
        };
        Ok(Scalar::from_bytes(dtype, element))
    }

    pub fn set(&self, ctx: &Context, index: usize, value: Scalar) -> Result<()> {
        self.write_bytes(ctx, index, &value.to_bytes(self.dtype())[..self.dtype().size()])
    }

    #[inline]
    pub fn write_bytes(&self, ctx: &Context, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the range covers the bytes.
        self.with_range(ctx, offset, bytes.len().div_ceil(self.dtype().size()), |on, start, _| unsafe {
            on.upload(start, bytes)
        })
    }

    pub fn read_bytes(&self, ctx: &Context, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the range covers the bytes.
        self.with_range(ctx, offset, bytes.len().div_ceil(self.dtype().size()), |on, start, _| unsafe {
            on.download(bytes, start.read_only())
        })
    }

    /// `T` must be the storage's element type.
    pub fn read_elements<T: Element>(&self, ctx: &Context, offset: usize, count: usize) -> Result<Vec<T>> {
        self.locate(offset, count)?;
        let mut elements = filled(T::zeroed(), count)?;
        self.read_bytes(ctx, offset, bytemuck::cast_slice_mut(&mut elements))?;
        Ok(elements)
    }

    /// Has `produce` fill the elements in order, in chunks of whole elements. A host storage is filled in place.
    pub fn fill_from(&self, ctx: &Context, offset: usize, count: usize, produce: Produce) -> Result<()> {
        // SAFETY: this is the range.
        self.with_range(ctx, offset, count, |on, start, bytes| unsafe { on.fill_in_order(start, bytes, produce) })
    }

    /// Reads `count` elements from byte `position` of the file, whose cursor stays where it is.
    pub fn fill_from_file(&self, ctx: &Context, offset: usize, count: usize, file: &File, position: u64) -> Result<()> {
        let read = |from: usize, chunk: &mut [u8]| Ok(file.read_exact_at(chunk, position + from as u64)?);
        // SAFETY: this is the range.
        self.with_range(ctx, offset, count, |on, start, bytes| unsafe { on.fill_in_parallel(start, bytes, &read) })
    }

    /// Shows `consume` the elements in order, in chunks of whole elements.
    pub fn drain_to(&self, ctx: &Context, offset: usize, count: usize, consume: Consume) -> Result<()> {
        // SAFETY: this is the range.
        self.with_range(ctx, offset, count, |on, start, bytes| unsafe {
            on.show_in_order(start.read_only(), bytes, consume)
        })
    }

    /// Gives `work` the executor of its device, and the start and the bytes of a checked range, unless that is empty.
    #[inline]
    fn with_range(
        &self,
        ctx: &Context,
        offset: usize,
        count: usize,
        work: impl FnOnce(&Executor, AddressMut, usize) -> Result<()>,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let on = ctx.on_device(self.device_or_current(ctx))?;
        work(&on, on.address(self, offset, count)?, count * self.dtype().size())
    }
}
