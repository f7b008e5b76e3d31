//! Softmax, batch normalisation and local response normalisation.

use super::prelude::*;
use crate::ops::nn::batch_norm::{self, Gradients, Training};
use crate::ops::nn::response_norm::Response;
use crate::ops::nn::softmax;

functions! { |ctx, call|
    /// Along the first dimension of a tensor that has 1 or 3, and the second of one with 2 or 4.
    nn softmax for FLOAT {
        (output: Receiver, input: Tensor, is_log: bool) => softmax::forward(ctx, output, input, is_log),
    }
    /// The gradient of `softmax`, from its output.
    nn softmax_gradient for FLOAT {
        (grad_input: Receiver, output: Tensor, grad_output: Tensor, is_log: bool) => {
            softmax::backward(ctx, grad_input, output, grad_output, is_log)
        },
    }
    /// Normalises by the running statistics. With a momentum, it uses the batch's, saves them and moves the running ones.
    nn batch_norm for FLOAT {
        (output: Receiver, input: Tensor, weight: Any, bias: Any, mean: Real, variance: Real, epsilon: f64) => {
            let (weight, bias) = (optional(weight)?, optional(bias)?);
            batch_norm::forward(ctx, output, input, [mean, variance], epsilon, [weight.as_ref(), bias.as_ref()], None)
        },
        (
            output: Receiver, input: Tensor, weight: Any, bias: Any, mean: Real, variance: Real, epsilon: f64,
            momentum: f64, saved_mean: Real, saved_inverse: Real
        ) => {
            let (weight, bias) = (optional(weight)?, optional(bias)?);
            let training = Some(Training { momentum, saved: [saved_mean, saved_inverse] });
            batch_norm::forward(ctx, output, input, [mean, variance], epsilon, [weight.as_ref(), bias.as_ref()], training)
        },
    }
    /// The gradients of `batch_norm`: from the saved statistics, or with an epsilon from the running ones.
    nn batch_norm_gradient for FLOAT {
        (
            grad_input: Receiver, input: Tensor, grad_output: Tensor, weight: Any, grad_weight: Any, grad_bias: Any,
            scale: f64, mean: Real, spread: Real, epsilon: Option<f64>
        ) => {
            let (weight, of_weight, of_bias) = (optional(weight)?, optional(grad_weight)?, optional(grad_bias)?);
            let gradients = Gradients { input: Some(grad_input), totals: [of_weight.as_ref(), of_bias.as_ref()], scale };
            batch_norm::backward(ctx, gradients, input, grad_output, [mean, spread], epsilon, weight.as_ref())
        },
    }
    /// As `batch_norm_gradient`, for the weight and the bias alone.
    nn batch_norm_accumulate for FLOAT {
        (
            input: Tensor, grad_output: Tensor, grad_weight: Any, grad_bias: Any, scale: f64, mean: Real, spread: Real,
            epsilon: Option<f64>
        ) => {
            let (of_weight, of_bias) = (optional(grad_weight)?, optional(grad_bias)?);
            let gradients = Gradients { input: None, totals: [of_weight.as_ref(), of_bias.as_ref()], scale };
            batch_norm::backward(ctx, gradients, input, grad_output, [mean, spread], epsilon, None)
        },
    }
    /// Local response normalisation across planes, or with a `grad_output` its gradient.
    nn response_norm for FLOAT {
        (result: Receiver, input: Tensor, size: usize, alpha: f64, beta: f64, k: f64, grad_output: Option<Tensor>) => {
            Response { size, alpha, beta, k }.run(ctx, result, input, grad_output)
        },
    }
}

/// A tensor or nil, which unlike an `Option` may come before other arguments.
fn optional(arg: Arg) -> Result<Option<Tensor>> {
    if matches!(arg, Arg::Nil) { Ok(None) } else { arg.tensor().map(Some) }
}
