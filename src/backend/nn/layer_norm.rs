//! The gradient of the layer normalisation that `reduce::Normalise` computes.

use crate::backend::{View, ViewMut};
use crate::error::Result;

/// Contiguous matrices of one floating type and shape, with a row for each sample. What is written is apart.
pub struct LayerSlopes<'a> {
    pub x: View<'a>,
    /// Of the output.
    pub gradient: View<'a>,
    /// A contiguous vector as long as a row.
    pub weight: Option<View<'a>>,
    pub epsilon: f64,
    pub of_input: Option<ViewMut<'a>>,
    /// The gradient times the normalised input, whose columns add up to the weight's gradient.
    pub terms: Option<ViewMut<'a>>,
}

pub trait LayerNormGradient {
    /// # Safety
    /// The views must be as `LayerSlopes` describes them.
    unsafe fn layer_norm_gradient(&self, slopes: &LayerSlopes) -> Result<()>;
}
