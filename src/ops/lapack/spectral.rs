//! Eigenvalues and singular values, with their vectors.

use super::orient::{orient, orient_eigenvectors};
use super::results::{Order, deliver};
use super::work::Work;
use super::{matrix_sizes, square_side};
use crate::backend::pointwise::table::{DIV, MUL_VALUE};
use crate::context::Context;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::copy::clone;
use crate::ops::reduce::norm_all;
use crate::tensor::Tensor;

/// Of a Hermitian matrix, of which one triangle is read. `vectors` is left alone unless it is wanted.
pub fn symeig(
    ctx: &Context,
    values: &mut Tensor,
    vectors: &mut Tensor,
    a: &Tensor,
    wants_vectors: bool,
    upper: bool,
) -> Result<()> {
    let (side, work) = (square_side(a)?, Work::new(ctx, vectors.class(), &[a])?);
    let (v, found) = (work.keep_triangle(work.adjoint_if(upper, a)?, false)?, work.real().vector(side)?);
    check_finite(&work, &v)?;
    // SAFETY: the matrix is square, with a value for each row.
    work.run([&v, &found], |on, [a, values]| unsafe { on.hermitian_eigen(a, values, wants_vectors) })?;
    if !wants_vectors {
        return deliver(ctx, &[a], &mut [(values, &found, Order::Rows)]);
    }
    orient(&work, &v)?;
    deliver(ctx, &[a], &mut [(values, &found, Order::Rows), (vectors, &v, Order::Columns)])
}

/// A real matrix's eigenvalues come as rows of (re, im). `vectors` is left alone unless it is wanted.
pub fn eig(ctx: &Context, values: &mut Tensor, vectors: &mut Tensor, a: &Tensor, wants_vectors: bool) -> Result<()> {
    let (side, work) = (square_side(a)?, Work::new(ctx, values.class(), &[a])?);
    let (copy, found) = (work.copy(a)?, work.complex().vector(side)?);
    check_finite(&work, &copy)?;
    // The pairs are copied, since a view of a complex storage could never be resized.
    let shown = || if work.class.dtype.is_complex() { Ok(found.clone()) } else { clone(ctx, &found.as_pairs()?) };
    if !wants_vectors {
        // SAFETY: the matrix is square, with a value for each row.
        work.run([&copy, &found], |on, [a, values]| unsafe { on.eigen(a, values, None) })?;
        return deliver(ctx, &[a], &mut [(values, &shown()?, Order::Rows)]);
    }
    let v = work.matrix(side, side)?;
    // SAFETY: as above, and the vectors have its shape.
    work.run([&copy, &found, &v], |on, [a, values, vectors]| unsafe { on.eigen(a, values, Some(vectors)) })?;
    orient_eigenvectors(&work, &v, &found)?;
    ensure!(largest_modulus(&work, &v)?.is_finite(), "A is too far from having a basis of eigenvectors: they overflow");
    deliver(ctx, &[a], &mut [(values, &shown()?, Order::Rows), (vectors, &v, Order::Columns)])
}

/// `a = u diag(s) v'`, with `u` and `v` square if `full`.
pub fn svd(ctx: &Context, [u, s, v]: [&mut Tensor; 3], a: &Tensor, full: bool) -> Result<()> {
    let ([rows, columns], work) = (matrix_sizes(a)?, Work::new(ctx, u.class(), &[a])?);
    let (long, short, is_wide) = (rows.max(columns), rows.min(columns), rows < columns);
    let (tall, wanted) = (work.adjoint_if(is_wide, a)?, if full { long } else { short });
    let largest = check_finite(&work, &tall)?;
    let polar = Work { class: work.class.with(work.class.dtype.double()), ..work };
    // Rounding to single precision would hide this much.
    let tolerance = if u.dtype().part() == DType::Double { 0.0 } else { 1e-9 };
    let (work, [left, values, right]) = match by_polar(&polar, &tall, largest, wanted, tolerance) {
        Ok(Some(factors)) => (polar, factors),
        // The other way needs less room.
        Err(error) if !error.is_out_of_memory() => return Err(error),
        _ => (work, by_bidiagonal(&work, &tall, wanted)?),
    };
    let (left, right) = if is_wide { (right, left) } else { (left, right) };

    // A column of `v` follows its partner in `u`; one that has none is oriented alone.
    let phases = orient(&work, &left)?.narrow(1, 0, short)?;
    work.update(&right.narrow(1, 0, short)?, &DIV, &[&phases], &[])?;
    if full && is_wide {
        orient(&work, &right.narrow(1, short, long - short)?)?;
    }
    deliver(ctx, &[a], &mut [(u, &left, Order::Columns), (s, &values, Order::Rows), (v, &right, Order::Rows)])
}

/// Room for `u`, with so many columns, `s` and `v`.
fn factors_of(work: &Work, tall: &Tensor, columns: usize) -> Result<[Tensor; 3]> {
    let [long, short] = matrix_sizes(tall)?;
    Ok([work.matrix(long, columns)?, work.real().vector(short)?, work.matrix(short, short)?])
}

/// Overwrites the matrix.
fn by_bidiagonal(work: &Work, tall: &Tensor, columns: usize) -> Result<[Tensor; 3]> {
    let [u, values, vh] = factors_of(work, tall, columns)?;
    // SAFETY: the matrix is not wider than tall, and the others were sized for it.
    work.run([tall, &values, &u, &vh], |on, [a, values, u, vh]| unsafe { on.svd(a, values, u, vh) })?;
    Ok([u, values, work.adjoint_if(true, &vh)?])
}

/// Gives nothing where the other way is quicker, or this one is less exact than `tolerance`.
fn by_polar(work: &Work, tall: &Tensor, largest: f64, columns: usize, tolerance: f64) -> Result<Option<[Tensor; 3]>> {
    const MIN_SIDE: usize = 32;
    if !work.class.cuda || tall.sizes()[1] < MIN_SIDE || !largest.is_normal() || !work.ctx.devices.are_real()? {
        return Ok(None);
    }
    let (scaled, [u, values, v]) = (work.copy(tall)?, factors_of(work, tall, columns)?);
    // A power of two changes no digit.
    let scale = largest.log2().floor().min(1022.0).exp2();
    work.update(&scaled, &MUL_VALUE, &[], &[scale.recip().into()])?;
    // SAFETY: as in `by_bidiagonal`.
    let error = work.run([&scaled, &values, &u, &v], |on, [a, s, u, v]| unsafe { on.polar_svd(a, s, u, v) })?;
    work.update(&values, &MUL_VALUE, &[], &[scale.into()])?;
    Ok(error.filter(|&error| error <= tolerance).map(|_| [u, values, v]))
}

/// Gives the largest modulus.
pub(super) fn check_finite(work: &Work, a: &Tensor) -> Result<f64> {
    let largest = largest_modulus(work, a)?;
    ensure!(largest.is_finite(), "A holds a value that is not finite");
    Ok(largest)
}

fn largest_modulus(work: &Work, x: &Tensor) -> Result<f64> {
    // In the order of memory, which needs no planning.
    let x = if x.is_contiguous() { x } else { &x.transpose(x.rank() - 2, x.rank() - 1)? };
    Ok(norm_all(work.ctx, x, f64::INFINITY)?.to())
}
