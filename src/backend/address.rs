//! Places in a back end's memory.

use std::marker::PhantomData;

/// What may be done at an address: `Reads` or `Writes`.
pub trait Access: Copy + Send + Sync + 'static {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {}

impl Access for Reads {}
impl Access for Writes {}

/// A place that stays allocated for `'a`: it borrows the executor or the block that gave it.
///
/// Safe code cannot make one from a number, nor a writable one from one that is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address<'a, A = Reads> {
    number: usize,
    owner: PhantomData<(&'a (), A)>,
}

pub type AddressMut<'a> = Address<'a, Writes>;

impl<'a, A: Access> Address<'a, A> {
    pub const NULL: Self = Address { number: 0, owner: PhantomData };

    /// # Safety
    /// The memory there must stay allocated for `'a`, and allow the access.
    #[inline(always)]
    pub const unsafe fn new(number: usize) -> Self {
        Address { number, owner: PhantomData }
    }

    #[inline(always)]
    pub fn get(self) -> usize {
        self.number
    }

    #[inline(always)]
    pub(super) fn offset(self, bytes: usize) -> Self {
        Address { number: self.number + bytes, ..self }
    }

    /// `bytes` is a power of two.
    #[inline(always)]
    pub fn is_aligned_to(self, bytes: usize) -> bool {
        self.number & (bytes - 1) == 0
    }

    #[inline(always)]
    pub fn read_only(self) -> Address<'a> {
        Address { number: self.number, owner: PhantomData }
    }
}

impl Address<'_> {
    #[inline(always)]
    pub fn pointer<T>(self) -> *const T {
        self.number as *const T
    }
}

impl AddressMut<'_> {
    #[inline(always)]
    pub fn pointer<T>(self) -> *mut T {
        self.number as *mut T
    }
}
