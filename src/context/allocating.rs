//! Making storages and tensors on a device, and resizing them.

use super::Context;
use crate::backend::cuda::pinned::PinnedBlock;
use crate::backend::memory::Block;
use crate::class::{Class, Device};
use crate::dtype::DType;
use crate::error::{Result, Shape, ensure};
use crate::layout::{Layout, MAX_ELEMENTS, same};
use crate::memory::{Allocation, Storage};
use crate::tensor::Tensor;

#[inline]
fn byte_count(dtype: DType, len: usize) -> Result<usize> {
    ensure!(len < MAX_ELEMENTS, "size {len} overflows");
    Ok(len * dtype.size())
}

impl Context {
    #[inline]
    fn allocate(&self, device: Device, bytes: usize, capacity: usize) -> Result<Allocation> {
        if capacity == 0 {
            return Ok(Allocation::empty((device == Device::Host).then_some(device)).counted(&self.ledger, None));
        }
        let on = self.without_flush(device)?;
        // SAFETY: the block has that capacity, on that device.
        let allocation = unsafe { Allocation::new(on.allocate(capacity)?, bytes, capacity, Some(device)) };
        Ok(allocation.counted(&self.ledger, on.as_owner()))
    }

    /// Host memory that cards reach directly. Without a card it is like any other.
    fn allocate_pinned(&self, bytes: usize, capacity: usize) -> Result<Allocation> {
        let Some(card) = self.devices.card(self.devices.current())? else {
            return self.allocate(Device::Host, bytes, capacity);
        };
        let block = Block::Pinned(Box::new(PinnedBlock::new(card, capacity)?));
        // SAFETY: the block has that capacity, in host memory.
        Ok(unsafe { Allocation::new(block, bytes, capacity, Some(Device::Host)) }.counted(&self.ledger, None))
    }
}

impl Storage {
    /// Uninitialised, on the class's current device.
    #[inline]
    pub fn new(ctx: &Context, class: Class, len: usize) -> Result<Storage> {
        Storage::on(ctx, ctx.device_for(class), class.dtype, len)
    }

    #[inline]
    pub fn on(ctx: &Context, device: Device, dtype: DType, len: usize) -> Result<Storage> {
        let bytes = byte_count(dtype, len)?;
        let storage = Storage::of(device.class(dtype), ctx.allocate(device, bytes, bytes)?);
        if device != Device::Host && len > 0 {
            ctx.fusion.allocated(&storage);
        }
        Ok(storage)
    }

    /// Uninitialised, in page-locked host memory. It stays there when it is resized.
    pub fn pinned(ctx: &Context, dtype: DType, len: usize) -> Result<Storage> {
        let bytes = byte_count(dtype, len)?;
        Ok(Storage::of(Class::host(dtype), ctx.allocate_pinned(bytes, bytes)?))
    }

    /// Its device, or the one that it would be allocated on.
    #[inline]
    pub fn device_or_current(&self, ctx: &Context) -> Device {
        self.device().unwrap_or_else(|| ctx.device_for(self.class()))
    }

    /// Keeps the elements that fit. Tensors and windows follow, in every Lua state that holds it.
    pub fn resize(&self, ctx: &Context, len: usize) -> Result<()> {
        if len == self.len() {
            return Ok(());
        }
        ensure!(
            self.is_resizable(),
            "Trying to resize storage that is not resizable, from {} to {len} elements",
            self.len()
        );
        if self.class().cuda && self.len() > 0 {
            ctx.flush()?;
            ctx.restore_all(self)?;
        }
        // Before a resize by another state is taken up too, as that may move it whatever follows.
        ctx.storage_moved();
        if self.is_shared() {
            ctx.resize_shared(self, || self.resize_here(ctx, len))
        } else {
            self.resize_here(ctx, len)
        }
    }

    fn resize_here(&self, ctx: &Context, len: usize) -> Result<()> {
        let (bytes, capacity) = (byte_count(self.dtype(), len)?, self.allocation().capacity());
        if bytes <= capacity && 2 * bytes > capacity {
            self.set_len(len);
            return Ok(());
        }
        let (device, is_pinned) = (self.device_or_current(ctx), matches!(self.allocation().block(), Block::Pinned(_)));
        let allocate = |capacity| {
            if is_pinned { ctx.allocate_pinned(bytes, capacity) } else { ctx.allocate(device, bytes, capacity) }
        };
        // One that grows again is likely to go on. Room to spare keeps all its copying in step with its last size.
        let is_growing_again = bytes > capacity && capacity > 0 && self.note_growth();
        let roomy = capacity + capacity / 2;
        let moved = if is_growing_again && roomy > bytes {
            allocate(roomy).or_else(|_| allocate(bytes))
        } else {
            allocate(bytes)
        }?;
        let kept = len.min(self.len());
        if kept > 0 {
            let on = ctx.on_device(device)?;
            // SAFETY: both blocks are on that device, and hold that many elements.
            unsafe {
                on.copy_bytes(
                    moved.block().address(),
                    on.address(self, 0, kept)?.read_only(),
                    kept * self.dtype().size(),
                )
            }?;
        }
        self.replace(moved);
        Ok(())
    }
}

impl Tensor {
    /// Contiguous and uninitialised, on the class's current device.
    pub fn new(ctx: &Context, class: Class, sizes: &[usize]) -> Result<Tensor> {
        Tensor::on(ctx, ctx.device_for(class), class.dtype, sizes)
    }

    pub fn on(ctx: &Context, device: Device, dtype: DType, sizes: &[usize]) -> Result<Tensor> {
        let layout = Layout::contiguous(0, sizes)?;
        Ok(match layout.is_empty() {
            true => Tensor::empty(device.class(dtype)).with_layout(layout),
            false => Tensor::over(Storage::on(ctx, device, dtype, layout.count())?, layout),
        })
    }

    /// Its storage's device, or the one that it would be allocated on.
    #[inline]
    pub fn device(&self, ctx: &Context) -> Device {
        self.storage().and_then(Storage::device).unwrap_or_else(|| ctx.device_for(self.class()))
    }

    /// Takes a layout, and grows the storage if it does not reach that far.
    pub fn set_layout(&mut self, ctx: &Context, layout: Layout) -> Result<()> {
        let needed = layout.offset() + layout.span();
        match self.storage() {
            Some(storage) if storage.len() < needed && !layout.is_empty() => storage.resize(ctx, needed)?,
            None if !layout.is_empty() => {
                return Storage::new(ctx, self.class(), needed).map(|new| *self = Tensor::over(new, layout));
            }
            _ => {}
        }
        *self.layout_mut() = layout;
        Ok(())
    }

    /// As Torch7's `resize`: the same sizes change nothing, and others make it contiguous from its offset.
    #[inline]
    pub fn resize(&mut self, ctx: &Context, sizes: &[usize]) -> Result<()> {
        if same(self.sizes(), sizes) {
            return Ok(());
        }
        self.set_layout(ctx, Layout::contiguous(self.layout().offset(), sizes)?)
    }

    /// Resizes a result. A strided one that has the right count is never spread over its neighbours.
    #[inline]
    pub fn resize_result(&mut self, ctx: &Context, sizes: &[usize]) -> Result<()> {
        self.resize_paired(ctx, sizes)?;
        ensure!(
            self.is_empty() || same(self.sizes(), sizes),
            "a result of size {} with strides {:?} cannot take the size {} without overwriting its neighbours",
            Shape(self.sizes()),
            self.strides(),
            Shape(sizes)
        );
        Ok(())
    }

    /// As `resize_result`, for ops that pair elements in row-major order: to them, any shape of the right count will do.
    #[inline]
    pub fn resize_paired(&mut self, ctx: &Context, sizes: &[usize]) -> Result<()> {
        if self.is_contiguous() || same(self.sizes(), sizes) {
            return self.resize(ctx, sizes);
        }
        let layout = self.layout().resized_result(sizes, self.storage().map_or(0, Storage::len))?;
        layout.map_or(Ok(()), |layout| self.set_layout(ctx, layout))
    }
}
