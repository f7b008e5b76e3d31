//! Temporaries for primitives that want their planes innermost. `context/channels_last/` has the rules.

use std::borrow::Cow;

use super::copy::copy;
use crate::backend::nn::convolution::ALIGNMENT;
use crate::context::Context;
use crate::error::Result;
use crate::layout::Layout;
use crate::tensor::Tensor;

/// A new tensor with `dim` innermost, as its strides say.
pub fn new(ctx: &Context, like: &Tensor, sizes: &[usize], dim: usize) -> Result<Tensor> {
    let room = Tensor::new(ctx, like.class(), sizes)?;
    Ok(room.with_layout(Layout::with_innermost(0, sizes, dim)?).into_stored())
}

/// `x`, which is as stored, if it has no gaps and `dim` innermost. Otherwise such a copy.
pub fn packed<'a>(ctx: &Context, x: &'a Tensor, dim: usize) -> Result<Cow<'a, Tensor>> {
    if x.layout().has_innermost(dim) {
        return Ok(Cow::Borrowed(x));
    }
    let packed = new(ctx, x, x.sizes(), dim)?;
    copy(ctx, &packed, x)?;
    ctx.channels_last.reorderings.update(|count| count + 1);
    Ok(Cow::Owned(packed))
}

/// Operands as `packed` gives them, or as they are if no order is asked for.
pub fn operands<'a, const N: usize>(
    ctx: &Context,
    tensors: [&'a Tensor; N],
    dim: Option<usize>,
) -> Result<[Cow<'a, Tensor>; N]> {
    let Some(dim) = dim else { return Ok(tensors.map(Cow::Borrowed)) };
    let mut stored = ctx.as_stored(tensors)?;
    for x in stored.iter_mut().filter(|x| !x.layout().has_innermost(dim)) {
        *x = packed(ctx, x, dim)?.into_owned();
    }
    Ok(stored.map(Cow::Owned))
}

/// A filter with its second dimension innermost, and aligned. Scripts and optimisers see parameters as one flat
/// vector, so it is not tagged: a copy is kept until its storage is next written.
pub fn filter(ctx: &Context, x: &Tensor) -> Result<Tensor> {
    if x.layout().has_innermost(1) && x.is_aligned_to(ALIGNMENT) {
        return Ok(x.clone());
    }
    let reorder = |room: &Tensor| {
        ctx.channels_last.reorderings.update(|count| count + 1);
        copy(ctx, room, x)
    };
    match ctx.twin(x, reorder)? {
        Some(twin) => Ok(twin),
        None => new(ctx, x, x.sizes(), 1).and_then(|room| reorder(&room).map(|()| room)),
    }
}
