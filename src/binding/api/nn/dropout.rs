//! The noise of dropout.

use super::prelude::*;
use crate::ops::nn::dropout;

functions! { |ctx, call|
    /// Sets each element to 0, or with the chance to 1 or to one over the chance.
    nn draw_noise for FLOAT {
        (noise: Receiver, chance: f64, is_scaled: bool) => dropout::draw(ctx, noise, chance, is_scaled),
    }
    /// `x` times the noise.
    nn apply_noise for FLOAT {
        (result: LentDst, noise: Tensor, x: Tensor, in_place: bool) => dropout::multiply(ctx, result, noise, x, in_place),
    }
}
