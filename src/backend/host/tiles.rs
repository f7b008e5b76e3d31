//! Floating elements pass through small tiles of the type that they compute in, so each op compiles two loops.

use std::mem::MaybeUninit;

use num_traits::Float;

use super::simd::vectorised;
use super::strided::{Patch, convert, copy_patch};
use super::totals::Accumulated;
use crate::backend::address::Access;
use crate::backend::math::Elementary;
use crate::backend::{View, ViewMut};
use crate::dtype::{DType, Element, with_dtype};

/// In elements.
pub const TILE: usize = 2048;

pub type Buffer = MaybeUninit<[f64; TILE]>;

pub trait Real: Accumulated<Total = f64> + Elementary + Float {}
impl Real for f32 {}
impl Real for f64 {}

/// At most `TILE` live elements in host memory.
#[derive(Clone, Copy)]
pub struct Tile {
    pub dtype: DType,
    pub patch: Patch,
    pub shape: [usize; 2],
}

impl Tile {
    pub fn read<'b, T: Real>(&self, buffer: &'b mut Buffer) -> &'b mut [T] {
        let (count, tile, mut spare) = (self.shape[0] * self.shape[1], buffer.as_mut_ptr() as usize, Buffer::uninit());
        let landing = if self.dtype == T::DTYPE { tile } else { spare.as_mut_ptr() as usize };
        // SAFETY: the elements are live, and each buffer has room for a tile of any real type.
        unsafe {
            copy_patch(Patch::packed(landing, self.shape[1]), self.patch, self.shape, self.dtype.size());
            if landing != tile {
                convert((tile, T::DTYPE), (landing, self.dtype), count);
            }
            std::slice::from_raw_parts_mut(tile as *mut T, count)
        }
    }

    fn is_run_of<T: Real>(&self) -> bool {
        self.dtype == T::DTYPE && self.patch.is_packed(self.shape)
    }

    /// As `read`, but where the elements lie if they are a run of that type. Nothing may write them meanwhile.
    pub fn show<'b, T: Real>(&self, buffer: &'b mut Buffer) -> &'b [T] {
        match self.is_run_of::<T>() {
            // SAFETY: the elements are live, and contiguous.
            true => unsafe {
                std::slice::from_raw_parts(self.patch.address as *const T, self.shape[0] * self.shape[1])
            },
            false => self.read(buffer),
        }
    }

    /// Sets each element to a function of its partners, which are apart from it.
    pub fn set_from<T: Real>(&self, x: &[T], y: &[T], function: impl Fn(T, T) -> T) {
        let (count, mut buffer) = (self.shape[0] * self.shape[1], Buffer::uninit());
        let (x, y, is_direct) = (&x[..count], &y[..count], self.is_run_of::<T>());
        let values = if is_direct { self.patch.address as *mut T } else { buffer.as_mut_ptr().cast() };
        // SAFETY: there is room for the values in either place, and no other thread works on these elements.
        unsafe {
            vectorised(
                #[inline(always)]
                move || x.iter().zip(y).enumerate().for_each(|(n, (&x, &y))| *values.add(n) = function(x, y)),
            );
            if !is_direct {
                self.write(std::slice::from_raw_parts(values, count));
            }
        }
    }

    pub fn write<T: Real>(&self, values: &[T]) {
        assert_eq!(values.len(), self.shape[0] * self.shape[1]);
        let (mut source, mut spare) = (values.as_ptr() as usize, Buffer::uninit());
        // SAFETY: as in `read`, and no other thread works on these elements.
        unsafe {
            if self.dtype != T::DTYPE {
                convert((spare.as_mut_ptr() as usize, self.dtype), (source, T::DTYPE), values.len());
                source = spare.as_ptr() as usize;
            }
            copy_patch(self.patch, Patch::packed(source, self.shape[1]), self.shape, self.dtype.size());
        }
    }
}

/// Live elements in host memory.
#[derive(Clone, Copy)]
pub struct Line {
    pub dtype: DType,
    pub address: usize,
    pub step: usize,
    pub length: usize,
}

impl Line {
    /// # Safety
    /// The elements, from `offset` after the view's first, must be the view's.
    pub unsafe fn within<A: Access>(view: &View<A>, offset: usize, step: usize, length: usize) -> Line {
        Line { dtype: view.dtype, address: view.address.get() + offset * view.dtype.size(), step, length }
    }

    fn tile(&self, first: usize) -> Tile {
        let patch = Patch { address: self.address + first * self.step * self.dtype.size(), down: 0, across: self.step };
        Tile { dtype: self.dtype, patch, shape: [1, TILE.min(self.length - first)] }
    }

    /// Calls `work` with the position and a copy of each tile.
    #[inline(always)]
    pub fn each_tile<T: Real>(&self, mut work: impl FnMut(usize, &mut [T])) {
        let mut buffer = Buffer::uninit();
        for first in (0..self.length).step_by(TILE) {
            let tile = self.read(first, &mut buffer);
            vectorised(
                #[inline(always)]
                || work(first, tile),
            );
        }
    }

    pub fn read<'b, T: Real>(&self, first: usize, buffer: &'b mut Buffer) -> &'b mut [T] {
        self.tile(first).read(buffer)
    }

    pub fn write<T: Real>(&self, first: usize, tile: &[T]) {
        self.tile(first).write(tile);
    }
}

/// An element of a real view, converted.
///
/// # Safety
/// The view must be contiguous, and have more than `position` elements.
#[inline]
pub unsafe fn element<To: Element>(view: &View, position: usize) -> To {
    // SAFETY: the caller's promise.
    with_dtype!(view.dtype, [Byte Char Short Int Long Half Float Double], T => unsafe {
        view.pointer::<T>().add(position).read().cast()
    })
}

/// Sets an element of a floating view to a function of its value.
///
/// # Safety
/// As `element`, and no other thread may work on it.
#[inline]
pub unsafe fn change_element(view: &ViewMut, position: usize, change: impl FnOnce(f64) -> f64) {
    // SAFETY: the caller's promise.
    unsafe {
        let value = change(element(&view.read_only(), position));
        with_dtype!(view.dtype, [Half Float Double], T => view.pointer::<T>().add(position).write(value.cast()));
    }
}
