//! Allocation, and moving bytes in and out of a back end.

use std::any::Any;

use super::cuda::pinned::PinnedBlock;
use super::cuda::{DeviceBlock, Route};
use super::host::HeapBlock;
use super::{Address, AddressMut, Backend};
use crate::error::Result;

/// Bytes that are given back when this is dropped, on whichever thread.
pub enum Block {
    Heap(HeapBlock),
    Device(DeviceBlock),
    Pinned(Box<PinnedBlock>),
    /// Bytes that last as long as their owner, such as a file mapping.
    Owned {
        address: AddressMut<'static>,
        _owner: Box<dyn Any + Send + Sync>,
    },
    /// Bytes that are somebody else's, or none.
    Foreign(AddressMut<'static>),
}

impl Block {
    pub const NONE: Block = Block::Foreign(Address::NULL);

    #[inline]
    pub fn address(&self) -> AddressMut<'_> {
        match self {
            Block::Heap(block) => block.address(),
            Block::Device(block) => block.address(),
            Block::Pinned(block) => block.address(),
            Block::Owned { address, .. } | Block::Foreign(address) => *address,
        }
    }
}

/// Fills the next chunk. Chunks hold whole elements.
pub type Produce<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<()>;

/// Fills the chunk that starts at this byte.
pub type ProduceAt<'a> = &'a (dyn Fn(usize, &mut [u8]) -> Result<()> + Sync);

pub type Consume<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Each address must start a live range of that many bytes on this back end.
pub trait Memory {
    /// Uninitialised bytes, at least one, aligned for any element.
    fn allocate(&self, bytes: usize) -> Result<Block>;

    /// As `allocate`, for a block that is dropped within the call.
    fn allocate_briefly(&self, bytes: usize) -> Result<Block> {
        self.allocate(bytes)
    }

    /// `source` may be reused as soon as this returns.
    unsafe fn upload(&self, target: AddressMut, source: &[u8]) -> Result<()>;

    /// Waits for earlier work, and raises what that work left to raise.
    unsafe fn download(&self, target: &mut [u8], source: Address) -> Result<()>;

    /// The two ranges must be apart.
    unsafe fn copy_bytes(&self, target: AddressMut, source: Address, bytes: usize) -> Result<()>;

    /// This and the next two never have the whole range in a second copy.
    unsafe fn fill_in_order(&self, target: AddressMut, bytes: usize, produce: Produce) -> Result<()>;

    unsafe fn fill_in_parallel(&self, target: AddressMut, bytes: usize, produce: ProduceAt) -> Result<()>;

    unsafe fn show_in_order(&self, source: Address, bytes: usize, consume: Consume) -> Result<()>;
}

/// Copies from one back end to another. Given the host side's block, a card need not be done with it on return.
///
/// # Safety
/// Each address must start a live range of that many bytes on its back end.
pub unsafe fn transfer(
    (receiver, target): (&dyn Backend, AddressMut),
    (sender, source): (&dyn Backend, Address),
    bytes: usize,
    host_block: Option<&Block>,
) -> Result<()> {
    // SAFETY: the caller's promise, and a back end without a stream computes in host memory.
    unsafe {
        match (receiver.stream(), sender.stream(), host_block) {
            (Some(peer), Some(stream), _) => stream.send_to_peer(peer, target, source, bytes),
            (Some(stream), None, Some(Block::Pinned(block))) => {
                stream.copy_pinned(block, target, source, bytes, Route::FromHost)
            }
            (None, Some(stream), Some(Block::Pinned(block))) => {
                stream.copy_pinned(block, target, source, bytes, Route::ToHost)
            }
            (_, None, _) => receiver.upload(target, std::slice::from_raw_parts(source.pointer(), bytes)),
            (None, _, _) => sender.download(std::slice::from_raw_parts_mut(target.pointer(), bytes), source),
        }
    }
}
