//! Square systems: general ones by LU, and triangular ones.

use super::results::{Order::Columns, deliver};
use super::work::Work;
use super::{Turn, right_sides, square_side};
use crate::backend::lapack::Triangle;
use crate::context::Context;
use crate::error::{Result, bail};
use crate::tensor::Tensor;

pub fn gesv(ctx: &Context, solution: &mut Tensor, factors: &mut Tensor, b: &Tensor, a: &Tensor) -> Result<()> {
    square_side(a)?;
    let work = Work::new(ctx, solution.class(), &[a, b])?;
    let (x, lu) = (work.copy(&right_sides(b, a)?)?, work.copy(a)?);
    solve_by_lu(&work, &lu, &x)?;
    deliver(ctx, &[a, b], &mut [(solution, &x, Columns), (factors, &lu, Columns)])
}

pub fn inverse(ctx: &Context, result: &mut Tensor, a: &Tensor) -> Result<()> {
    let (side, work) = (square_side(a)?, Work::new(ctx, result.class(), &[a])?);
    let x = work.identity(side, side)?;
    solve_by_lu(&work, &work.copy(a)?, &x)?;
    deliver(ctx, &[a], &mut [(result, &x, Columns)])
}

fn solve_by_lu(work: &Work, a: &Tensor, b: &Tensor) -> Result<()> {
    // SAFETY: `a` is square, with as many rows as `b`.
    match work.run([a, b], |on, [a, b]| unsafe { on.lu_solve(a, b) })? {
        Some(pivot) => bail!("A is singular: U({0},{0}) is zero in its LU factorization", pivot + 1),
        None => Ok(()),
    }
}

/// The second result is a copy of `a`.
pub fn trtrs(
    ctx: &Context,
    [solution, a_copy]: [&mut Tensor; 2],
    b: &Tensor,
    a: &Tensor,
    upper: bool,
    turn: Turn,
    unit_diagonal: bool,
) -> Result<()> {
    square_side(a)?;
    let work = Work::new(ctx, solution.class(), &[a, b])?;
    let (x, triangle) = (work.copy(&right_sides(b, a)?)?, work.copy(a)?);
    if !unit_diagonal {
        check_diagonal(&work, &triangle)?;
    }
    let conjugate = || if turn == Turn::Transpose { work.conjugate(&x) } else { Ok(()) };
    conjugate()?;
    work.substitute(&triangle, Triangle { upper, adjoint: turn != Turn::None, unit_diagonal }, &x)?;
    conjugate()?;
    deliver(ctx, &[a, b], &mut [(solution, &x, Columns), (a_copy, &triangle, Columns)])
}

pub fn check_diagonal(work: &Work, triangle: &Tensor) -> Result<()> {
    match work.zero_on_diagonal(triangle)? {
        Some(at) => bail!("A is singular: A({at},{at}) is zero"),
        None => Ok(()),
    }
}
