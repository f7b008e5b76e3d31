//! Lua's operators on tensors. Each is one pass into a new tensor.

use super::prelude::*;
use crate::backend::pointwise::Op;
use crate::backend::pointwise::table::*;
use crate::dtype::DType;
use crate::error::bail;
use crate::ops::pointwise::{apply, evaluate};
use crate::ops::{blas, reduce};

functions! { |ctx, call|
    /// `x + y`, with a number on either side.
    method __add {
        (x: Tensor, y: Tensor) -> "Tensor" => evaluate(ctx, &ADD, &[x, y], &[]),
        (x: Tensor, value: AnyScalar) -> "Tensor" => with_number(ctx, &ADD_VALUE, x, value),
        (value: AnyScalar, x: Tensor) -> "Tensor" => with_number(ctx, &ADD_VALUE, x, value),
    }
    /// `x - y`, with a number on either side.
    method __sub {
        (x: Tensor, y: Tensor) -> "Tensor" => evaluate(ctx, &SUB, &[x, y], &[]),
        (x: Tensor, value: AnyScalar) -> "Tensor" => with_number(ctx, &SUB_VALUE, x, value),
        (value: AnyScalar, x: Tensor) -> "Tensor" => with_number(ctx, &SUBTRACT_FROM, x, value),
    }
    /// `x * y`: scaling by a number, or the dot, matrix-vector or matrix product.
    method __mul {
        (x: Tensor, value: AnyScalar) -> "Tensor" => with_number(ctx, &MUL_VALUE, x, value),
        (value: AnyScalar, x: Tensor) -> "Tensor" => with_number(ctx, &MUL_VALUE, x, value),
        (x: Vector, y: Vector) -> "number" => reduce::dot(ctx, x, y),
        (x: Tensor, y: Tensor) -> "Tensor" => blas::product(ctx, x, y),
    }
    /// `x / value` and `value / x`, element by element. Of integers, the first truncates and the second gives doubles.
    method __div {
        (x: Tensor, value: Any) -> "Tensor" => with_number(ctx, &DIV_VALUE, x, number(value, "cdiv")?),
        (value: AnyScalar, x: Tensor) -> "Tensor" =>
            in_class(ctx, x.class().with(x.dtype().fractional()).beside(value), &DIVIDE_INTO, x, value),
    }
    /// `x ^ value` and `value ^ x`, element by element. A fraction, or a negative exponent, makes integers doubles.
    method __pow {
        (x: Tensor, value: Any) -> "Tensor" => {
            let exponent = number(value, "cpow")?;
            let dtype = if exponent.to::<f64>() < 0.0 { x.dtype().fractional() } else { x.dtype() };
            in_class(ctx, x.class().with(dtype).beside(exponent), &POW_VALUE, x, exponent)
        },
        (value: AnyScalar, x: Tensor) -> "Tensor" => in_class(ctx, x.class().beside(value), &POW_OF_VALUE, x, value),
    }
    /// `x % value`, with the sign of `value`.
    method __mod for REAL {
        (x: Tensor, value: Any) -> "Tensor" =>
            evaluate(ctx, &REMAINDER_VALUE, &[x], &[number(value, "cremainder").and(value.scalar(x.dtype()))?]),
    }
    /// `-x`.
    method __unm { (x: Tensor, ignored: Rest) -> "Tensor" => evaluate(ctx, &NEG, &[x], &[]) }
}

/// A complex number makes the result complex. Any other is converted to the class, as in Torch7.
#[inline]
fn with_number(ctx: &Context, op: &'static Op, x: &Tensor, value: Scalar) -> Result<Tensor> {
    in_class(ctx, if let Scalar::Complex(_) = value { x.class().beside(value) } else { x.class() }, op, x, value)
}

#[inline]
fn in_class(ctx: &Context, class: Class, op: &'static Op, x: &Tensor, value: Scalar) -> Result<Tensor> {
    let mut result = Tensor::empty(class);
    apply(ctx, op, &mut result, &[x], &[value]).map(|()| result)
}

fn number(value: Arg, instead: &str) -> Result<Scalar> {
    if let Arg::Tensor(..) = value {
        bail!("number expected on the right, got a tensor; use {instead} to go element by element");
    }
    value.scalar(DType::ZDouble)
}
