//! One Lua state's hold on a block of memory.

use std::rc::Rc;
use std::sync::Arc;

use super::Ledger;
use crate::backend::cuda::Users;
use crate::backend::memory::Block;
use crate::class::Device;
use crate::dtype::DType;

/// Counting atomically would slow every small tensor, so a block is wrapped for that only when it is shared.
enum Hold {
    Sole(Block),
    Shared(Arc<Block>),
}

/// How much of a block a storage covers, and where.
#[derive(Clone, Copy)]
pub struct Span {
    pub bytes: usize,
    /// How far `bytes` may grow in place.
    pub capacity: usize,
    /// A Cuda storage has none until it is first allocated.
    pub device: Option<Device>,
}

pub struct Allocation {
    hold: Hold,
    /// The block's, at hand.
    pub(super) address: usize,
    pub(super) span: Span,
    /// Only memory that we allocated has an account, and only that can be resized.
    pub(super) account: Option<Rc<Ledger>>,
    /// For a block of a card's pool.
    users: Option<Users>,
}

impl Allocation {
    /// # Safety
    /// The block must have `capacity` bytes on that device, and `bytes` be no more.
    #[inline]
    pub unsafe fn new(block: Block, bytes: usize, capacity: usize, device: Option<Device>) -> Allocation {
        let span = Span { bytes, capacity, device };
        Allocation { address: block.address().get(), hold: Hold::Sole(block), span, account: None, users: None }
    }

    pub fn empty(device: Option<Device>) -> Allocation {
        // SAFETY: it has no bytes.
        unsafe { Allocation::new(Block::NONE, 0, 0, device) }
    }

    /// Another state's, as `share` gave it.
    pub(super) fn of_shared(block: Arc<Block>, span: Span) -> Allocation {
        Allocation { address: block.address().get(), hold: Hold::Shared(block), span, account: None, users: None }
    }

    /// Enters it in a ledger, for as long as it lives.
    #[inline]
    pub fn counted(mut self, ledger: &Rc<Ledger>, users: Option<Users>) -> Allocation {
        (self.account, self.users) = (Some(ledger.clone()), users.filter(|_| self.is_on_card()));
        self.book(Ledger::add);
        self
    }

    #[inline]
    fn book(&self, entry: fn(&Ledger, Device, bool, usize)) {
        if let (Some(ledger), Some(device)) = (&self.account, self.span.device) {
            entry(ledger, device, self.is_on_card(), self.span.bytes);
        }
    }

    #[inline]
    fn is_on_card(&self) -> bool {
        matches!(self.block(), Block::Device(_))
    }

    #[inline]
    pub fn block(&self) -> &Block {
        match &self.hold {
            Hold::Sole(block) => block,
            Hold::Shared(block) => block,
        }
    }

    #[inline]
    pub fn users(&self) -> Option<&Users> {
        self.users.as_ref()
    }

    #[inline]
    pub(super) fn len(&self, dtype: DType) -> usize {
        self.span.bytes >> dtype.size().trailing_zeros()
    }

    pub fn capacity(&self) -> usize {
        self.span.capacity
    }

    pub(super) fn set_bytes(&mut self, bytes: usize) {
        assert!(bytes <= self.span.capacity);
        self.book(Ledger::remove);
        self.span.bytes = bytes;
        self.book(Ledger::add);
    }

    /// The block, as one that other states can hold too.
    pub(super) fn share(&mut self) -> Arc<Block> {
        let block = match std::mem::replace(&mut self.hold, Hold::Sole(Block::NONE)) {
            Hold::Sole(block) => Arc::new(block),
            Hold::Shared(block) => block,
        };
        self.hold = Hold::Shared(block.clone());
        block
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        self.book(Ledger::remove);
        if let (Some(users), Block::Device(block)) = (self.users.take(), self.block()) {
            users.leave(block);
        }
    }
}
