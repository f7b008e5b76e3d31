//! Temporaries for primitives that want their planes innermost. `context/channels_last.rs` has the rules.

use std::borrow::Cow;

use super::copy::copy;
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
