//! The three passes of a fully connected layer.

use super::prelude::*;
use crate::ops::nn::linear;

functions! { |ctx, call|
    /// `input * weight' + bias`, for a vector or for each row of a matrix.
    nn linear for INEXACT {
        (output: Receiver, input: Tensor, weight: Matrix, bias: Option<Tensor>) => {
            linear::forward(ctx, output, input, weight, bias)
        },
    }
    /// The gradient of `linear` with respect to its input.
    nn linear_grad_input for INEXACT {
        (grad_input: Receiver, input: Tensor, grad_output: Tensor, weight: Matrix) => {
            linear::grad_input(ctx, grad_input, input, grad_output, weight)
        },
    }
    /// Adds `scale` times the gradients of `linear` with respect to its weight and bias.
    nn linear_accumulate for INEXACT {
        (input: Tensor, grad_output: Tensor, scale: Scalar, grad_weight: Matrix, grad_bias: Option<Tensor>) => {
            linear::accumulate(ctx, input, grad_output, scale, grad_weight, grad_bias)
        },
    }
}
