//! What layers that only move, join or split tensors do in one call. A `model` gives a shape, and is not read.

use super::prelude::*;
use crate::backend::pointwise::table::{ADD, MUL};
use crate::ops::copy::copy;
use crate::ops::nn::{extreme, routing};

functions! { |ctx, call|
    /// Copies `source`, which has as many elements as `model`, into `model`'s shape.
    nn copy_as { (result: Receiver, source: Tensor, model: AnyTensor) => routing::copy_as(ctx, result, source, model) }
    /// As `copy_as`, but shares the storage of a contiguous `source`.
    nn view_as { (result: Receiver, source: Tensor, model: AnyTensor) => routing::view_as(ctx, result, source, model) }
    /// A gradient in the shape that `model` would have with `length` slices along `dim`.
    nn shaped_along {
        (gradient: Tensor, model: AnyTensor, dim: Dim, length: usize) -> "Tensor" => {
            routing::shaped_along(ctx, gradient, model, dim, length)
        },
    }
    /// A view of `x` with a new dimension, along which it repeats.
    nn repeated {
        (result: Receiver, x: Tensor, dim: Dim, count: usize) => routing::repeated(result, x, dim, count),
    }
    /// A slice of a matrix or more. `earlier` is given back if it is that very view, so that a loop makes no garbage.
    nn slice {
        (x: Tensor, dim: Dim, index: Position, earlier: Any) -> "Tensor" => x.select(dim, index).map(|slice| match earlier {
            Arg::Tensor(known, _) if known.tensor().is_ok_and(|known| known.is_set_to(&slice)) => Value::Argument(3),
            _ => slice.into(),
        }),
    }
    /// Copies `source` into a slice of `x`.
    nn set_slice { (x: Tensor, dim: Dim, index: Position, source: AnyTensor) => copy(ctx, &x.select(dim, index)?, source) }
    /// `combine` for the commonest case, with no list.
    nn add_as {
        (result: LentDst, model: Tensor, first: Tensor, second: Tensor) => routing::pair(ctx, &ADD, result, model, [first, second]),
    }
    /// As `add_as`, for a product.
    nn cmul_as {
        (result: LentDst, model: Tensor, first: Tensor, second: Tensor) => routing::pair(ctx, &MUL, result, model, [first, second]),
    }
    /// The largest or smallest of the items at each position, and the number of the first that has it.
    nn extreme for REAL {
        (result: Receiver, winners: Receiver, is_max: bool, items: Tensors) => extreme::forward(ctx, [result, winners], items, is_max),
    }
    /// The gradient of `extreme`, for one item.
    nn extreme_gradient for REAL {
        (result: Receiver, winners: Tensor, gradient: Tensor, number: usize) => extreme::backward(ctx, result, [winners, gradient], number),
    }
    /// Applies `add`, `csub`, `cmul` or `cdiv` from left to right, to tensors with as many elements as `model`.
    nn combine {
        (result: Receiver, op: Text, model: Tensor, items: Tensors) => routing::combine(ctx, result, op, model, items),
    }
}
