//! Building tensors by a rule, or from other tensors.

use super::prelude::*;
use crate::ops::cat::cat;
use crate::ops::construct;

functions! { |ctx, call|
    /// Joins tensors along `dim`, by default their last. A missing dimension has size 1; empty tensors are left out.
    maths cat {
        (res: Out, x: Tensor, y: Tensor, dim: i64 = -1) => cat(ctx, res, [x, y].into_iter(), dim),
        (res: Out, list: Tensors, dim: i64 = -1) => cat(ctx, res, list.iter(), dim),
    }
    /// The numbers from `start` in steps, as far as `stop`.
    maths range {
        (res: Dst, start: Scalar, stop: Scalar, step: Scalar = 1) => construct::range(ctx, res, start, stop, step),
    }
    /// Evenly spaced numbers from `start` to `stop`.
    maths linspace for INEXACT {
        (res: Dst, start: Scalar, stop: Scalar, count: i64 = 100) =>
            construct::spaced(ctx, res, [start, stop], count, false),
    }
    /// 10 to the power of evenly spaced numbers from `start` to `stop`.
    maths logspace for INEXACT {
        (res: Dst, start: Scalar, stop: Scalar, count: i64 = 100) =>
            construct::spaced(ctx, res, [start, stop], count, true),
    }
    /// A matrix of zeros with ones on its diagonal, square unless `columns` is given.
    maths eye { (res: Dst, rows: i64, columns: i64 = 0) => construct::eye(ctx, res, rows, columns) }
    /// A matrix's diagonal `k` places above the main one, or the square matrix that has a vector there.
    maths diag { (res: Out, x: Tensor, k: i64 = 0) => construct::diag(ctx, res, x, k) }
    /// A matrix with zeros above its diagonal `k`.
    maths tril { (res: Out, x: Tensor, k: i64 = 0) => construct::triangle(ctx, res, x, i64::MIN, k) }
    /// A matrix with zeros below its diagonal `k`.
    maths triu { (res: Out, x: Tensor, k: i64 = 0) => construct::triangle(ctx, res, x, k, i64::MAX) }
    /// The cross products of the vectors along `dim`, by default the first dimension of size 3.
    maths cross {
        (res: Out, x: Tensor, y: Tensor, dim: usize = 0) => construct::cross(ctx, res, x, y, dim.checked_sub(1)),
    }
    /// `gain` times the squared distance from each row of `x` to each row of `y`.
    maths match { (res: Dst, x: Tensor, y: Tensor, gain: f64 = 1) => construct::distances(ctx, res, x, y, gain) }
}
