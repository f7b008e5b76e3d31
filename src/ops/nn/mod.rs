//! The ops behind layers, one file per family. They are stricter than those of tensors, and never broadcast.

pub mod activation;
pub mod batch_norm;
pub mod convolution;
pub mod dropout;
pub mod embedding;
pub mod extreme;
pub mod layer_norm;
pub mod likelihood;
pub mod linear;
pub mod loss;
mod planes;
pub mod recurrence;
pub mod response_norm;
pub mod routing;
pub mod softmax;
mod staged;
pub mod window;

use std::borrow::Cow;

use super::copy::in_shape;
use crate::context::Context;
use crate::error::{Result, Shape, ensure};
use crate::layout::same;
use crate::tensor::Tensor;

/// Fails unless `x`, which the message calls `name`, has as many elements as `sizes` hold. Its shape may differ.
#[inline]
pub fn check_count(name: &str, x: &Tensor, sizes: &[usize]) -> Result<()> {
    let count = sizes.iter().try_fold(usize::from(!sizes.is_empty()), |count, &size| count.checked_mul(size));
    ensure!(
        count == Some(x.count()),
        "size mismatch: {name} is {}, and must have as many elements as {}",
        Shape(x.sizes()),
        Shape(sizes)
    );
    Ok(())
}

/// As `check_count`, and gives the elements under `sizes`: a view where strides allow one, else a copy.
#[inline]
pub fn shaped<'a>(ctx: &Context, name: &str, x: &'a Tensor, sizes: &[usize]) -> Result<Cow<'a, Tensor>> {
    if same(x.sizes(), sizes) {
        return Ok(Cow::Borrowed(x));
    }
    check_count(name, x, sizes)?;
    in_shape(ctx, x, sizes).map(Cow::Owned)
}
