//! The gradients of layer normalisation along the last dimension.

use super::{check_count, shaped};
use crate::backend::nn::layer_norm::LayerSlopes;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::layout::Layout;
use crate::ops::copy::contiguous;
use crate::ops::output::Output;
use crate::tensor::Tensor;

/// Sets the input's gradient, if there is one, and gives the terms of the weight's if it `wants_terms`: a row for each
/// sample.
pub fn backward(
    ctx: &Context,
    grad_input: Option<&mut Tensor>,
    [input, grad_output]: [&Tensor; 2],
    weight: Option<&Tensor>,
    epsilon: f64,
    wants_terms: bool,
) -> Result<Option<Tensor>> {
    ensure!(!input.is_empty(), "the input is empty");
    let (class, length) = (input.class(), input.sizes()[input.rank() - 1]);
    let sizes = [input.count() / length, length];
    check_count("gradOutput", grad_output, input.sizes())?;
    let packed = |name, x, sizes| Ok(contiguous(ctx, &*shaped(ctx, name, x, sizes)?)?.into_owned()) as Result<Tensor>;
    let (x, gradient) = (packed("input", input, &sizes)?, packed("gradOutput", grad_output, &sizes)?);
    let weight = weight.map(|weight| packed("weight", weight, &sizes[1..])).transpose()?;
    let operands = [&x, &gradient, weight.as_ref().unwrap_or(&x)];
    let terms = wants_terms.then(|| Tensor::new(ctx, class, &sizes)).transpose()?;
    let result =
        grad_input.map(|result| Output::contiguous(ctx, result, class, input.sizes(), &operands)).transpose()?;
    let in_rows = |x: &Tensor| Layout::contiguous(x.layout().offset(), &sizes).map(|layout| x.with_layout(layout));
    let (of_input, on) = (result.as_deref().map(in_rows).transpose()?, ctx.on(class)?);
    let slopes = LayerSlopes {
        x: on.read(&x)?,
        gradient: on.read(&gradient)?,
        weight: weight.as_ref().map(|weight| on.read(weight)).transpose()?,
        epsilon,
        of_input: of_input.as_ref().map(|rows| on.write(rows)).transpose()?,
        terms: terms.as_ref().map(|terms| on.write(terms)).transpose()?,
    };
    // SAFETY: all are contiguous, of the call's class and of these sizes, and what is written is new or an `Output`.
    unsafe { on.layer_norm_gradient(&slopes) }?;
    result.map_or(Ok(()), |result| result.commit(ctx)).map(|()| terms)
}
