//! The gradient of the softmax that `reduce::Normalise` computes.

use crate::backend::{View, ViewMut};
use crate::error::Result;

pub trait SoftmaxGradient {
    /// From the `output` of a softmax along the second dimension, or of its logarithm, and the `gradient` there.
    ///
    /// # Safety
    /// The views must be contiguous, and have one floating type and the same three sizes. `result` must be apart.
    unsafe fn softmax_gradient(&self, result: ViewMut, output: View, gradient: View, is_log: bool) -> Result<()>;
}
