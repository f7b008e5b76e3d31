//! Softmax as nn has it: along the first dimension of one sample, and the second of a batch.

use super::check_count;
use super::planes::Planes;
use crate::backend::reduce::Normalisation;
use crate::context::Context;
use crate::error::{Result, Shape, ensure};
use crate::ops::output::Output;
use crate::ops::reduce::normalise;
use crate::tensor::Tensor;

pub fn forward(ctx: &Context, output: &mut Tensor, input: &Tensor, is_log: bool) -> Result<()> {
    let how = if is_log { Normalisation::LogSoftmax } else { Normalisation::Softmax };
    normalise(ctx, how, output, input, Some(dim_of(input)?))
}

pub fn backward(
    ctx: &Context,
    grad_input: &mut Tensor,
    output: &Tensor,
    grad_output: &Tensor,
    is_log: bool,
) -> Result<()> {
    ensure!(!output.is_empty(), "the output is empty: call forward first");
    check_count("gradOutput", grad_output, output.sizes())?;
    let planes = Planes::around(output.sizes(), dim_of(output)?);
    let (y, gradient) = (planes.of(ctx, output)?, planes.of(ctx, grad_output)?);
    let result = Output::contiguous(ctx, grad_input, output.class(), output.sizes(), &[&y, &gradient])?;
    let (target, on) = (planes.of(ctx, &result)?, ctx.on(output.class())?);
    // SAFETY: all three are contiguous, of the call's class and in these planes, and an `Output` is apart.
    unsafe { on.softmax_gradient(on.write(&target)?, on.read(&y)?, on.read(&gradient)?, is_log)? };
    result.commit(ctx)
}

fn dim_of(x: &Tensor) -> Result<usize> {
    ensure!((1..=4).contains(&x.rank()), "1D, 2D, 3D or 4D tensor expected, not {}", Shape(x.sizes()));
    Ok(1 - x.rank() % 2)
}
