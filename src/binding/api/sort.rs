//! Sorting, and picking elements by their place in the order.

use super::prelude::*;
use crate::ops::sort;

functions! { |ctx, call|
    /// Sorts each slice along `dim`, by default the last, and tells where each element came from.
    /// Ties keep their order, NaN is the largest value, and complex numbers go by modulus.
    maths sort {
        (values: Out, indices: OutIndices, x: Tensor, dim: Option<Dim>, descending: Option<bool>) =>
            sort::sort(ctx, values, indices, x, dim, descending == Some(true)),
    }
    /// The `k` smallest or largest elements of each slice, as `sort` would give them, whatever `sorted` says.
    maths topk {
        (values: Out, indices: OutIndices, x: Tensor, k: usize = 1, dim: Option<Dim>, largest: Option<bool>,
            sorted: Option<bool>) => sort::topk(ctx, values, indices, x, k, dim, largest == Some(true)),
    }
    /// The `k`-th smallest element of each slice.
    maths kthvalue {
        (values: Out, indices: OutIndices, x: Tensor, k: usize, dim: Option<Dim>) =>
            sort::kthvalue(ctx, values, indices, x, k, dim),
    }
    /// The middle element of each sorted slice, or the lower of the two middle ones.
    maths median {
        (values: Out, indices: OutIndices, x: Tensor, dim: Option<Dim>) => sort::median(ctx, values, indices, x, dim),
    }
    /// The smallest of the most frequent values of each slice, and its last index.
    maths mode {
        (values: Out, indices: OutIndices, x: Tensor, dim: Option<Dim>) => sort::mode(ctx, values, indices, x, dim),
    }
}
