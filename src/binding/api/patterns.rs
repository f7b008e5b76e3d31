//! Building tensors by a rule, or from other tensors.

use super::prelude::*;
use crate::binding::options::each_option;
use crate::error::{bail, ensure};
use crate::ops::cat::cat;
use crate::ops::{construct, grids, shape};

functions! { |ctx, call|
    /// Joins tensors along `dim`, by default their last. A missing dimension has size 1; empty tensors are left out.
    maths cat {
        (res: Out, x: Tensor, y: Tensor, dim: i64 = -1) => cat(ctx, res, [x, y].into_iter(), dim),
        (res: Out, list: Tensors, dim: i64 = -1) => cat(ctx, res, list.iter(), dim),
    }
    /// Joins tensors of one shape along a new dimension, which is `dim` of the result.
    maths stack { (res: Out, list: Tensors, dim: i64 = 1) => shape::stack(ctx, res, list, dim) }
    /// For each vector, its values at every point of the grid that they span. A table of options may follow them:
    /// `indexing`, `'xy'` or `'ij'`, and `copy = false` for expanded views.
    torch meshgrid { (vectors: Rest) -> "Tensor ..." => meshgrid(ctx, vectors) }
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
    /// The cross products of the vectors along `dim`, by default the first dimension of size 3. As in Torch7, a
    /// negative `dim` means that too.
    maths cross {
        (res: Out, x: Tensor, y: Tensor, dim: i64 = 0) =>
            construct::cross(ctx, res, x, y, usize::try_from(dim - 1).ok()),
    }
    /// `gain` times the squared distance from each row of `x` to each row of `y`.
    maths match { (res: Dst, x: Tensor, y: Tensor, gain: f64 = 1) => construct::distances(ctx, res, x, y, gain) }
}

fn meshgrid(ctx: &Context, mut args: &[Arg]) -> Result<Value> {
    let (mut is_cartesian, mut copies) = (true, true);
    if let [vectors @ .., Arg::Table(options)] = args
        && options.len() == 0
    {
        args = vectors;
        each_option(Some(*options), &["indexing", "copy"], |option, value| match (option, value) {
            ("copy", _) => value.boolean().map(|copy| copies = copy),
            (_, Arg::String(order @ (b"xy" | b"ij"))) => {
                is_cartesian = order == b"xy";
                Ok(())
            }
            _ => bail!("'xy' or 'ij' expected"),
        })?;
    }
    ensure!(!args.is_empty(), "at least one vector expected");
    let axes = args.iter().map(Arg::tensor).collect::<Result<Vec<_>>>()?;
    Ok(Value::Many(grids::mesh(ctx, &axes, is_cartesian, copies)?.into_iter().map(Value::from).collect()))
}
