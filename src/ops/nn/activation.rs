//! Layers that are one row of `backend::pointwise::layers`, and their gradients.

use smallvec::SmallVec;

use super::check_count;
use crate::backend::pointwise::{MAX_SCALARS, Op};
use crate::context::Context;
use crate::dtype::Scalar;
use crate::error::{Result, bail, ensure};
use crate::ops::pointwise::{self, Destination};
use crate::tensor::Tensor;

/// A layer's numbers, of which a row takes as many as it has scalars.
pub type Settings = [Option<f64>; MAX_SCALARS];

/// `inputs` are the layer's own, and then any partner. In place, `output` becomes a view of the first.
pub fn forward(
    ctx: &Context,
    op: &'static Op,
    output: &mut impl Destination,
    inputs: &[&Tensor],
    settings: Settings,
    in_place: bool,
) -> Result<()> {
    apply(ctx, op, output, inputs, settings, in_place.then_some(inputs[0]))
}

/// `inputs` are the layer's input or output, the gradient from above, and any partner. In place, `grad_input` becomes
/// a view of that gradient.
pub fn backward(
    ctx: &Context,
    op: &'static Op,
    grad_input: &mut impl Destination,
    inputs: &[&Tensor],
    settings: Settings,
    in_place: bool,
) -> Result<()> {
    ensure!(!inputs[0].is_empty() || inputs[1].is_empty(), "the input or output is empty: call forward first");
    check_count("gradOutput", inputs[1], inputs[0].sizes())?;
    apply(ctx, op, grad_input, inputs, settings, in_place.then_some(inputs[1]))
}

#[inline]
fn apply(
    ctx: &Context,
    op: &'static Op,
    result: &mut impl Destination,
    inputs: &[&Tensor],
    settings: Settings,
    overwritten: Option<&Tensor>,
) -> Result<()> {
    let last = inputs[inputs.len() - 1];
    check_count("the last operand", last, inputs[0].sizes())?;
    let mut scalars = SmallVec::<[Scalar; MAX_SCALARS]>::new();
    for (name, setting) in op.scalars.iter().zip(settings) {
        let Some(value) = setting else { bail!("the {name} is missing") };
        // A half that was clamped in place must still equal its limit when the gradient compares the two.
        scalars.push(Scalar::from(value).rounded_to(last.dtype()));
    }
    match overwritten {
        // An expanded tensor has no room for its results.
        Some(x) if x.overlaps_itself() => *result.tensor_mut() = Tensor::empty(x.class()),
        Some(x) if !result.tensor().is_set_to(x) => *result.tensor_mut() = x.clone(),
        _ => {}
    }
    pointwise::apply(ctx, op, result, inputs, &scalars)
}
