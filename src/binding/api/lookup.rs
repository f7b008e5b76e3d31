//! Choosing elements by indices and by masks.

use super::indexing::position;
use super::prelude::*;
use crate::ops::copy::from_slice;
use crate::ops::index::{self, Update};
use crate::ops::mask;

functions! { |ctx, call|
    /// The slices of `x` along `dim` that a vector of indices names, in its order. Those of a list may count back
    /// from -1.
    maths index {
        (res: Out, x: Tensor, dim: Dim, indices: Indices) => match indices.is_empty() {
            true => x.layout().check_dim(dim).and_then(|()| res.resize(ctx, &[])),
            false => index::select(ctx, res, x, dim, indices),
        },
        (res: Out, x: Tensor, dim: Dim, indices: Table) => {
            x.layout().check_dim(dim)?;
            let from_one = |index: Arg| position(x.layout(), dim, index.integer()?).map(|position| position as i64 + 1);
            match &Arg::Table(indices).list("indices", from_one)?[..] {
                [] => res.resize(ctx, &[]),
                list => {
                    let indices = from_slice(ctx, ctx.device_for(x.class()), &[list.len()], list)?;
                    index::select(ctx, res, x, dim, &indices)
                }
            }
        },
    }
    /// Copies the slices of `source` along `dim` to those of `x` that the indices name. Of repeats, the last wins.
    method indexCopy {
        (x: Receiver, dim: Dim, indices: Indices, source: Tensor) =>
            index::update_slices(ctx, x, dim, indices, Update::Copy(source)),
    }
    /// Adds the slices of `source` along `dim` to those of `x` that the indices name. Repeats accumulate.
    method indexAdd {
        (x: Receiver, dim: Dim, indices: Indices, source: Tensor) =>
            index::update_slices(ctx, x, dim, indices, Update::Add(source)),
    }
    /// Fills the slices of `x` along `dim` that the indices name.
    method indexFill {
        (x: Receiver, dim: Dim, indices: Indices, value: Scalar) =>
            index::update_slices(ctx, x, dim, indices, Update::Fill(value)),
    }
    /// For each index, the element of `x` at its position, with the index in place of the subscript along `dim`.
    maths gather { (res: Out, x: Tensor, dim: Dim, indices: Indices) => index::gather(ctx, res, x, dim, indices) }
    /// Sets the elements that `gather` would read. Of repeated indices, the last wins.
    maths scatter {
        (x: Receiver, dim: Dim, indices: Indices, source: Tensor) =>
            index::scatter(ctx, x, dim, indices, Update::Copy(source)),
        (x: Receiver, dim: Dim, indices: Indices, value: Scalar) =>
            index::scatter(ctx, x, dim, indices, Update::Fill(value)),
    }

    /// Sets the elements where the mask is 1.
    maths maskedFill { (x: Receiver, mask: Mask, value: Scalar) => mask::fill(ctx, x, mask, value) }
    /// Sets the elements where the mask is 1 to the first elements of `source`, in row-major order.
    maths maskedCopy { (x: Receiver, mask: Mask, source: Tensor) => mask::copy_into(ctx, x, mask, source) }
    /// A vector of the elements where the mask is 1, in row-major order.
    maths maskedSelect { (res: Out, x: Tensor, mask: Mask) => mask::select(ctx, res, x, mask) }
    /// A matrix with a row of subscripts for each element that is not 0.
    maths nonzero { (res: OutIndices, x: Tensor) => mask::nonzero(ctx, res, x) }
}
