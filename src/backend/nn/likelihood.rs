//! Losses whose targets are classes, the negative log-likelihood and the margin loss, and their gradients.

use crate::backend::{View, ViewMut};
use crate::error::Result;

/// All contiguous. Targets are looked at here, since on a card only a kernel can do that without a wait.
pub struct Samples<'a> {
    /// Floating log-probabilities, or scores. The sizes are samples, classes and positions.
    pub x: View<'a>,
    /// Of any real type, with a class from 1 for each position of each sample.
    pub targets: View<'a>,
    /// One for each class, in the type of `x`.
    pub weights: Option<View<'a>>,
    /// A target that counts for nothing.
    pub ignored: i64,
}

/// The sums of the weighted losses and of the weights.
pub struct Tally {
    pub loss: f64,
    pub weight: f64,
}

#[derive(Clone, Copy)]
pub struct Slope {
    /// Whether the loss was divided by the sum of the weights.
    pub is_averaged: bool,
    /// Whether to go on to the scores of which `x` is the log-softmax.
    pub through_softmax: bool,
}

/// Each class but the target loses `scale * max(0, width - x[target] + x[class])`, times the target's weight.
#[derive(Clone, Copy)]
pub struct Margin {
    pub width: f64,
    /// Whether the maximum is squared.
    pub is_squared: bool,
    pub scale: f64,
    /// Whether a sample has as many targets as scores: its labels, up to a 0, which is the ignored one. Each label then
    /// stands against each class that is none. There are no weights and no squares, and the scale is positive.
    pub has_lists: bool,
}

pub fn bad_target(target: i64, classes: i64) -> String {
    format!("target out of range: {target} is not between 1 and {classes}")
}

pub trait Likelihood {
    /// Waits for the sums, and fails if a target is out of range.
    ///
    /// # Safety
    /// The views must be as `Samples` describes them.
    unsafe fn tally(&self, samples: &Samples) -> Result<Tally>;

    /// If a target is out of range, the host fails. A card writes zeros, which train nothing, and reports a fault.
    ///
    /// # Safety
    /// As `tally`. `result` must be like `x`, and apart from the other views.
    unsafe fn likelihood_gradient(&self, samples: &Samples, slope: Slope, result: ViewMut) -> Result<()>;

    /// Gives each sample's loss, or the gradient. A bad target is treated as by `likelihood_gradient`.
    ///
    /// # Safety
    /// As that, for samples of one position. For losses, `result` has a Double for each.
    unsafe fn margins(&self, samples: &Samples, margin: Margin, is_gradient: bool, result: ViewMut) -> Result<()>;
}
