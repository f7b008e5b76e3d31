//! What a primitive sees of a tensor.

use super::address::{Access, Address, Reads, Writes};
use crate::dtype::{DType, Element};
use crate::layout::{Footprint, Walk};

/// One or more elements in the memory of one back end.
///
/// Views come from an `Executor`, which checks their bounds and which they cannot outlive, or lie over a block.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, A = Reads> {
    pub dtype: DType,
    /// Of the first element.
    pub address: Address<'a, A>,
    pub sizes: &'a [usize],
    /// In elements.
    pub strides: &'a [usize],
}

/// It may be copied, as threads write their own parts of it, and may be the very elements that an op reads.
pub type ViewMut<'a> = View<'a, Writes>;

impl<'a, A: Access> View<'a, A> {
    #[inline]
    pub fn count(&self) -> usize {
        self.sizes.iter().product()
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    pub fn is_contiguous(&self) -> bool {
        let mut moving = self.sizes.iter().zip(self.strides).rev().filter(|(size, _)| **size != 1);
        moving.try_fold(1, |count, (size, stride)| (*stride == count).then_some(count * size)).is_some()
    }

    #[inline]
    pub fn footprint(&self) -> Footprint<'a> {
        let View { dtype, address, sizes, strides } = *self;
        Footprint { address: address.get(), element_size: dtype.size(), sizes, strides }
    }

    #[inline]
    pub fn read_only(&self) -> View<'a> {
        View { dtype: self.dtype, address: self.address.read_only(), sizes: self.sizes, strides: self.strides }
    }
}

impl View<'_> {
    /// The first element, for host loops.
    #[inline]
    pub fn pointer<T: Element>(&self) -> *const T {
        debug_assert_eq!(T::DTYPE, self.dtype);
        self.address.pointer()
    }

    /// A walk through views of one shape, with every dimension kept.
    pub fn walk(views: &[View]) -> Walk {
        Walk::new(views[0].sizes, views.iter().map(|view| view.strides))
    }
}

impl ViewMut<'_> {
    /// The first element, for host loops.
    #[inline]
    pub fn pointer<T: Element>(&self) -> *mut T {
        debug_assert_eq!(T::DTYPE, self.dtype);
        self.address.pointer()
    }
}
