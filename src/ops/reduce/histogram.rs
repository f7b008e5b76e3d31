//! Histograms of a whole tensor, and of each row of a matrix.

use super::{fold_all, integers};
use crate::backend::View;
use crate::backend::reduce::{Fold, binning_type};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Result, ensure};
use crate::ops::copy::in_shape;
use crate::ops::output::Output;
use crate::ops::pointwise::fill;
use crate::tensor::Tensor;

pub fn histc(ctx: &Context, result: &mut Tensor, x: &Tensor, bins: usize, range: [f64; 2]) -> Result<()> {
    x.check_work()?;
    let row = if x.is_empty() { x.clone() } else { in_shape(ctx, x, &[1, x.count()])? };
    count_rows(ctx, result, &[bins], &row, range)
}

pub fn bhistc(ctx: &Context, result: &mut Tensor, x: &Tensor, bins: usize, range: [f64; 2]) -> Result<()> {
    ensure!(x.rank() == 2, "the input must be a 2d tensor, not {}D", x.rank());
    x.check_work()?;
    count_rows(ctx, result, &[x.sizes()[0], bins], x, range)
}

/// Counts in Longs, since a float stops growing at 2^24. The last of `sizes` is the number of bins.
fn count_rows(ctx: &Context, result: &mut Tensor, sizes: &[usize], x: &Tensor, range: [f64; 2]) -> Result<()> {
    let bins = sizes[sizes.len() - 1];
    ensure!(bins > 0, "the number of bins must be at least 1");
    // Floats and doubles round a large count, as they do any sum.
    if !matches!(result.dtype(), DType::Long | DType::Float | DType::Double) {
        let mut counts = Tensor::empty(x.class().with(DType::Long));
        count_rows(ctx, &mut counts, sizes, x, range)?;
        return integers::store(ctx, result, &counts);
    }
    let range = resolve_range(ctx, x, range)?;
    let counts = Output::contiguous(ctx, result, x.class().with(DType::Long), sizes, &[x])?;
    fill(ctx, &counts, Scalar::ZERO)?;
    if !x.is_empty() {
        let on = ctx.on(x.class())?;
        let matrix = View { sizes: &[x.sizes()[0], bins], strides: &[bins, 1], ..on.write(&counts)? };
        // SAFETY: the counts are contiguous Longs, with a row for each of the matrix `x`.
        unsafe { on.histogram(matrix, on.read(x)?, range) }?;
    }
    counts.commit(ctx)
}

/// Equal ends stand for the range of the elements, which is widened if it is one point.
fn resolve_range(ctx: &Context, x: &Tensor, range: [f64; 2]) -> Result<[f64; 2]> {
    let rounded = |end: f64| Scalar::Float(end).rounded_to(binning_type(x.dtype())).to::<f64>();
    let [mut low, mut high] = range.map(rounded);
    if low == high {
        (low, high) = (fold_all(ctx, Fold::Min, x)?.to(), fold_all(ctx, Fold::Max, x)?.to());
    }
    if low == high {
        // Far from 0, a step of 1 would be lost in rounding.
        let step = if rounded(high.abs() + 1.0) > high.abs() { 1.0 } else { high.abs() / 1024.0 };
        (low, high) = (rounded(low - step), rounded(high + step));
    }
    ensure!(rounded(high - low).is_finite(), "the range from {low:e} to {high:e} is not finite");
    ensure!(low < high, "the range from {low} to {high} runs backwards");
    Ok([low, high])
}
