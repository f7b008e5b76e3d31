//! Pooling, resampling and padding. `Plan` says what their words and numbers mean.

use super::prelude::*;
use crate::ops::nn::window::Plan;

functions! { |ctx, call|
    /// Combines each window of the input into one element. A maximum can also say where it was found.
    nn pool for FLOAT {
        (output: Receiver, input: Tensor, combine: Text, placement: Text, numbers: SignedSizes) => {
            Plan::pooling(input, combine, placement, numbers)?.forward(ctx, output, None, input, None)
        },
        (
            output: Receiver, indices: OutIndices, input: Tensor, samples: Option<Tensor>,
            combine: Text, placement: Text, numbers: SignedSizes
        ) => Plan::pooling(input, combine, placement, numbers)?.forward(ctx, output, Some(indices), input, samples),
    }
    /// The gradient of `pool`. Unless `indices` are what that gave, a maximum looks for them again.
    nn pool_grad_input for FLOAT {
        (
            grad_input: Receiver, input: Tensor, grad_output: Tensor, indices: Any,
            combine: Text, placement: Text, numbers: SignedSizes
        ) => {
            let plan = Plan::pooling(input, combine, placement, numbers)?;
            plan.backward(ctx, grad_input, input, grad_output, indices.tensor().ok().as_ref())
        },
    }
    /// Enlarges, pads or crops each plane.
    nn resample for FLOAT {
        (output: Receiver, input: Tensor, rule: Text, numbers: SignedSizes) => {
            Plan::resampling(input, rule, numbers)?.forward(ctx, output, None, input, None)
        },
    }
    /// The gradient of `resample`.
    nn resample_grad_input for FLOAT {
        (grad_input: Receiver, input: Tensor, grad_output: Tensor, rule: Text, numbers: SignedSizes) => {
            Plan::resampling(input, rule, numbers)?.backward(ctx, grad_input, input, grad_output, None)
        },
    }
}
