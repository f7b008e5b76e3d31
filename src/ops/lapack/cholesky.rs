//! Cholesky factors, and what is solved with them. The work is on the lower factor; the upper is its adjoint.

use super::results::{Order, deliver};
use super::solve::check_diagonal;
use super::work::Work;
use super::{right_sides, square_side};
use crate::backend::host::Host;
use crate::backend::lapack::Triangle;
use crate::backend::pointwise::table::{ADD, MUL_VALUE};
use crate::class::{Class, Device};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Error, Result, bail, ensure};
use crate::ops::copy::from_slice;
use crate::tensor::Tensor;

pub fn potrf(ctx: &Context, result: &mut Tensor, a: &Tensor, upper: bool) -> Result<()> {
    square_side(a)?;
    let work = Work::new(ctx, result.class(), &[a])?;
    let lower = work.adjoint_if(upper, a)?;
    // SAFETY: the matrix is square.
    let bad_pivot = match work.run([&lower], |on, [a]| unsafe { on.cholesky(a) })? {
        None if work.class.cuda => work.read_diagonal(&lower)?.iter().position(|pivot| !pivot.is_finite()),
        stopped => stopped,
    };
    if let Some(pivot) = bad_pivot {
        bail!("the leading minor of order {} is not positive definite", pivot + 1);
    }
    deliver(ctx, &[a], &mut [(result, &factor(&work, lower, upper)?, Order::Columns)])
}

/// With complete pivoting, on the host. Without a tolerance, or with a negative one, it is the rounding error.
pub fn pstrf(
    ctx: &Context,
    result: &mut Tensor,
    pivots: &mut Tensor,
    a: &Tensor,
    upper: bool,
    tolerance: Option<f64>,
) -> Result<()> {
    let tolerance = tolerance.unwrap_or(-1.0);
    ensure!(!tolerance.is_nan(), "the tolerance is NaN");
    let (side, work) = (square_side(a)?, Work::new(ctx, Class::host(result.dtype()), &[a])?);
    let lower = work.adjoint_if(upper, a)?;
    let epsilon = if result.dtype().part() == DType::Float { f32::EPSILON.into() } else { f64::EPSILON };
    let largest = work.read_diagonal(&lower)?.iter().fold(0.0, |largest, value| value.re.max(largest));
    let tolerance = if tolerance < 0.0 { side as f64 * epsilon / 2.0 * largest } else { tolerance };
    // SAFETY: the matrix is square, and on the host.
    let order = work.run([&lower], |_, [a]| unsafe { Host.pivoted_cholesky(a, tolerance) })?.map_err(|rank| {
        Error::invalid(format_args!(
            "A is rank deficient or not positive semidefinite: {rank} of {side} pivots are usable"
        ))
    })?;
    let order: Vec<i32> = order.iter().map(|&row| row as i32 + 1).collect();
    let (order, factor) = (from_slice(ctx, Device::Host, &[side], &order)?, factor(&work, lower, upper)?);
    deliver(ctx, &[a], &mut [(result, &factor, Order::Columns), (pivots, &order, Order::Rows)])
}

/// The factor that was asked for, with zeros in its other triangle.
fn factor(work: &Work, lower: Tensor, upper: bool) -> Result<Tensor> {
    work.keep_triangle(if upper { work.adjoint_if(true, &lower)? } else { lower }, upper)
}

pub fn potrs(ctx: &Context, result: &mut Tensor, b: &Tensor, factor: &Tensor, upper: bool) -> Result<()> {
    square_side(factor)?;
    let work = Work::new(ctx, result.class(), &[factor, b])?;
    let x = work.copy(&right_sides(b, factor)?)?;
    solve_with_factor(&work, factor, upper, &x)?;
    deliver(ctx, &[factor, b], &mut [(result, &x, Order::Columns)])
}

pub fn potri(ctx: &Context, result: &mut Tensor, factor: &Tensor, upper: bool) -> Result<()> {
    let (side, work) = (square_side(factor)?, Work::new(ctx, result.class(), &[factor])?);
    let x = work.identity(side, side)?;
    solve_with_factor(&work, factor, upper, &x)?;
    // The mean with its adjoint is Hermitian to the last bit.
    work.update(&x, &MUL_VALUE, &[], &[0.5.into()])?;
    work.update(&x, &ADD, &[&work.adjoint_if(true, &x)?], &[])?;
    deliver(ctx, &[factor], &mut [(result, &x, Order::Columns)])
}

fn solve_with_factor(work: &Work, factor: &Tensor, upper: bool, b: &Tensor) -> Result<()> {
    let factor = work.copy(factor)?;
    check_diagonal(work, &factor)?;
    [upper, !upper]
        .into_iter()
        .try_for_each(|adjoint| work.substitute(&factor, Triangle { upper, adjoint, unit_diagonal: false }, b))
}
