//! What a primitive sees of a tensor.

use crate::dtype::{DType, Element};
use crate::layout::{Footprint, Walk};

/// One or more elements in the memory of the back end that is given the view.
///
/// Views come from `Executor::read` and `write`, which check their bounds, or lie over a back end's own scratch.
/// They last until their storage is resized, so an op allocates before it takes any.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pub dtype: DType,
    /// Of the first element.
    pub address: usize,
    pub sizes: &'a [usize],
    /// In elements.
    pub strides: &'a [usize],
}

impl<'a> View<'a> {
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

    /// The first element, for host loops.
    #[inline]
    pub fn pointer<T: Element>(&self) -> *mut T {
        debug_assert_eq!(T::DTYPE, self.dtype);
        self.address as *mut T
    }

    #[inline]
    pub fn footprint(&self) -> Footprint<'a> {
        Footprint { address: self.address, element_size: self.dtype.size(), sizes: self.sizes, strides: self.strides }
    }

    /// A walk through views of one shape, with every dimension kept.
    pub fn walk(views: &[View]) -> Walk {
        Walk::new(views[0].sizes, views.iter().map(|view| view.strides))
    }
}
