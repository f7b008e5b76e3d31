//! The formulas of nn's activations and losses, and of their gradients. They follow the rules of `table`.
//!
//! `x` is a layer's input, `y` its output, `t` a criterion's target, and `g` the gradient that arrives from above.
//! Conditions are put so that a NaN input gives a NaN output.

use super::{Form, Gives, Op};
use crate::backend::math::*;
use crate::dtype::{Types, with_dtype};

/// A constant plane with no epsilon normalises to 0.
#[inline(always)]
fn inverse_root<T: num_traits::Float>(x: T) -> T {
    if x.is_zero() { x } else { x.sqrt().recip() }
}

table! {
    // Batch normalisation, once its statistics are known.
    Internal(x, mean, inverse;) -> Same {
        NORMALISE_BY_INVERSE "normalise" FLOAT => (x - mean) * inverse, "";
    }
    Internal(x, mean, inverse, weight, bias;) -> Same {
        AFFINE_BY_INVERSE "normalise" FLOAT => (x - mean) * (inverse * weight) + bias, "";
    }
    Internal(x, mean, variance; epsilon) -> Same {
        NORMALISE_BY_VARIANCE "normalise" FLOAT => (x - mean) * inverse_root(variance + epsilon), "";
    }
    Internal(x, mean, variance, weight, bias; epsilon) -> Same {
        AFFINE_BY_VARIANCE "normalise" FLOAT => (x - mean) * (inverse_root(variance + epsilon) * weight) + bias, "";
    }
    // Dropout, whose noise lies as flags.
    Internal(kept, x; value) -> Same {
        FLAGGED_PRODUCT "product" FLOAT => x * (kept * value), "";
    }
    // Which of several tensors is the largest, by its number.
    Internal(leader, x, y; value) -> Same {
        LEADER "leader" REAL => when(x > y, value, leader), "";
    }
    Internal(leader, g; value, otherwise) -> Same {
        OF_LEADER "of leader" REAL => when(leader == value, g, otherwise), "";
    }

    Layer(x;) -> Same {
        TANH "tanh" FLOAT => tanh(x), "";
        SIGMOID "sigmoid" FLOAT => sigmoid(x), "";
        LOG_SIGMOID "log_sigmoid" FLOAT => -softplus(-x), "";
        SOFT_SIGN "soft_sign" FLOAT => x / (real(1.0) + magnitude(x)), "";
        ABS "abs" FLOAT => magnitude(x), "";
        EXP "exp" FLOAT => exp(x), "";
        LOG "log" FLOAT => log(x), "";
        SQUARE "square" FLOAT => x * x, "";
    }
    Layer(x; value) -> Same {
        LEAKY "leaky" FLOAT => when(x > real(0.0), x, x * value), "";
        ELU "elu" FLOAT => when(x > real(0.0), x, value * expm1(x)), "";
        HARD_SHRINK "hard_shrink" FLOAT => when(magnitude(x) <= value, real(0.0), x), "";
        SOFT_SHRINK "soft_shrink" FLOAT => x - clamp(x, -value, value), "";
        ROOT "root" FLOAT => sqrt(x + value), "";
    }
    Layer(x; limit, value) -> Same {
        THRESHOLD "threshold" FLOAT => when(x <= limit, value, x), "";
        HARD_TANH "hard_tanh" FLOAT => clamp(x, limit, value), "";
        SOFT_PLUS "soft_plus" FLOAT => when(x * value > limit, x, softplus(x * value) / value), "";
    }
    Layer(x, partner;) -> Same {
        PARAMETRIC "parametric" FLOAT => when(x > real(0.0), x, x * partner), "";
        GATE "gate" FLOAT => x * sigmoid(partner), "";
    }

    LayerGradient(x, g;) -> Same {
        LOG_SIGMOID_GRADIENT "log_sigmoid_gradient" FLOAT => g * sigmoid(-x), "";
        SOFT_SIGN_GRADIENT "soft_sign_gradient" FLOAT => g / (real(1.0) + magnitude(x)) / (real(1.0) + magnitude(x)), "";
        ABS_GRADIENT "abs_gradient" FLOAT => when(x >= real(0.0), g, -g), "";
        LOG_GRADIENT "log_gradient" FLOAT => g / x, "";
        SQUARE_GRADIENT "square_gradient" FLOAT => real(2.0) * g * x, "";
        SLOPE_GRADIENT "slope_gradient" FLOAT => when(x > real(0.0), real(0.0), g * x), "";
    }
    LayerGradient(y, g;) -> Same {
        TANH_GRADIENT "tanh_gradient" FLOAT => g * (real(1.0) - y * y), "";
        TANH_SHRINK_GRADIENT "tanh_shrink_gradient" FLOAT => g * y * y, "";
        SIGMOID_GRADIENT "sigmoid_gradient" FLOAT => g * (real(1.0) - y) * y, "";
        ROOT_GRADIENT "root_gradient" FLOAT => when(y == real(0.0), real(0.0), real(0.5) * (g / y)), "";
        PRODUCT "product" FLOAT => g * y, "";
    }
    LayerGradient(x, g; value) -> Same {
        THRESHOLD_GRADIENT "threshold_gradient" FLOAT => when(x <= value, real(0.0), g), "";
        LEAKY_GRADIENT "leaky_gradient" FLOAT => when(x > real(0.0), g, g * value), "";
        POWER_GRADIENT "power_gradient" FLOAT =>
            when(value == real(0.0), real(0.0), g * value * power(x, value - real(1.0))), "";
        SHRINK_GRADIENT "shrink_gradient" FLOAT => when(magnitude(x) <= value, real(0.0), g), "";
    }
    LayerGradient(y, g; value) -> Same {
        ELU_GRADIENT "elu_gradient" FLOAT => when(y > real(0.0), g, g * (y + value)), "";
    }
    LayerGradient(x, g; low, high) -> Same {
        HARD_TANH_GRADIENT "hard_tanh_gradient" FLOAT => when(x <= low || x >= high, real(0.0), g), "";
    }
    LayerGradient(y, g; limit, value) -> Same {
        SOFT_PLUS_GRADIENT "soft_plus_gradient" FLOAT => when(y * value > limit, g, -g * expm1(-y * value)), "";
    }
    LayerGradient(x, g, partner;) -> Same {
        PARAMETRIC_GRADIENT "parametric_gradient" FLOAT => when(x > real(0.0), g, g * partner), "";
        GATE_GRADIENT "gate_gradient" FLOAT => g * partner * sigmoid(x) * sigmoid(-x), "";
    }

    Loss(x, t;) -> Same {
        ABS_LOSS "abs_loss" FLOAT => magnitude(x - t), "";
        SQUARE_LOSS "square_loss" FLOAT => (x - t) * (x - t), "";
        SMOOTH_LOSS "smooth_loss" FLOAT =>
            when(magnitude(x - t) < real(1.0), real(0.5) * (x - t) * (x - t), magnitude(x - t) - real(0.5)), "";
        BINARY_LOSS "binary_loss" FLOAT =>
            -(t * log(x + real(1e-12)) + (real(1.0) - t) * log(real(1.0) - x + real(1e-12))), "";
        LOGIT_LOSS "logit_loss" FLOAT => t * softplus(-x) + (real(1.0) - t) * softplus(x), "";
        DIVERGENCE_LOSS "divergence_loss" FLOAT => when(t <= real(0.0), real(0.0), t * (log(t) - x)), "";
        SOFT_MARGIN_LOSS "soft_margin_loss" FLOAT => softplus(-x * t), "";
    }
    Loss(x, t; margin) -> Same {
        MARGIN_LOSS "margin_loss" FLOAT => larger(margin - x * t, real(0.0)), "";
        EMBEDDING_LOSS "embedding_loss" FLOAT => when(t < real(0.0), larger(margin - x, real(0.0)), x), "";
    }

    LossGradient(x, t; scale) -> Same {
        ABS_LOSS_GRADIENT "abs_loss_gradient" FLOAT => when(x >= t, scale, -scale), "";
        SQUARE_LOSS_GRADIENT "square_loss_gradient" FLOAT => real(2.0) * scale * (x - t), "";
        SMOOTH_LOSS_GRADIENT "smooth_loss_gradient" FLOAT => scale * clamp(x - t, real(-1.0), real(1.0)), "";
        BINARY_LOSS_GRADIENT "binary_loss_gradient" FLOAT =>
            scale * (x - t) / ((real(1.0) - x + real(1e-12)) * (x + real(1e-12))), "";
        LOGIT_LOSS_GRADIENT "logit_loss_gradient" FLOAT => scale * (sigmoid(x) - t), "";
        SOFT_MARGIN_LOSS_GRADIENT "soft_margin_loss_gradient" FLOAT => -scale * t * sigmoid(-x * t), "";
    }
    LossGradient(_x, t; scale) -> Same {
        DIVERGENCE_LOSS_GRADIENT "divergence_loss_gradient" FLOAT => when(t <= real(0.0), real(0.0), -scale * t), "";
    }
    LossGradient(x, t; scale, margin) -> Same {
        MARGIN_LOSS_GRADIENT "margin_loss_gradient" FLOAT => when(x * t < margin, -scale * t, real(0.0)), "";
        EMBEDDING_LOSS_GRADIENT "embedding_loss_gradient" FLOAT =>
            when(t < real(0.0) && x > margin, real(0.0), scale * t), "";
    }
}
