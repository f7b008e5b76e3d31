//! Softmax, and normalisation by norms, by layers, by batches and by local responses.

use super::prelude::*;
use crate::backend::pointwise::table::DIV;
use crate::ops::nn::batch_norm::{self, Gradients, Training};
use crate::ops::nn::response_norm::Response;
use crate::ops::nn::{layer_norm, softmax};
use crate::ops::{pointwise, reduce};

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
    /// Norms along a dimension, in floats if the input has halves.
    nn wide_norms for FLOAT {
        (input: Tensor, power: f64, dim: Dim) -> "Tensor" => reduce::wide_norms(ctx, input, power, dim),
    }
    /// As `cdiv`, by floats too.
    nn divide for FLOAT {
        (output: Receiver, input: Tensor, divisors: Real) => pointwise::apply(ctx, &DIV, output, &[input, divisors], &[]),
    }
    /// Normalises each row, and then applies any weight and bias.
    nn layer_norm for FLOAT {
        (output: Receiver, input: Tensor, epsilon: f64, weight: Option<Tensor>, bias: Option<Tensor>) => {
            reduce::layer_norm(ctx, output, input, weight.zip(bias).map(Into::into), epsilon)
        },
    }
    /// The gradient of `layer_norm`, into any `grad_input`. It can also give the terms of the weight's.
    nn layer_norm_gradient for FLOAT {
        (input: Tensor, grad_output: Tensor, epsilon: f64) -> "Tensor" => {
            layer_norm::backward(ctx, None, [input, grad_output], None, epsilon, true)
        },
        (
            grad_input: Receiver, input: Tensor, grad_output: Tensor, epsilon: f64, wants_terms: bool,
            weight: Option<Tensor>
        ) -> "Tensor?" => layer_norm::backward(ctx, Some(grad_input), [input, grad_output], weight, epsilon, wants_terms),
    }
    /// Normalises by the running statistics. With a momentum, it saves and uses the batch's, and moves those.
    nn batch_norm for FLOAT {
        (
            output: Receiver, input: Tensor, weight: Option<Real>, bias: Option<Real>, mean: Real, variance: Real,
            epsilon: f64
        ) => batch_norm::forward(ctx, output, input, [mean, variance], epsilon, [weight, bias], None),
        (
            output: Receiver, input: Tensor, weight: Option<Real>, bias: Option<Real>, mean: Real, variance: Real,
            epsilon: f64, momentum: f64, saved_mean: Real, saved_inverse: Real
        ) => {
            let training = Some(Training { momentum, saved: [saved_mean, saved_inverse] });
            batch_norm::forward(ctx, output, input, [mean, variance], epsilon, [weight, bias], training)
        },
    }
    /// The gradients of `batch_norm`: from the saved statistics, or with an epsilon from the running ones.
    nn batch_norm_gradient for FLOAT {
        (
            grad_input: Receiver, input: Tensor, grad_output: Tensor, weight: Option<Real>, grad_weight: Option<Real>,
            grad_bias: Option<Real>, scale: f64, mean: Real, spread: Real, epsilon: Option<f64>
        ) => {
            let gradients = Gradients { input: Some(grad_input), totals: [grad_weight, grad_bias], scale };
            batch_norm::backward(ctx, gradients, input, grad_output, [mean, spread], epsilon, weight)
        },
    }
    /// As `batch_norm_gradient`, for the weight and the bias alone.
    nn batch_norm_accumulate for FLOAT {
        (
            input: Tensor, grad_output: Tensor, grad_weight: Option<Real>, grad_bias: Option<Real>, scale: f64,
            mean: Real, spread: Real, epsilon: Option<f64>
        ) => {
            let gradients = Gradients { input: None, totals: [grad_weight, grad_bias], scale };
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
