//! Storages: runs of elements that tensors share.

mod bytes;
mod from_file;
mod mapping;

pub use mapping::Sharing;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::backend::cuda::pinned::PinnedBlock;
use crate::backend::memory::Block;
use crate::class::{Class, Device};
use crate::context::{Context, Ledger};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, bail, ensure};
use crate::layout::MAX_ELEMENTS;

/// A handle; clones are the same storage.
#[derive(Clone)]
pub struct Storage(Rc<Shared>);

struct Shared {
    class: Class,
    len: Cell<usize>,
    /// On a root: whether code that we cannot see has its address.
    is_exposed: Cell<bool>,
    source: Source,
}

enum Source {
    Memory(RefCell<Memory>),
    /// Part of another storage, which it follows when that one is resized.
    Window {
        root: Storage,
        byte_offset: usize,
    },
}

struct Memory {
    block: Block,
    /// The block's, at hand.
    address: usize,
    bytes: usize,
    /// A Cuda storage has none until it is first allocated.
    device: Option<Device>,
    /// Only memory that we allocated has an account, and only that can be resized.
    account: Option<Rc<Ledger>>,
}

impl Memory {
    #[inline]
    fn allocate(ctx: &Context, device: Device, dtype: DType, len: usize) -> Result<Memory> {
        let bytes = byte_count(dtype, len)?;
        let block = if bytes == 0 { Block::NONE } else { ctx.without_flush(device)?.allocate(bytes)? };
        Ok(Memory::accounted(ctx, block, bytes, (bytes > 0 || device == Device::Host).then_some(device)))
    }

    /// Host memory that cards reach directly. Without a card it is like any other.
    fn pinned(ctx: &Context, dtype: DType, len: usize) -> Result<Memory> {
        let Some(card) = ctx.devices.card(ctx.devices.current())? else {
            return Memory::allocate(ctx, Device::Host, dtype, len);
        };
        let bytes = byte_count(dtype, len)?;
        Ok(Memory::accounted(ctx, Block::Pinned(Box::new(PinnedBlock::new(card, bytes)?)), bytes, Some(Device::Host)))
    }

    #[inline]
    fn accounted(ctx: &Context, block: Block, bytes: usize, device: Option<Device>) -> Memory {
        if let Some(device) = device {
            ctx.ledger.add(device, matches!(block, Block::Device(_)), bytes);
        }
        Memory { address: block.address().get(), block, bytes, device, account: Some(ctx.ledger.clone()) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let (Some(ledger), Some(device)) = (&self.account, self.device) {
            ledger.remove(device, matches!(self.block, Block::Device(_)), self.bytes);
        }
    }
}

#[inline]
fn byte_count(dtype: DType, len: usize) -> Result<usize> {
    ensure!(len < MAX_ELEMENTS, "size {len} overflows");
    Ok(len * dtype.size())
}

impl Storage {
    #[inline]
    fn from_source(class: Class, len: usize, source: Source) -> Storage {
        Storage(Rc::new(Shared { class, len: Cell::new(len), is_exposed: Cell::new(false), source }))
    }

    /// Uninitialised, on the class's current device.
    #[inline]
    pub fn new(ctx: &Context, class: Class, len: usize) -> Result<Storage> {
        Storage::on(ctx, ctx.device_for(class), class.dtype, len)
    }

    #[inline]
    pub fn on(ctx: &Context, device: Device, dtype: DType, len: usize) -> Result<Storage> {
        let memory = Memory::allocate(ctx, device, dtype, len)?;
        let storage = Storage::from_source(device.class(dtype), len, Source::Memory(RefCell::new(memory)));
        if device != Device::Host && len > 0 {
            ctx.fusion.allocated(&storage);
        }
        Ok(storage)
    }

    /// Uninitialised, in page-locked host memory. It stays there when it is resized.
    pub fn pinned(ctx: &Context, dtype: DType, len: usize) -> Result<Storage> {
        Ok(Storage::from_source(
            Class::host(dtype),
            len,
            Source::Memory(RefCell::new(Memory::pinned(ctx, dtype, len)?)),
        ))
    }

    /// A storage of fixed size over memory from elsewhere.
    ///
    /// # Safety
    /// The block must hold `len` elements on that device, for as long as the storage lives.
    pub unsafe fn over(block: Block, device: Device, dtype: DType, len: usize) -> Result<Storage> {
        ensure!(len < MAX_ELEMENTS, "size {len} overflows");
        let (address, size) = (block.address().get(), dtype.size());
        ensure!(len == 0 || address != 0, "the pointer is null");
        let alignment = if device == Device::Host { dtype.part().size() } else { size };
        ensure!(address.is_multiple_of(alignment), "address {address:#x} is not aligned to {alignment} bytes");
        let memory = Memory { block, address, bytes: len * size, device: Some(device), account: None };
        let storage = Storage::from_source(device.class(dtype), len, Source::Memory(RefCell::new(memory)));
        storage.expose();
        Ok(storage)
    }

    /// `len` elements of this storage from `offset`, as a storage of fixed size.
    pub fn window(&self, offset: usize, len: usize) -> Result<Storage> {
        ensure!(offset < self.len(), "offset out of bounds: {} in a storage of {}", offset + 1, self.len());
        ensure!(
            len > 0 && len <= self.len() - offset,
            "size out of bounds: {len} from {} of {}",
            offset + 1,
            self.len()
        );
        Ok(self.window_of(self.dtype(), offset * self.dtype().size(), len))
    }

    /// The same bytes as elements of a type that is no wider.
    pub fn reinterpreted(&self, dtype: DType) -> Storage {
        self.window_of(dtype, 0, self.len() * (self.dtype().size() / dtype.size()))
    }

    fn window_of(&self, dtype: DType, byte_offset: usize, len: usize) -> Storage {
        let (root, start) = self.root();
        let source = Source::Window { root: root.clone(), byte_offset: start + byte_offset };
        Storage::from_source(self.class().with(dtype), len, source)
    }

    /// The storage that owns the memory, and where this one starts in it.
    #[inline]
    fn root(&self) -> (&Storage, usize) {
        match &self.0.source {
            Source::Memory(_) => (self, 0),
            Source::Window { root, byte_offset } => (root, *byte_offset),
        }
    }

    #[inline]
    fn memory(&self) -> std::cell::Ref<'_, Memory> {
        match &self.root().0.0.source {
            Source::Memory(memory) => memory.borrow(),
            Source::Window { .. } => unreachable!("a window's root is never a window"),
        }
    }

    /// The allocation that it lies in.
    #[inline]
    pub fn block(&self) -> std::cell::Ref<'_, Block> {
        std::cell::Ref::map(self.memory(), |memory| &memory.block)
    }

    #[inline]
    pub fn class(&self) -> Class {
        self.0.class
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.0.class.dtype
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len.get()
    }

    #[inline]
    pub fn device(&self) -> Option<Device> {
        self.memory().device
    }

    /// Its device, or the one that it would be allocated on.
    #[inline]
    pub fn device_or_current(&self, ctx: &Context) -> Device {
        self.device().unwrap_or_else(|| ctx.device_for(self.class()))
    }

    /// The same for every handle of one storage.
    pub fn identity(&self) -> usize {
        Rc::as_ptr(&self.0) as usize
    }

    /// Whether both lie in one allocation.
    #[inline]
    pub fn shares_root_with(&self, other: &Storage) -> bool {
        Rc::ptr_eq(&self.root().0.0, &other.root().0.0)
    }

    #[inline]
    pub fn may_alias(&self, other: &Storage) -> bool {
        self.shares_root_with(other) || self.is_exposed() || other.is_exposed()
    }

    /// Records that its address has been handed out, so that work on it is never deferred.
    pub fn expose(&self) {
        self.root().0.0.is_exposed.set(true);
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.root().0.0.is_exposed.get()
    }

    /// Frees the memory of a temporary that was never written. Using it afterwards is an error.
    pub fn discard(&self) {
        if let Source::Memory(cell) = &self.0.source {
            cell.replace(Memory { block: Block::NONE, address: 0, bytes: 0, device: self.device(), account: None });
        }
    }

    /// The address of `count` elements from `offset`, if they are still there. To touch them, ask an `Executor`.
    #[inline(always)]
    pub fn locate(&self, offset: usize, count: usize) -> Result<usize> {
        let (memory, start, size) = (self.memory(), self.root().1, self.dtype().size());
        let end = offset.saturating_add(count);
        if end > self.len() || start + end * size > memory.bytes {
            return Err(self.out_of_bounds(end));
        }
        Ok(memory.address + start + offset * size)
    }

    #[cold]
    fn out_of_bounds(&self, end: usize) -> Error {
        let ((root, start), bytes) = (self.root(), self.memory().bytes);
        if bytes == 0 && root.len() > 0 {
            return Error::invalid("the tensor was a temporary of a fused function, which must return it to keep it");
        }
        let left = self.len().min(bytes.saturating_sub(start) / self.dtype().size());
        Error::invalid(format_args!("out of bounds: element {end} of a storage that holds {left}; has it shrunk?"))
    }

    /// Keeps the elements that fit. Tensors and windows follow.
    pub fn resize(&self, ctx: &Context, len: usize) -> Result<()> {
        if len == self.len() {
            return Ok(());
        }
        let cell = match &self.0.source {
            Source::Memory(cell) if cell.borrow().account.is_some() => cell,
            _ => bail!("Trying to resize storage that is not resizable, from {} to {len} elements", self.len()),
        };
        let device = self.device_or_current(ctx);
        if device != Device::Host && self.len() > 0 {
            ctx.flush()?;
        }
        let memory = match *self.block() {
            Block::Pinned(_) => Memory::pinned(ctx, self.dtype(), len)?,
            _ => Memory::allocate(ctx, device, self.dtype(), len)?,
        };
        let kept = len.min(self.len());
        if kept > 0 {
            let on = ctx.on_device(device)?;
            // SAFETY: both hold that many elements.
            unsafe {
                on.copy_bytes(
                    memory.block.address(),
                    on.address(self, 0, kept)?.read_only(),
                    kept * self.dtype().size(),
                )
            }?;
        }
        cell.replace(memory);
        self.0.len.set(len);
        ctx.moves.update(|moves| moves.wrapping_add(1));
        Ok(())
    }

    #[inline]
    pub fn get(&self, ctx: &Context, index: usize) -> Result<Scalar> {
        let (on, dtype) = (ctx.on_device(self.device_or_current(ctx))?, self.dtype());
        let address = on.address(self, index, 1)?;
        let mut bytes = [0; 16];
        let element = match on.stream() {
            // SAFETY: the door has checked that the element is there, and it is in host memory.
            None => unsafe { std::slice::from_raw_parts(address.pointer::<u8>(), dtype.size()) },
            // SAFETY: as above.
            Some(_) => unsafe { on.download(&mut bytes[..dtype.size()], address.read_only()) }.map(|()| &bytes)?,
        };
        Ok(Scalar::from_bytes(dtype, element))
    }

    pub fn set(&self, ctx: &Context, index: usize, value: Scalar) -> Result<()> {
        self.write_bytes(ctx, index, &value.to_bytes(self.dtype())[..self.dtype().size()])
    }
}
