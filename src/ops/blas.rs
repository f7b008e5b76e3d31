//! Matrix products.

use crate::context::Context;
use crate::error::{Result, bail};
use crate::tensor::Tensor;

/// A matrix times a vector or a matrix.
pub fn product(_ctx: &Context, x: &Tensor, y: &Tensor) -> Result<Tensor> {
    bail!("multiplication between {}D and {}D tensors not yet supported", x.rank(), y.rank())
}
