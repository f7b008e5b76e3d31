//! Allocation, and moving bytes in and out of a back end.

use std::any::Any;

use super::cuda::DeviceBlock;
use super::cuda::pinned::PinnedBlock;
use super::host::HeapBlock;
use super::{Address, AddressMut};
use crate::error::Result;

/// Bytes that are given back when this is dropped.
pub enum Block {
    Heap(HeapBlock),
    Device(DeviceBlock),
    Pinned(Box<PinnedBlock>),
    /// Bytes that last as long as their owner, such as a file mapping.
    Owned {
        address: usize,
        _owner: Box<dyn Any>,
    },
    /// Bytes that are somebody else's, or none.
    Foreign {
        address: usize,
    },
}

impl Block {
    pub const NONE: Block = Block::Foreign { address: 0 };

    #[inline]
    pub fn address(&self) -> AddressMut<'_> {
        match self {
            Block::Heap(block) => block.address(),
            Block::Device(block) => block.address(),
            Block::Pinned(block) => block.address(),
            Block::Owned { address, .. } | Block::Foreign { address } => {
                // SAFETY: whoever made the block vouched for the address.
                unsafe { Address::new(*address) }
            }
        }
    }
}

/// Each address must start a range of that many bytes on this back end.
pub trait Memory {
    /// Uninitialised bytes, at least one, aligned for any element.
    fn allocate(&self, bytes: usize) -> Result<Block>;

    /// `source` may be reused as soon as this returns.
    unsafe fn upload(&self, target: AddressMut, source: &[u8]) -> Result<()>;

    /// Waits for earlier work, and raises what that work left to raise.
    unsafe fn download(&self, target: &mut [u8], source: Address) -> Result<()>;

    /// The two ranges must be apart.
    unsafe fn copy_bytes(&self, target: AddressMut, source: Address, bytes: usize) -> Result<()>;
}
