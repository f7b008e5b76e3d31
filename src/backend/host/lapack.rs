//! Factorizations in host memory, by faer.

use rcutorch_dense::{Lapack as Dense, Matrix};

use super::blas::buffers;
use super::{Host, check_room, threads};
use crate::backend::lapack::{BadPivot, Columns, Lapack, Triangle, no_convergence};
use crate::backend::math::sign;
use crate::dtype::{Element, with_dtype};
use crate::error::Result;

/// Below this many elements in every operand, waking the pool costs more than it gains.
const SMALL: usize = 1 << 13;

/// The most columns that faer and our reflectors work on at once.
const PANEL: usize = 128;

/// Runs `$body` with `$T` as the operands' type, where faer finds our threads. `$room` is that of `prepare`.
macro_rules! in_pool {
    ([$first:ident $(, $other:ident)*], $room:expr, $T:ident => $body:expr) => {{
        let work = || with_dtype!($first.dtype, [Double ZDouble], $T => $body);
        let is_small = [$first $(, $other)*].iter().all(|x| x.rows * x.columns < SMALL);
        prepare(&[$first $(, $other)*], $room, !is_small)?;
        match (!is_small).then(threads::pool).flatten() {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }};
}

/// faer aborts without memory, so this asks first: for `room` elements, and for panels along the operands' sides.
fn prepare(operands: &[Columns], room: usize, in_pool: bool) -> Result<()> {
    let (first, columns) = (operands[0], operands.iter().fold(0, |most, x| x.columns.max(most)));
    let depth = first.rows.min(first.columns);
    buffers::claim((first.rows * columns).saturating_mul(depth), in_pool)?;
    check_room((room + (depth.min(PANEL) + 2) * (first.rows + 4 * columns)) * first.dtype.size())
}

fn squares(count: usize, a: &Columns) -> usize {
    count * a.columns * a.columns
}

/// Each operand is turned into a slice once, for the length of one primitive.
fn elements<T: Element>(x: &Columns) -> &'static mut [T] {
    assert_eq!(T::DTYPE, x.dtype);
    // SAFETY: by the rules of `Columns` the range is live, and apart from every other operand.
    unsafe { std::slice::from_raw_parts_mut(x.address.get() as *mut T, (x.columns - 1) * x.pitch + x.rows) }
}

fn matrix<T: Element>(x: &Columns) -> Matrix<'static, T> {
    Matrix { data: elements(x), rows: x.rows, columns: x.columns, stride: x.pitch }
}

impl Lapack for Host {
    unsafe fn lu_solve(&self, a: Columns, b: Columns) -> Result<BadPivot> {
        Ok(in_pool!([a, b], 0, T => T::lu_solve(matrix(&a), matrix(&b))).err().map(|pivot| pivot.0))
    }

    unsafe fn triangular_solve(&self, a: Columns, triangle: Triangle, b: Columns) -> Result<()> {
        in_pool!([a, b], 0, T => T::triangular_solve(matrix(&a), triangle, matrix(&b)));
        Ok(())
    }

    unsafe fn cholesky(&self, a: Columns) -> Result<BadPivot> {
        Ok(in_pool!([a], 0, T => T::cholesky(matrix(&a))).err().map(|pivot| pivot.0))
    }

    unsafe fn qr(&self, a: Columns, tau: Columns) -> Result<()> {
        in_pool!([a], 0, T => T::qr(matrix(&a), elements(&tau)));
        Ok(())
    }

    unsafe fn apply_q(&self, reflectors: Columns, tau: Columns, adjoint: bool, c: Columns) -> Result<()> {
        in_pool!([reflectors, c], 0, T => T::apply_q(matrix(&reflectors), elements(&tau), adjoint, matrix(&c)));
        Ok(())
    }

    unsafe fn hermitian_eigen(&self, a: Columns, values: Columns, vectors: bool) -> Result<()> {
        in_pool!([a], squares(if vectors { 5 } else { 2 }, &a), T => T::hermitian_eigen(matrix(&a), elements(&values), vectors)).map_err(|_| no_convergence())
    }

    unsafe fn eigen(&self, a: Columns, values: Columns, vectors: Option<Columns>) -> Result<()> {
        prepare(&[a], squares(if vectors.is_some() { 6 } else { 3 }, &a), false)?;
        // In one thread: with more, rounding would decide the order of the eigenvalues differently.
        with_dtype!(a.dtype, [Double ZDouble], T => {
            T::eigen(matrix(&a), elements(&values), vectors.as_ref().map(matrix))
        })
        .map_err(|_| no_convergence())
    }

    unsafe fn svd(&self, a: Columns, values: Columns, u: Columns, vh: Columns) -> Result<()> {
        in_pool!([a, u], a.rows * a.columns + squares(9, &a), T => T::svd(matrix(&a), elements(&values), matrix(&u), matrix(&vh)))
            .map_err(|_| no_convergence())
    }
}

impl Host {
    /// Divides each real column by the sign of its first entry that is at least `tie` times its largest, and keeps that
    /// sign. For a small matrix, the ops that do so elsewhere would take longer than its factorization.
    ///
    /// # Safety
    /// As for any primitive.
    pub unsafe fn orient(&self, vectors: Columns, signs: Columns, tie: f64) -> Result<()> {
        for (column, kept) in elements::<f64>(&vectors).chunks_mut(vectors.pitch).zip(elements::<f64>(&signs)) {
            let column = &mut column[..vectors.rows];
            let least = tie * column.iter().fold(0.0, |largest, x| x.abs().max(largest));
            let leader = sign(column.iter().copied().find(|x| x.abs() >= least).unwrap_or(f64::NAN));
            column.iter_mut().for_each(|x| *x /= leader);
            *kept = leader;
        }
        Ok(())
    }

    /// As `cholesky` with complete pivoting, which cuSOLVER lacks. Gives the order of the rows, or the position of
    /// the first pivot of `tolerance` or less.
    ///
    /// # Safety
    /// As for any primitive.
    pub unsafe fn pivoted_cholesky(&self, a: Columns, tolerance: f64) -> Result<Result<Vec<usize>, usize>> {
        Ok(in_pool!([a], 0, T => T::pivoted_cholesky(matrix(&a), tolerance)).map_err(|pivot| pivot.0))
    }
}
