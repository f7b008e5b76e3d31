//! The primitive that joins tensors along a dimension.

use super::pointwise::{Operands, Pointwise, table};
use super::{View, ViewMut};
use crate::error::Result;

pub struct Join<'a> {
    /// Overlaps neither itself nor a piece.
    pub result: ViewMut<'a>,
    pub dim: usize,
    /// Of the result's type and, except along `dim`, its sizes. Trailing sizes of 1 may be missing.
    pub pieces: &'a [View<'a>],
    /// Whether all of them are contiguous.
    pub is_packed: bool,
}

impl Join<'_> {
    /// A piece's size along `dim`.
    #[inline]
    pub fn length_of(&self, piece: &View) -> usize {
        piece.sizes.get(self.dim).copied().unwrap_or(1)
    }

    /// If it is packed: the number of rows, and the elements that each step along `dim` adds to a row.
    pub fn as_rows(&self) -> Option<(usize, usize)> {
        let (before, after) = (&self.result.sizes[..self.dim], &self.result.sizes[self.dim + 1..]);
        self.is_packed.then(|| (before.iter().product(), after.iter().product()))
    }

    /// One pointwise copy per piece, which suits any strides.
    ///
    /// # Safety
    /// As `Cat::cat` of that back end.
    pub unsafe fn copy_each(&self, backend: &dyn Pointwise) -> Result<()> {
        let View { dtype, mut address, strides, .. } = self.result;
        for piece in self.pieces {
            let place = View { dtype, address, sizes: piece.sizes, strides: &strides[..piece.rank()] };
            // SAFETY: the piece's place lies within the result.
            unsafe { backend.pointwise(&Operands::new(&table::COPY, dtype, place, &[*piece], &[]).program(&[])) }?;
            address = address.offset(self.length_of(piece) * strides[self.dim] * dtype.size());
        }
        Ok(())
    }
}

pub trait Cat {
    unsafe fn cat(&self, join: &Join) -> Result<()>;
}
