//! Storages: runs of elements that tensors share.

use std::cell::{Cell, OnceCell, Ref, RefCell, RefMut};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::Allocation;
use super::arrangement::{Arrangement, Flags, Tags};
use super::sharing::Membership;
use crate::backend::memory::Block;
use crate::class::{Class, Device};
use crate::dtype::DType;
use crate::error::{Error, Result, ensure};
use crate::layout::MAX_ELEMENTS;

/// A handle; clones are the same storage.
#[derive(Clone)]
pub struct Storage(Rc<Inner>);

pub(super) struct WeakStorage(Weak<Inner>);

impl WeakStorage {
    pub fn upgrade(&self) -> Option<Storage> {
        self.0.upgrade().map(Storage)
    }
}

struct Inner {
    class: Class,
    len: Cell<usize>,
    /// Calls of `retain` that `release` has not undone.
    retained: Cell<u32>,
    /// On a root: whether code that we cannot see has its address.
    is_exposed: Cell<bool>,
    /// On a root: whether it has outgrown a block.
    has_grown: Cell<bool>,
    /// On a root that other Lua states may hold.
    membership: OnceCell<Box<Membership>>,
    /// On a root that has had a tag, flags or a twin.
    arrangement: OnceCell<Box<RefCell<Arrangement>>>,
    source: Source,
}

enum Source {
    Root(RefCell<Allocation>),
    /// Part of another storage, which it follows when that one is resized.
    Window {
        root: Storage,
        byte_offset: usize,
    },
}

impl Storage {
    #[inline]
    fn from_source(class: Class, len: usize, source: Source) -> Storage {
        let (retained, is_exposed, has_grown, membership, arrangement) = Default::default();
        let len = Cell::new(len);
        Storage(Rc::new(Inner { class, len, retained, is_exposed, has_grown, membership, arrangement, source }))
    }

    /// All of an allocation, which is on the class's side.
    #[inline]
    pub fn of(class: Class, allocation: Allocation) -> Storage {
        Storage::from_source(class, allocation.len(class.dtype), Source::Root(RefCell::new(allocation)))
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
        // SAFETY: the caller's promise.
        let storage =
            Storage::of(device.class(dtype), unsafe { Allocation::new(block, len * size, len * size, Some(device)) });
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

    pub(super) fn window_of(&self, dtype: DType, byte_offset: usize, len: usize) -> Storage {
        let (root, start) = self.root();
        let source = Source::Window { root: root.clone(), byte_offset: start + byte_offset };
        Storage::from_source(self.class().with(dtype), len, source)
    }

    /// The storage that owns the memory, and where this one starts in it.
    #[inline]
    pub fn root(&self) -> (&Storage, usize) {
        match &self.0.source {
            Source::Root(_) => (self, 0),
            Source::Window { root, byte_offset } => (root, *byte_offset),
        }
    }

    #[inline]
    fn cell(&self) -> &RefCell<Allocation> {
        match &self.root().0.0.source {
            Source::Root(allocation) => allocation,
            Source::Window { .. } => unreachable!("a window's root is never a window"),
        }
    }

    /// The one that it lies in.
    #[inline]
    pub fn allocation(&self) -> Ref<'_, Allocation> {
        self.cell().borrow()
    }

    pub(super) fn allocation_mut(&self) -> RefMut<'_, Allocation> {
        self.cell().borrow_mut()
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
        self.allocation().span.device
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

    /// Where `count` elements from `offset` are among those of the root. Those of another type may be anywhere.
    pub fn range_in_root(&self, offset: usize, count: usize) -> Range<usize> {
        let (root, byte_offset) = self.root();
        let start = byte_offset / self.dtype().size() + offset;
        if root.dtype() == self.dtype() { start..start + count } else { 0..root.len() }
    }

    #[inline]
    pub fn is_arranged(&self) -> bool {
        self.root().0.0.arrangement.get().is_some()
    }

    /// Whether it has tags or flags.
    #[inline]
    pub fn needs_restoring(&self) -> bool {
        let hides = |own: &Arrangement| !own.tags.is_empty() || own.flags.is_some();
        self.root().0.0.arrangement.get().is_some_and(|own| hides(&own.borrow()))
    }

    #[inline]
    pub fn flags(&self) -> Option<Flags> {
        self.root().0.0.arrangement.get().and_then(|own| own.borrow().flags)
    }

    pub fn tags(&self) -> Tags {
        self.root().0.0.arrangement.get().map(|own| Tags::from_slice(&own.borrow().tags)).unwrap_or_default()
    }

    /// Shows `change` the arrangement of the root.
    pub fn arrange<T>(&self, change: impl FnOnce(&mut Arrangement) -> T) -> T {
        change(&mut self.root().0.0.arrangement.get_or_init(Box::default).borrow_mut())
    }

    /// Its memory as it is now, which lasts while any thread holds this, whatever becomes of the storage.
    pub fn lend_block(&self) -> Arc<Block> {
        self.allocation_mut().share()
    }

    pub fn is_shared(&self) -> bool {
        self.membership().is_some()
    }

    /// Whether another Lua state has resized it, and this one has yet to take that up.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.membership().is_some_and(Membership::is_behind)
    }

    #[inline]
    pub(super) fn membership(&self) -> Option<&Membership> {
        self.root().0.0.membership.get().map(Box::as_ref)
    }

    pub(super) fn set_membership(&self, membership: Membership) {
        self.0.membership.get_or_init(|| Box::new(membership));
    }

    pub(super) fn downgrade(&self) -> WeakStorage {
        WeakStorage(Rc::downgrade(&self.0))
    }

    /// Keeps it alive with no handle, even once its Lua state has closed, until `release`.
    pub fn retain(&self) {
        if self.0.retained.replace(self.0.retained.get().saturating_add(1)) == 0 {
            std::mem::forget(self.clone());
        }
    }

    /// Undoes a `retain`, and tells whether there was one.
    pub fn release(&self) -> bool {
        let retained = self.0.retained.replace(self.0.retained.get().saturating_sub(1));
        if retained == 1 {
            // SAFETY: the first `retain` forgot a handle, and this one outlives the call.
            unsafe { Rc::decrement_strong_count(Rc::as_ptr(&self.0)) };
        }
        retained > 0
    }

    /// The address of `count` elements from `offset`, if they are still there. To touch them, ask an `Executor`.
    #[inline(always)]
    pub fn locate(&self, offset: usize, count: usize) -> Result<usize> {
        let (allocation, start, size) = (self.allocation(), self.root().1, self.dtype().size());
        let end = offset.saturating_add(count);
        if end > self.len() || start + end * size > allocation.span.bytes {
            return Err(self.out_of_bounds(end));
        }
        Ok(allocation.address + start + offset * size)
    }

    #[cold]
    fn out_of_bounds(&self, end: usize) -> Error {
        let ((root, start), bytes) = (self.root(), self.allocation().span.bytes);
        if bytes == 0 && root.len() > 0 {
            return Error::invalid("the tensor was a temporary of a fused function, which must return it to keep it");
        }
        let left = self.len().min(bytes.saturating_sub(start) / self.dtype().size());
        Error::invalid(format_args!("out of bounds: element {end} of a storage that holds {left}; has it shrunk?"))
    }

    pub fn is_resizable(&self) -> bool {
        matches!(&self.0.source, Source::Root(allocation) if allocation.borrow().account.is_some())
    }

    /// Notes that a root outgrows its block, and tells whether it has before.
    pub fn note_growth(&self) -> bool {
        self.0.has_grown.replace(true)
    }

    /// Resizes a root within its capacity.
    pub fn set_len(&self, len: usize) {
        self.allocation_mut().set_bytes(len * self.dtype().size());
        self.0.len.set(len);
    }

    /// Gives a root other memory. The old stays in the ledger for the rest of the call, as views may be using it.
    pub fn replace(&self, allocation: Allocation) {
        self.0.len.set(allocation.len(self.dtype()));
        let old = self.cell().replace(allocation);
        if let Some(ledger) = old.account.clone() {
            ledger.keep_replaced(old);
        }
    }

    /// Frees the memory of a temporary that was never written. Using it afterwards is an error.
    pub fn discard(&self) {
        let len = self.len();
        self.replace(Allocation::empty(self.device()));
        self.0.len.set(len);
    }
}
