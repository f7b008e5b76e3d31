//! Going between complex tensors and their parts.

use super::pointwise;
use crate::backend::pointwise::Op;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::layout::{Dims, Layout};
use crate::tensor::Tensor;

/// An empty complex tensor on the side of `x`, precise enough for it.
pub fn result_for(x: &Tensor) -> Tensor {
    Tensor::empty(x.class().with(x.dtype().complex()))
}

/// Resizes `result`, real or complex, and sets it to a real function of each element. A real `z` counts as complex.
pub fn part(ctx: &Context, op: &'static Op, result: &mut Tensor, z: &Tensor) -> Result<()> {
    ensure!(result.class().cuda == z.class().cuda, "cannot write parts of a {} into a {}", z.class(), result.class());
    result.resize_paired(ctx, z.sizes())?;
    pointwise::run(ctx, ctx.device_for(z.class()), op, z.dtype().complex(), result, &[z], &[])
}

/// The real parts (0) or the imaginary parts (1) of a complex tensor, in its own memory.
pub fn part_view(z: &Tensor, which: usize) -> Result<Tensor> {
    let part = z.dtype().part();
    let Some(storage) = z.storage() else { return Ok(Tensor::empty(z.class().with(part))) };
    let strides: Dims = z.strides().iter().map(|stride| 2 * stride).collect();
    Ok(Tensor::over(storage.reinterpreted(part), Layout::new(2 * z.layout().offset() + which, z.sizes(), &strides)?))
}
