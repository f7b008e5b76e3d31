//! Determinants of a matrix or of a batch.

use super::batch_sizes;
use super::work::Work;
use crate::context::Context;
use crate::error::{Result, Shape, ensure};
use crate::ops::copy::{converted, copy};
use crate::tensor::Tensor;

/// In the shape of the batch. That of a single matrix is one element, of double precision.
pub fn det(ctx: &Context, a: &Tensor) -> Result<Tensor> {
    let (batch, [rows, columns]) = batch_sizes(a)?;
    ensure!(rows == columns, "A should be square, but is {}", Shape(a.sizes()));
    let class = a.class().with(a.dtype().fractional());
    let work = Work::new(ctx, class.with(class.dtype.compute()), &[a])?;
    let matrices = Tensor::new(ctx, work.class, &[a.count() / (rows * rows), rows, rows])?;
    copy(ctx, &matrices, a)?;
    let wide = class.with(class.dtype.double());
    let results = Tensor::new(ctx, wide, if batch.is_empty() { &[1] } else { batch })?;
    let on = ctx.on(class)?;
    // SAFETY: both are new, with a result for each square matrix, in the types that the back end works in.
    unsafe { on.determinants(on.write(&results)?, on.write(&matrices)?) }?;
    drop(on);
    Ok(converted(ctx, &results, if batch.is_empty() { wide } else { class })?.into_owned())
}
