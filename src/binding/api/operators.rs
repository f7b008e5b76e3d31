//! Lua's operators on tensors. Each is one pass into a new tensor.

use super::prelude::*;
use crate::backend::pointwise::table::*;
use crate::error::bail;
use crate::ops::pointwise::evaluate;
use crate::ops::{blas, reduce};

functions! { |ctx, call|
    /// `x + y`, with a number on either side.
    method __add {
        (x: Tensor, y: Tensor) -> "Tensor" => evaluate(ctx, &ADD, &[x, y], &[]),
        (x: Tensor, value: Scalar) -> "Tensor" => evaluate(ctx, &ADD_VALUE, &[x], &[value]),
        (value: Scalar, x: Tensor) -> "Tensor" => evaluate(ctx, &ADD_VALUE, &[x], &[value]),
    }
    /// `x - y`, with a number on either side.
    method __sub {
        (x: Tensor, y: Tensor) -> "Tensor" => evaluate(ctx, &SUB, &[x, y], &[]),
        (x: Tensor, value: Scalar) -> "Tensor" => evaluate(ctx, &SUB_VALUE, &[x], &[value]),
        (value: Scalar, x: Tensor) -> "Tensor" => evaluate(ctx, &SUBTRACT_FROM, &[x], &[value]),
    }
    /// `x * y`: scaling by a number, or the dot, matrix-vector or matrix product.
    method __mul {
        (x: Tensor, value: Scalar) -> "Tensor" => evaluate(ctx, &MUL_VALUE, &[x], &[value]),
        (value: Scalar, x: Tensor) -> "Tensor" => evaluate(ctx, &MUL_VALUE, &[x], &[value]),
        (x: Vector, y: Vector) -> "number" => reduce::dot(ctx, x, y),
        (x: Tensor, y: Tensor) -> "Tensor" => blas::product(ctx, x, y),
    }
    /// `x / value`.
    method __div {
        (x: Tensor, value: Any) -> "Tensor" => evaluate(ctx, &DIV_VALUE, &[x], &[divisor(x, value, "cdiv")?]),
        (value: Scalar, x: Tensor) => divisor(x, call.args[1], "cinv"),
    }
    /// `x % value`, with the sign of `value`.
    method __mod for REAL {
        (x: Tensor, value: Any) -> "Tensor" => evaluate(ctx, &REMAINDER_VALUE, &[x], &[divisor(x, value, "cremainder")?]),
    }
    /// `-x`.
    method __unm { (x: Tensor, ignored: Rest) -> "Tensor" => evaluate(ctx, &NEG, &[x], &[]) }
}

fn divisor(x: &Tensor, value: Arg, instead: &str) -> Result<Scalar> {
    if let Arg::Tensor(..) = value {
        bail!("number expected on the right, got a tensor; use {instead} to go element by element");
    }
    value.scalar(x.dtype())
}
