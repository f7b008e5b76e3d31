//! Reductions, of whole tensors to numbers and along a dimension.

mod histogram;
mod integers;
mod lines;

pub use histogram::{bhistc, histc};
pub use lines::{layer_norm, normalise, scan};

use std::borrow::Cow;

use super::construct::diagonal;
use super::copy::{clone, converted, in_shape};
use super::output::{Output, check_holds};
use super::pointwise;
use crate::backend::pointwise::table::{DIV_VALUE, GE_VALUE, MUL};
use crate::backend::reduce::{Fold, Reduction};
use crate::context::Context;
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, ensure};
use crate::layout::{Dims, same};
use crate::tensor::Tensor;

fn check_not_empty(x: &Tensor) -> Result<()> {
    ensure!(!x.is_empty(), "empty Tensor: it must have at least one element");
    Ok(())
}

fn norm_of(power: f64) -> Result<Reduction> {
    ensure!(!power.is_nan(), "the power of a norm cannot be NaN");
    Ok(Reduction::norm(power))
}

/// The variance of `count` elements, or its root.
#[derive(Clone, Copy)]
pub struct Variance {
    pub biased: bool,
    pub root: bool,
}

impl Variance {
    fn of(self, count: usize) -> Reduction {
        Reduction {
            divisor: (count - usize::from(!self.biased)) as f64,
            root: self.root,
            ..Reduction::of(Fold::Spread)
        }
    }
}

/// Reduces one tensor, or two of one shape and class. With no elements, it gives what changes no other total.
fn total(ctx: &Context, reduction: &Reduction, x: &Tensor, y: Option<&Tensor>) -> Result<Scalar> {
    if x.is_empty() {
        let value = match reduction.fold {
            Fold::Product => Scalar::ONE,
            Fold::LogSumExp => f64::NEG_INFINITY.into(),
            _ => Scalar::ZERO,
        };
        return Ok(value.rounded_to(reduction.total_type(x.dtype())));
    }
    x.check_work()?;
    let on = ctx.on(x.class())?;
    // SAFETY: two inputs have one shape and class.
    unsafe {
        match y {
            None => on.reduce_all(reduction, &[on.read(x)?]),
            Some(y) => on.reduce_all(reduction, &[on.read(x)?, on.read(y)?]),
        }
    }
}

/// Reduces two tensors whose elements pair in row-major order. One may be real when the other is complex.
fn total_of_pairs(ctx: &Context, reduction: &Reduction, x: &Tensor, y: &Tensor) -> Result<Scalar> {
    if x.count() != y.count() {
        return Err(Error::shapes("sizes do not match", x.sizes(), y.sizes()));
    }
    let class = if y.dtype().is_complex() { y.class() } else { x.class() };
    let (mut x, mut y) = (converted(ctx, x, class)?, converted(ctx, y, class)?);
    if !same(x.sizes(), y.sizes()) {
        match x.reshaped(y.sizes()) {
            Some(view) => x = Cow::Owned(view),
            None => y = Cow::Owned(in_shape(ctx, &y, x.sizes())?),
        }
    }
    total(ctx, reduction, &x, Some(&y))
}

/// The sum, product, minimum or maximum of all elements.
pub fn fold_all(ctx: &Context, fold: Fold, x: &Tensor) -> Result<Scalar> {
    if matches!(fold, Fold::Min | Fold::Max) {
        check_not_empty(x)?;
    }
    total(ctx, &Reduction::of(fold), x, None)
}

pub fn mean_all(ctx: &Context, x: &Tensor) -> Result<Scalar> {
    check_not_empty(x)?;
    Ok(match fold_all(ctx, Fold::Sum, &*integers::summable(ctx, x)?)? {
        Scalar::Complex(sum) => Scalar::Complex(sum / x.count() as f64),
        sum => Scalar::Float(sum.to::<f64>() / x.count() as f64),
    })
}

pub fn variance_all(ctx: &Context, x: &Tensor, variance: Variance) -> Result<Scalar> {
    check_not_empty(x)?;
    total(ctx, &variance.of(x.count()), x, None)
}

pub fn norm_all(ctx: &Context, x: &Tensor, power: f64) -> Result<Scalar> {
    total(ctx, &norm_of(power)?, x, None)
}

pub fn dist(ctx: &Context, x: &Tensor, y: &Tensor, power: f64) -> Result<Scalar> {
    total_of_pairs(ctx, &norm_of(power)?, x, y)
}

/// The sum of `x * conj(y)`.
pub fn dot(ctx: &Context, x: &Tensor, y: &Tensor) -> Result<Scalar> {
    total_of_pairs(ctx, &Reduction::of(Fold::Dot), x, y)
}

pub fn equal(ctx: &Context, x: &Tensor, y: &Tensor) -> Result<bool> {
    if x.is_empty() || !same(x.sizes(), y.sizes()) {
        return Ok(same(x.sizes(), y.sizes()));
    }
    x.check_work()?;
    let class = if y.dtype().is_complex() { y.class() } else { x.class() };
    let (x, y) = (converted(ctx, x, class)?, converted(ctx, y, class)?);
    let on = ctx.on(class)?;
    // SAFETY: the two have one shape and class.
    unsafe { on.somewhere(false, &[on.read(&x)?, on.read(&y)?]) }.map(|differ| !differ)
}

/// The number of elements that are not 0, in a tensor that must have some.
pub fn count_nonzero(ctx: &Context, x: &Tensor) -> Result<usize> {
    check_not_empty(x)?;
    Ok(total(ctx, &Reduction::of(Fold::Count), x, None)?.to::<i64>() as usize)
}

/// Whether some element is 0, or else whether some is not, in a tensor that must have elements.
pub fn has_some(ctx: &Context, x: &Tensor, is_zero: bool) -> Result<bool> {
    check_not_empty(x)?;
    x.check_work()?;
    let on = ctx.on(x.class())?;
    // SAFETY: there is one input.
    unsafe { on.somewhere(is_zero, &[on.read(x)?]) }
}

pub fn trace(ctx: &Context, x: &Tensor) -> Result<Scalar> {
    ensure!(x.rank() == 2, "expected a matrix, got a {}D tensor", x.rank());
    fold_all(ctx, Fold::Sum, &diagonal(x, 0)?)
}

/// The sizes of `x` once `dims` are reduced.
fn reduced_sizes(x: &Tensor, dims: &[usize]) -> Result<Dims> {
    x.layout().check_dims(dims)?;
    check_not_empty(x).and(x.check_work())?;
    let mut sizes = Dims::from_slice(x.sizes());
    dims.iter().for_each(|&dim| sizes[dim] = 1);
    Ok(sizes)
}

/// The elements that go into each value.
fn slice_length(x: &Tensor, dims: &[usize]) -> Result<usize> {
    x.layout().check_dims(dims).map(|()| dims.iter().map(|&dim| x.sizes()[dim]).product())
}

pub fn along(ctx: &Context, reduction: &Reduction, result: &mut Tensor, x: &Tensor, dim: usize) -> Result<()> {
    over(ctx, reduction, result, x, &[dim])
}

/// Along several dimensions at once.
pub fn over(ctx: &Context, reduction: &Reduction, result: &mut Tensor, x: &Tensor, dims: &[usize]) -> Result<()> {
    over_as(ctx, reduction, reduction.value_type(x.dtype()), result, x, dims)
}

/// The primitive stores its values as `dtype`.
fn over_as(
    ctx: &Context,
    reduction: &Reduction,
    dtype: DType,
    result: &mut Tensor,
    x: &Tensor,
    dims: &[usize],
) -> Result<()> {
    let class = x.class().with(dtype);
    let output = Output::new(ctx, result, class, &reduced_sizes(x, dims)?, &[x])?;
    let on = ctx.on(class)?;
    // SAFETY: the output has the reduced sizes, and is apart.
    unsafe { on.reduce(reduction, on.read(x)?, &[on.write(&output)?]) }?;
    output.commit(ctx)
}

pub fn sum(ctx: &Context, result: &mut Tensor, x: &Tensor, dims: &[usize]) -> Result<()> {
    match integers::is_narrow(x.dtype()) {
        true => integers::store(ctx, result, &wide_sums(ctx, x, dims)?),
        false => over(ctx, &Reduction::of(Fold::Sum), result, x, dims),
    }
}

/// In the widest type of their kind.
fn wide_sums(ctx: &Context, x: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let sum = Reduction::of(Fold::Sum);
    new_over_as(ctx, &sum, sum.total_type(x.dtype()), x, dims)
}

fn new_over_as(ctx: &Context, reduction: &Reduction, dtype: DType, x: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let mut result = Tensor::empty(x.class().with(dtype));
    over_as(ctx, reduction, dtype, &mut result, x, dims).map(|()| result)
}

pub fn mean(ctx: &Context, result: &mut Tensor, x: &Tensor, dims: &[usize]) -> Result<()> {
    let divisor = slice_length(x, dims)? as f64;
    if !x.dtype().is_integer() {
        return over(ctx, &Reduction { divisor, ..Reduction::of(Fold::Sum) }, result, x, dims);
    }
    ensure!(result.dtype().is_float(), "a {} would truncate the means: give a floating-point result", result.class());
    let sums = wide_sums(ctx, &*integers::summable(ctx, x)?, dims)?;
    result.resize_result(ctx, sums.sizes())?;
    pointwise::run(ctx, ctx.device_for(x.class()), &DIV_VALUE, DType::Double, result, &[&sums], &[divisor.into()])
}

pub fn variance(ctx: &Context, result: &mut Tensor, x: &Tensor, dims: &[usize], variance: Variance) -> Result<()> {
    over(ctx, &variance.of(slice_length(x, dims)?), result, x, dims)
}

pub fn norm(ctx: &Context, result: &mut Tensor, x: &Tensor, power: f64, dims: &[usize]) -> Result<()> {
    over(ctx, &norm_of(power)?, result, x, dims)
}

/// In the type that `x` computes in.
pub fn wide_norms(ctx: &Context, x: &Tensor, power: f64, dim: usize) -> Result<Tensor> {
    new_over_as(ctx, &norm_of(power)?, x.dtype().compute(), x, &[dim])
}

/// A mask of the slices in which every element, or else some element, is not 0.
pub fn truth(ctx: &Context, x: &Tensor, dims: &[usize], of_all: bool) -> Result<Tensor> {
    let mut counts = Tensor::empty(x.class().with(DType::Long));
    over_as(ctx, &Reduction::of(Fold::Count), DType::Long, &mut counts, x, dims)?;
    let needed = if of_all { slice_length(x, dims)? } else { 1 };
    pointwise::evaluate(ctx, &GE_VALUE, &[&counts], &[Scalar::Int(needed as i64)])
}

pub fn log_sum_exp_all(ctx: &Context, x: &Tensor) -> Result<Scalar> {
    total(ctx, &Reduction::of(Fold::LogSumExp), &*converted(ctx, x, x.class().with(x.dtype().fractional()))?, None)
}

pub fn log_sum_exp(ctx: &Context, x: &Tensor, dims: &[usize]) -> Result<Tensor> {
    let mut result = Tensor::empty(x.class().with(x.dtype().fractional()));
    let x = converted(ctx, x, result.class())?;
    over(ctx, &Reduction::of(Fold::LogSumExp), &mut result, &x, dims).map(|()| result)
}

/// Where the minima or maxima along a dimension first occur.
pub fn places_of(ctx: &Context, fold: Fold, x: &Tensor, dim: usize) -> Result<Tensor> {
    let mut indices = Tensor::empty(x.class().with(DType::Long));
    extremes(ctx, fold, &mut Tensor::empty(x.class()), &mut indices, x, dim).map(|()| indices)
}

/// Where the minimum or maximum of all elements first occurs, in row-major order and counting from 1.
pub fn place_of(ctx: &Context, fold: Fold, x: &Tensor) -> Result<Scalar> {
    check_not_empty(x)?;
    only_element(ctx, &places_of(ctx, fold, &in_shape(ctx, x, &[x.count()])?, 0)?)
}

/// The value of a tensor of one element.
pub fn only_element(ctx: &Context, x: &Tensor) -> Result<Scalar> {
    x.storage().expect("it has an element").get(ctx, x.layout().offset())
}

/// The minima or maxima along a dimension, and their positions.
pub fn extremes(
    ctx: &Context,
    fold: Fold,
    values: &mut Tensor,
    indices: &mut Tensor,
    x: &Tensor,
    dim: usize,
) -> Result<()> {
    let sizes = reduced_sizes(x, &[dim])?;
    check_holds(indices, x.sizes()[dim])?;
    let values = Output::new(ctx, values, x.class(), &sizes, &[x])?;
    let indices = Output::new(ctx, indices, x.class().with(DType::Long), &sizes, &[x, &values])?;
    let on = ctx.on(x.class())?;
    // SAFETY: both outputs have the reduced sizes, and are apart.
    unsafe { on.reduce(&Reduction::of(fold), on.read(x)?, &[on.write(&values)?, on.write(&indices)?]) }?;
    values.commit(ctx)?;
    indices.commit(ctx)
}

/// Scales down each sub-tensor along `dim` whose norm is above `limit`.
pub fn renorm(ctx: &Context, result: &mut Tensor, x: &Tensor, power: f64, dim: usize, limit: f64) -> Result<()> {
    let mut sizes = Dims::from_elem(1, x.rank());
    sizes[dim] = x.layout().size(dim)?;
    ensure!(x.rank() > 1, "need at least 2 dimensions, got {}", x.rank());
    ensure!(power > 0.0, "non-positive-norm not supported: the power is {power}");
    ensure!(limit >= 0.0, "the largest norm cannot be {limit}");
    x.check_work()?;
    let factors = Tensor::new(ctx, x.class().with(x.dtype().compute().part()), &sizes)?;
    let on = ctx.on(x.class())?;
    // SAFETY: the factors are new, with the sizes of `x` or 1.
    unsafe {
        on.reduce(&Reduction { limit: Some(limit), ..Reduction::norm(power) }, on.read(x)?, &[on.write(&factors)?])
    }?;
    result.resize_result(ctx, x.sizes())?;
    // A view that repeats its elements would be scaled once for each repeat.
    let x = if result.overlaps_itself() { &clone(ctx, x)? } else { x };
    pointwise::apply(ctx, &MUL, result, &[x, &factors.expand(x.sizes())?], &[])
}
