//! Distinct values, counts, places, quantiles and differences, as in NumPy.

use super::image::choice;
use super::prelude::*;
use super::rearranging::every_dim;
use crate::binding::lua;
use crate::binding::options::each_option;
use crate::dtype::DType;
use crate::error::{Shape, ensure};
use crate::ops::copy::{in_shape, single, to_vec};
use crate::ops::reduce::only_element;
use crate::ops::statistics::{Extras, bincount, differences, quantiles, search_sorted, unique};

functions! { |ctx, call|
    /// The distinct values, ascending. The options `index`, `inverse` and `counts` each add a result, in that order.
    maths unique for REAL {
        (x: Tensor, options: Option<Table>) -> "Tensor ..." =>
            Ok(Value::Many(unique(ctx, x, extras(options)?)?.into_iter().map(Value::from).collect())),
    }
    /// How often each number from 1 up occurs in a vector, or the sum of its weights as a double.
    maths bincount for INTEGER {
        (x: Tensor, weights: Option<Real>, minlength: usize = 0) -> "Tensor" => bincount(ctx, x, weights, minlength),
    }
    /// The index that each value would have in a sorted vector, if put to the `'left'` or `'right'` of its equals.
    maths searchsorted for REAL {
        (sorted: Tensor, values: Real, side: Text = "left") -> "LongTensor" =>
            search_sorted(ctx, sorted, values, is_right(side)?),
        (sorted: Tensor, value: Scalar, side: Text = "left") -> "integer" => {
            let value = single(ctx, sorted.class().beside(value), value)?;
            only_element(ctx, &search_sorted(ctx, sorted, &value, is_right(side)?)?)
        },
    }
    /// The value below which a fraction `q` of the elements lie, interpolated linearly. `q` may be a list or a vector.
    /// Along dimensions, the first of them gets an entry for each fraction.
    maths quantile for REAL {
        (x: Tensor, q: f64) -> "number" => only_element(ctx, &quantiles(ctx, x, &[q], &every_dim(x), DType::Double)?),
        (x: Tensor, q: Any, dims: Option<DimList>) -> "Tensor" => {
            let found = quantiles(ctx, x, &fractions(ctx, q)?, dims.unwrap_or(&every_dim(x)), x.dtype().fractional())?;
            if dims.is_some() { Ok(found) } else { in_shape(ctx, &found, &[found.count()]) }
        },
    }
    /// Each element less the one before it along `dim`, the last by default, `order` times over.
    maths diff {
        (x: Tensor, order: usize = 1, dim: Option<Dim>) -> "Tensor" =>
            differences(ctx, x, order, dim.unwrap_or(x.rank().saturating_sub(1))),
    }
}

fn extras(options: Option<lua::Table>) -> Result<Extras> {
    let mut extras = Extras::default();
    each_option(options, &["index", "inverse", "counts"], |option, value| {
        *match option {
            "index" => &mut extras.index,
            "inverse" => &mut extras.inverse,
            _ => &mut extras.counts,
        } = value.boolean()?;
        Ok(())
    })?;
    Ok(extras)
}

fn is_right(side: &str) -> Result<bool> {
    choice("side", side, &[("left", false), ("right", true)])
}

fn fractions(ctx: &Context, q: Arg) -> Result<Vec<f64>> {
    let Ok(vector) = q.tensor() else { return q.list("fractions", |fraction| fraction.number()) };
    ensure!(vector.rank() <= 1, "a vector of fractions expected, but the size is {}", Shape(vector.sizes()));
    to_vec(ctx, &vector)
}
