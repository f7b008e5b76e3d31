//! Ops that take classes or words by their numbers.

use super::prelude::*;
use crate::backend::nn::likelihood::{Margin, Slope};
use crate::ops::nn::embedding::{self, Accumulation};
use crate::ops::nn::likelihood::Classified;

functions! { |ctx, call|
    /// The negative log-likelihood of the targets, and the sum of their weights.
    nn likelihood for FLOAT {
        (input: Tensor, target: AnyTensor, ignored: i64, is_averaged: bool, weights: Option<Tensor>) -> "number, number" => {
            let sums = Classified::new(ctx, input, target, weights, ignored)?.loss(ctx, is_averaged);
            sums.map(|sums| Value::Many(sums.map(Value::from).into()))
        },
    }
    /// The gradient of `likelihood` with respect to its input, or to the scores of which that is the log-softmax.
    nn likelihood_gradient for FLOAT {
        (
            grad_input: Receiver, through_softmax: bool, input: Tensor, target: AnyTensor, ignored: i64,
            is_averaged: bool, weights: Option<Tensor>
        ) => {
            let slope = Slope { is_averaged, through_softmax };
            Classified::new(ctx, input, target, weights, ignored)?.gradient(ctx, grad_input, slope)
        },
    }
    /// The margin loss of the rows of `input`, times `scale`. With a `grad_input`, its gradient.
    nn margins for FLOAT {
        (
            input: Tensor, target: AnyTensor, ignored: i64, width: f64, is_squared: bool, scale: f64,
            weights: Option<Tensor>
        ) -> "number" => {
            let margin = Margin { width, is_squared, scale, has_lists: false };
            Classified::new(ctx, input, target, weights, ignored)?.margin_loss(ctx, margin)
        },
        (
            grad_input: Receiver, input: Tensor, target: AnyTensor, ignored: i64, width: f64, is_squared: bool,
            scale: f64, weights: Option<Tensor>
        ) => {
            let margin = Margin { width, is_squared, scale, has_lists: false };
            Classified::new(ctx, input, target, weights, ignored)?.margin_gradient(ctx, grad_input, margin)
        },
    }
    /// As `margins`, with a list of labels in each row of `target`.
    nn label_margins for FLOAT {
        (input: Tensor, target: AnyTensor, divisor: usize) -> "number" => {
            Classified::with_lists(ctx, input, target)?.margin_loss(ctx, of_lists(divisor))
        },
        (grad_input: Receiver, input: Tensor, target: AnyTensor, divisor: usize) => {
            Classified::with_lists(ctx, input, target)?.margin_gradient(ctx, grad_input, of_lists(divisor))
        },
    }
    /// The rows of `weight` that a vector or matrix of indices names.
    nn embed {
        (output: Receiver, input: AnyTensor, weight: Matrix) => embedding::forward(ctx, output, input, weight),
    }
    /// Adds `scale` times the gradient of `embed` with respect to its weight.
    nn embed_accumulate for FLOAT {
        (grad_weight: Matrix, input: AnyTensor, grad_output: Tensor, scale: f64, padding: i64, is_averaged: bool) => {
            Accumulation { padding, scale, is_averaged }.run(ctx, grad_weight, input, grad_output)
        },
    }
}

fn of_lists(divisor: usize) -> Margin {
    Margin { width: 1.0, is_squared: false, scale: (divisor as f64).recip(), has_lists: true }
}
