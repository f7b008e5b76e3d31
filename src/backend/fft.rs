//! The Fourier primitive.

use std::num::NonZero;

use super::{View, ViewMut};
use crate::error::Result;

/// A back end keeps this many of the plans that it used last.
pub const KEPT_PLANS: NonZero<usize> = NonZero::new(32).unwrap();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Inverse,
}

pub trait Fourier {
    /// The most dimensions that one call of `fft` can cover.
    fn fft_rank(&self) -> usize;

    /// Whether `fft` also takes two complex views that would be contiguous with their last `rank` dimensions first.
    fn fft_interleaves(&self) -> bool {
        false
    }

    /// Transforms the last `rank` dimensions, without scaling. Both views are contiguous, of one precision, aligned
    /// for complex numbers, and either apart or the same.
    ///
    /// If one is real, with `n` in its last dimension, the other has `n / 2 + 1` there. A real `source` goes forward;
    /// a real `target` comes from an inverse transform of rank 1, which may overwrite `source`.
    unsafe fn fft(&self, target: &ViewMut, source: &View, rank: usize, direction: Direction) -> Result<()>;
}
