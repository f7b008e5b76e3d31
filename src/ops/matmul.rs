//! The matrix product of any ranks, with NumPy's rules.

use super::blas::{Update, bmm, mm};
use super::copy::in_shape;
use crate::context::Context;
use crate::error::{Error, Result, Shape, ensure};
use crate::layout::{Dims, broadcast_shapes};
use crate::tensor::Tensor;

/// The last two dimensions multiply, and the others broadcast. A vector is a row on the left and a column on the right,
/// and adds no dimension to the result; that of two vectors has one element.
pub fn matmul(ctx: &Context, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ensure!(!a.is_empty() && !b.is_empty(), "cannot multiply an empty tensor");
    let left = if a.rank() == 1 { &a.unsqueeze(0)? } else { a };
    let right = if b.rank() == 1 { &b.unsqueeze(1)? } else { b };
    let ((left_batch, [rows, depth]), (right_batch, [right_depth, columns])) = (split(left), split(right));
    ensure!(
        depth == right_depth,
        "size mismatch: {} has rows of {depth}, and {} has columns of {right_depth}",
        Shape(a.sizes()),
        Shape(b.sizes())
    );
    let batch = broadcast_shapes(left_batch, right_batch)
        .map_err(|_| Error::shapes("the batch dimensions do not broadcast", a.sizes(), b.sizes()))?;
    let kept = [(a.rank() > 1).then_some(rows), (b.rank() > 1).then_some(columns)];
    let sizes: Dims = batch.iter().copied().chain(kept.into_iter().flatten()).collect();
    let class = if b.dtype().is_complex() { b.class() } else { a.class() };
    let result = Tensor::new(ctx, class, if sizes.is_empty() { &[1] } else { &sizes })?;

    let count = result.count() / (rows * columns);
    // Matrices that share their right factor are the rows of one tall matrix, if their strides allow.
    if let (Some(left), Some(right)) = (left.reshaped(&[count * rows, depth]), right.reshaped(&[depth, columns])) {
        mm(ctx, &mut in_shape(ctx, &result, &[count * rows, columns])?, Update::NONE, &left, &right)?;
        return Ok(result);
    }
    let batched = |x: &Tensor, [rows, columns]: [usize; 2]| {
        let sizes: Dims = batch.iter().copied().chain([rows, columns]).collect();
        in_shape(ctx, &x.expand(&sizes)?, &[count, rows, columns])
    };
    let (left, right) = (batched(left, [rows, depth])?, batched(right, [depth, columns])?);
    bmm(ctx, &mut in_shape(ctx, &result, &[count, rows, columns])?, Update::NONE, &left, &right)?;
    Ok(result)
}

/// The sizes of the batch, and of each matrix in it.
fn split(x: &Tensor) -> (&[usize], [usize; 2]) {
    let (batch, matrix) = x.sizes().split_last_chunk().expect("a vector has been made a matrix");
    (batch, *matrix)
}
