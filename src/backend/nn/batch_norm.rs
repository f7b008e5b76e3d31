//! Batch normalisation: each channel to mean 0 and variance 1, and then by its weight and bias.
//!
//! Activities are contiguous views of one floating type, whose three sizes are samples, channels and positions. Vectors
//! are contiguous, with an element per channel. Statistics that are given or saved have the type that the activities
//! compute in, since a mean that was rounded to a half would shift a whole plane. The other vectors have one type: that,
//! or the activities' own.

use crate::backend::{View, ViewMut};
use crate::dtype::DType;
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum Statistics<'a> {
    /// The means and the variances.
    Given([View<'a>; 2]),
    /// Measured on at least two elements of each channel.
    Measured {
        /// Means and unbiased variances, which move toward the batch's by `momentum`.
        running: [ViewMut<'a>; 2],
        momentum: f64,
        /// Are set to the means and the inverse deviations.
        saved: [ViewMut<'a>; 2],
    },
}

pub struct Forward<'a> {
    pub result: ViewMut<'a>,
    pub x: View<'a>,
    pub statistics: Statistics<'a>,
    pub epsilon: f64,
    pub weight: Option<View<'a>>,
    pub bias: Option<View<'a>>,
}

pub struct Backward<'a> {
    pub result: Option<ViewMut<'a>>,
    pub x: View<'a>,
    pub gradient: View<'a>,
    /// With an `epsilon`, the statistics that the forward pass was given. Without, those that it saved.
    pub statistics: [View<'a>; 2],
    pub epsilon: Option<f64>,
    pub weight: Option<View<'a>>,
    /// Get `scale` times the gradients of the weight and of the bias added.
    pub totals: [Option<ViewMut<'a>>; 2],
    pub scale: f64,
}

impl Backward<'_> {
    /// Of the weight and the totals.
    pub fn parameter_type(&self) -> DType {
        let total = self.totals[0].or(self.totals[1]).map(|total| total.read_only());
        self.weight.or(total).unwrap_or(self.statistics[0]).dtype
    }
}

/// A constant channel with no epsilon normalises to 0.
pub fn inverse_deviation(variance: f64, epsilon: f64) -> f64 {
    if variance + epsilon == 0.0 { 0.0 } else { (variance + epsilon).sqrt().recip() }
}

pub trait BatchNorm {
    /// # Safety
    /// The views must be as this module describes them, and the result apart from the others.
    unsafe fn batch_norm(&self, pass: &Forward) -> Result<()>;

    /// # Safety
    /// As `batch_norm`.
    unsafe fn batch_norm_gradient(&self, pass: &Backward) -> Result<()>;
}
