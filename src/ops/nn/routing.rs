//! Moving and combining tensors that must have equal counts.

use smallvec::SmallVec;

use super::{check_count, shaped};
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::{ADD, DIV, MUL, SUB};
use crate::context::Context;
use crate::error::{Result, bail};
use crate::layout::{Dims, Layout};
use crate::ops::copy::{contiguous, copy};
use crate::ops::pointwise::{self, Destination};
use crate::ops::shape::alias;
use crate::tensor::Tensor;

pub fn copy_as(ctx: &Context, result: &mut Tensor, source: &Tensor, model: &Tensor) -> Result<()> {
    check_count("gradOutput", source, model.sizes())?;
    result.resize(ctx, model.sizes())?;
    copy(ctx, result, source)
}

pub fn view_as(ctx: &Context, result: &mut Tensor, source: &Tensor, model: &Tensor) -> Result<()> {
    check_count("gradOutput", source, model.sizes())?;
    let source = contiguous(ctx, source)?;
    alias(result, source.with_layout(Layout::contiguous(source.layout().offset(), model.sizes())?))
}

pub fn shaped_along(ctx: &Context, gradient: &Tensor, model: &Tensor, dim: usize, length: usize) -> Result<Tensor> {
    model.layout().size(dim)?;
    let mut sizes = Dims::from_slice(model.sizes());
    sizes[dim] = length;
    Ok(shaped(ctx, "gradOutput", gradient, &sizes)?.into_owned())
}

pub fn repeated(result: &mut Tensor, x: &Tensor, dim: usize, count: usize) -> Result<()> {
    let single = x.unsqueeze(dim)?;
    let mut sizes = Dims::from_slice(single.sizes());
    sizes[dim] = count;
    alias(result, if count == 1 { single } else { single.expand(&sizes)? })
}

/// Applies an op of two operands to tensors with as many elements as `model`, in its shape.
#[inline]
pub fn pair(
    ctx: &Context,
    op: &'static Op,
    result: &mut impl Destination,
    model: &Tensor,
    [first, second]: [&Tensor; 2],
) -> Result<()> {
    let in_shape = |x| shaped(ctx, "a tensor", x, model.sizes());
    pointwise::apply(ctx, op, result, &[&*in_shape(first)?, &*in_shape(second)?], &[])
}

pub fn combine(ctx: &Context, result: &mut Tensor, name: &str, model: &Tensor, items: &[Tensor]) -> Result<()> {
    let Some(op) = [&ADD, &SUB, &MUL, &DIV].into_iter().find(|op| op.name == name) else { bail!("no op {name}") };
    let items =
        items.iter().map(|x| shaped(ctx, "a tensor", x, model.sizes())).collect::<Result<SmallVec<[_; 4]>>>()?;
    match &items[..] {
        [] => bail!("a table of tensors expected, got an empty one"),
        [only] => copy_as(ctx, result, only, model),
        [first, second, rest @ ..] => {
            pointwise::apply(ctx, op, result, &[first, second], &[])?;
            rest.iter().try_for_each(|x| pointwise::apply(ctx, op, &mut result.clone(), &[result, x], &[]))
        }
    }
}
