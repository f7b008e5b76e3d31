//! Drawing the noise of dropout, and applying it. On a card it lies as flags, a quarter of the traffic of floats.

use super::activation::backward;
use crate::backend::pointwise::layers::{FLAGGED_PRODUCT, PRODUCT};
use crate::backend::pointwise::table::MUL_VALUE;
use crate::backend::random::Distribution;
use crate::context::Context;
use crate::dtype::Scalar;
use crate::error::Result;
use crate::ops::pointwise::{Destination, apply};
use crate::ops::random::Source;
use crate::tensor::Tensor;

/// Sets each element to 0, or with this chance to 1. If it `is_scaled`, that is divided by the chance.
pub fn draw(ctx: &Context, noise: &Tensor, chance: f64, is_scaled: bool) -> Result<()> {
    let (dtype, computed) = (noise.dtype(), noise.dtype().compute());
    let divisor: f64 = if is_scaled && chance > 0.0 { Scalar::from(chance).rounded_to(computed).to() } else { 1.0 };
    let value = Scalar::from(divisor.recip()).rounded_to(computed).rounded_to(dtype);
    let flip = |target: &Tensor| Source { ctx, generator: None }.fill(target, Distribution::Bernoulli { chance });
    // 0 times an infinite value would not be 0.
    if value.to::<f64>().is_finite() && ctx.set_as_flags(noise, value.to(), &[], flip)? {
        return Ok(());
    }
    flip(noise)?;
    if divisor == 1.0 {
        Ok(())
    } else {
        apply(ctx, &MUL_VALUE, &mut noise.clone(), &[noise], &[divisor.recip().into()])
    }
}

/// Sets `result` to `x` times the noise. In place, it becomes a view of `x`.
pub fn multiply(
    ctx: &Context,
    result: &mut impl Destination,
    noise: &Tensor,
    x: &Tensor,
    in_place: bool,
) -> Result<()> {
    match ctx.as_flags(noise, &[x, result.tensor()]) {
        Some((flags, value)) => backward(ctx, &FLAGGED_PRODUCT, result, &[&flags, x], [Some(value), None], in_place),
        None => backward(ctx, &PRODUCT, result, &[noise, x], [None; 2], in_place),
    }
}
