//! Local response normalisation across channels.

use crate::backend::{View, ViewMut};
use crate::error::Result;

/// Divides each element by `(floor + gain * the sum of the squares in its window) ^ power`.
#[derive(Clone, Copy)]
pub struct Window {
    /// The channels below and above its own that the window takes in. Each is less than the number of channels.
    pub before: usize,
    pub after: usize,
    pub floor: f64,
    pub gain: f64,
    pub power: f64,
}

pub trait ResponseNorm {
    /// Normalises `x`. Given the `gradient` at that result, it computes the one at `x` in its place.
    ///
    /// # Safety
    /// The views must be contiguous, and have one floating type and the same sizes: samples, channels and positions.
    /// `result` must be apart.
    unsafe fn response_norm(&self, window: Window, result: ViewMut, x: View, gradient: Option<View>) -> Result<()>;
}
