//! The primitive behind flipping, rolling and padding: a copy of a window on a tensor that goes on past its borders.

use smallvec::SmallVec;

use super::{View, ViewMut};
use crate::dtype::Scalar;
use crate::error::Result;

/// What follows the elements 1 2 3. The names are NumPy's.
#[derive(Clone, Copy, PartialEq)]
pub enum Border {
    Constant(Scalar),
    /// 3 3 3
    Edge,
    /// 2 1 2
    Reflect,
    /// 3 2 1
    Symmetric,
    /// 1 2 3
    Wrap,
}

impl Border {
    /// After how many positions a side of `length` repeats, if it does.
    pub fn period(self, length: usize) -> Option<usize> {
        match self {
            Border::Constant(_) | Border::Edge => None,
            Border::Reflect => Some((2 * length - 2).max(1)),
            Border::Symmetric => Some(2 * length),
            Border::Wrap => Some(length),
        }
    }

    /// Within a period, a position past `length` reads this less itself.
    pub fn mirror(self, length: usize) -> usize {
        2 * length - 1 - usize::from(self == Border::Reflect)
    }
}

#[derive(Clone, Copy)]
pub struct Remap<'a> {
    /// Contiguous, apart from the source, of its type and rank, and no smaller in any dimension.
    pub result: ViewMut<'a>,
    pub source: View<'a>,
    /// In each dimension, the position in the result of the source's first element.
    pub origins: &'a [usize],
    pub border: Border,
}

/// One dimension of a `Remap`.
#[derive(Clone, Copy)]
pub struct Side {
    /// Of the result.
    pub size: usize,
    /// Of the source.
    pub length: usize,
    pub stride: usize,
    pub origin: usize,
}

impl Side {
    pub fn is_plain_copy(&self) -> bool {
        self.size == self.length && self.origin == 0
    }

    /// Where in its period the result starts.
    pub fn phase(&self, period: usize) -> usize {
        (period - self.origin % period) % period
    }
}

impl Remap<'_> {
    /// At least one, outermost first. Neighbours that are plain copies are merged where their strides allow.
    pub fn sides(&self) -> SmallVec<[Side; 4]> {
        let (sizes, View { sizes: lengths, strides, .. }) = (self.result.sizes, self.source);
        let mut sides = SmallVec::<[Side; 4]>::new();
        for dim in (0..sizes.len()).filter(|&dim| sizes[dim] > 1) {
            let side = Side { size: sizes[dim], length: lengths[dim], stride: strides[dim], origin: self.origins[dim] };
            match sides.last_mut() {
                Some(outer)
                    if outer.is_plain_copy() && side.is_plain_copy() && outer.stride == side.stride * side.size =>
                {
                    *outer = Side { size: outer.size * side.size, length: outer.size * side.size, ..side }
                }
                _ => sides.push(side),
            }
        }
        if sides.is_empty() {
            sides.push(Side { size: 1, length: 1, stride: 1, origin: 0 });
        }
        sides
    }
}

pub trait Remapping {
    unsafe fn remap(&self, remap: &Remap) -> Result<()>;
}
