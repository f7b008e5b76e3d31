//! The primitives behind masks: marking the chosen positions, and then visiting them in order.

use super::memory::{Block, Memory};
use super::{AddressMut, View, ViewMut};
use crate::error::Result;

/// The positions that share an entry of `Marks::starts`.
pub const TILE: usize = 8192;

/// Which positions a mask chose, in a back end's memory.
pub struct Marks {
    pub positions: usize,
    pub chosen: usize,
    block: Block,
}

impl Marks {
    /// Room for the marks of this many positions.
    pub fn new(memory: &dyn Memory, positions: usize) -> Result<Marks> {
        let block = memory.allocate(positions.div_ceil(TILE) * size_of::<u64>() + positions.div_ceil(64) * 8)?;
        Ok(Marks { positions, chosen: 0, block })
    }

    pub fn tiles(&self) -> usize {
        self.positions.div_ceil(TILE)
    }

    /// The address of a u64 per tile: how many positions were chosen before it.
    pub fn starts(&self) -> AddressMut<'_> {
        self.block.address()
    }

    /// The address of a bit per position, lowest first.
    pub fn bits(&self) -> AddressMut<'_> {
        self.starts().offset(self.tiles() * size_of::<u64>())
    }
}

/// What to do at the k-th chosen position. The views are contiguous and apart.
#[derive(Clone, Copy)]
pub enum Visit<'a> {
    /// Copies the element of `whole` to element k of `packed`.
    Extract { whole: View<'a>, packed: ViewMut<'a> },
    /// The reverse.
    Deposit { whole: ViewMut<'a>, packed: View<'a> },
    /// Sets row k of a matrix of Longs to the position's subscripts within `sizes`, counting from 1.
    Subscripts { sizes: &'a [usize], rows: ViewMut<'a> },
}

pub trait Mask {
    /// Marks the contiguous bytes that are not 0, and waits for their count.
    unsafe fn mark(&self, mask: View) -> Result<Marks>;

    unsafe fn visit_marked(&self, marks: &Marks, visit: Visit) -> Result<()>;
}
