//! Testing elements, and choosing between them, as in NumPy.

use super::prelude::*;
use crate::backend::pointwise::table::{IS_FINITE, IS_INFINITE, IS_NAN};
use crate::dtype::DType;
use crate::ops::choice::{Operand, Tolerance, all_close, choose, is_close};
use crate::ops::copy::single;
use crate::ops::pointwise::evaluate;

functions! { |ctx, call|
    /// `x` where `condition` is not 0, and else `y`. All three broadcast. A number may widen the class.
    torch where {
        (condition: AnyTensor, x: Tensor, y: Tensor) -> "Tensor" =>
            choose(ctx, call.class, condition, Operand::Tensor(x), Operand::Tensor(y)),
        (condition: AnyTensor, x: Tensor, y: AnyScalar) -> "Tensor" =>
            choose(ctx, call.class, condition, Operand::Tensor(x), Operand::Number(y)),
        (condition: AnyTensor, x: AnyScalar, y: Tensor) -> "Tensor" =>
            choose(ctx, call.class, condition, Operand::Number(x), Operand::Tensor(y)),
        (condition: AnyTensor, x: AnyScalar, y: AnyScalar) -> "Tensor" => {
            // The default class, unless that would take a Cuda condition to the host.
            let stays = condition.class().cuda && !call.class.cuda;
            let class = if stays { condition.class().with(DType::Float) } else { call.class };
            choose(ctx, class, condition, Operand::Number(x), Operand::Number(y))
        },
    }

    /// A mask of the elements that are NaN.
    maths isnan {
        (x: Tensor) -> "ByteTensor" => evaluate(ctx, &IS_NAN, &[x], &[]),
        (x: f64) -> "boolean" => Ok(x.is_nan()),
    }
    /// A mask of the elements that are neither infinite nor NaN.
    maths isfinite {
        (x: Tensor) -> "ByteTensor" => evaluate(ctx, &IS_FINITE, &[x], &[]),
        (x: f64) -> "boolean" => Ok(x.is_finite()),
    }
    /// A mask of the elements that are infinite.
    maths isinf for REAL {
        (x: Tensor) -> "ByteTensor" => evaluate(ctx, &IS_INFINITE, &[x], &[]),
        (x: f64) -> "boolean" => Ok(x.is_infinite()),
    }
    /// A mask of where `|x - y| <= atol + rtol * |y|`. The two broadcast, and may be of any classes.
    maths isclose {
        (x: Tensor, y: Any, rtol: f64 = 1e-5, atol: f64 = 1e-8, equal_nan: bool = false) -> "ByteTensor" =>
            is_close(ctx, x, &partner(ctx, x, y)?, Tolerance { relative: rtol, absolute: atol, equal_nan }),
    }
    /// Whether `isclose` holds for every element.
    maths allclose {
        (x: Tensor, y: Any, rtol: f64 = 1e-5, atol: f64 = 1e-8, equal_nan: bool = false) -> "boolean" =>
            all_close(ctx, x, &partner(ctx, x, y)?, Tolerance { relative: rtol, absolute: atol, equal_nan }),
    }
}

/// A tensor, or a number as one of a single element.
fn partner(ctx: &Context, x: &Tensor, y: Arg) -> Result<Tensor> {
    match y.as_scalar() {
        Some(value) => single(ctx, x.class().beside(value), value),
        None => y.tensor(),
    }
}
