//! Eigenvalues and singular values.

use faer::diag::DiagMut;
use faer::dyn_stack::StackReq;
use faer::linalg::evd::{self, ComputeEigenvectors, EvdError};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::linalg::{temp_mat_scratch, temp_mat_zeroed};
use faer::mat::AsMatMut;
use faer::perm::{swap_cols_idx, swap_rows_idx};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::schur::Schur;
use crate::substitution::eigenvectors;
use crate::{Field, NoConvergence, real, threads_for, with_scratch};

/// Half of the work here is in matrix-vector products, which threads help only in larger matrices.
fn threads_for_reduction<T>(a: MatRef<T>) -> Par {
    threads_for(a.nrows() * a.ncols() * 16)
}

fn wanted(vectors: bool) -> ComputeEigenvectors {
    if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

/// Divides a matrix by the power of two that it returns, to bring it near 1, where no square overflows or vanishes.
fn normalize<T: Field>(a: MatMut<T>) -> f64 {
    let scale = a.rb().norm_max().log2().floor().clamp(-1022.0, 1023.0).exp2();
    for column in a.col_iter_mut() {
        column.iter_mut().for_each(|value| *value = value.divided(scale));
    }
    scale
}

fn restore<T: Field>(found: &[T], scale: f64, values: &mut [f64]) {
    values.iter_mut().enumerate().for_each(|(i, value)| *value = found[i].re() * scale);
}

pub fn hermitian_eigen<T: Field>(a: MatMut<T>, values: &mut [f64], vectors: bool) -> Result<(), NoConvergence> {
    let (n, threads) = (a.nrows(), threads_for_reduction(a.rb()));
    let room = evd::self_adjoint_evd_scratch::<T>(n, wanted(vectors), threads, Default::default());
    with_scratch(temp_mat_scratch::<T>(n, n).and(room), |stack| {
        let ((mut lower, stack), mut found) = (temp_mat_zeroed::<T, _, _>(n, n, stack), vec![T::zero(); n]);
        let (mut lower, diagonal) = (lower.as_mat_mut(), DiagMut::from_slice_mut(&mut found));
        for j in 0..n {
            lower[(j, j)] = real(a[(j, j)].re());
            (j + 1..n).for_each(|i| lower[(i, j)] = a[(i, j)]);
        }
        let scale = normalize(lower.rb_mut());
        evd::self_adjoint_evd(lower.rb(), diagonal, vectors.then_some(a), threads, stack, Default::default())
            .map(|()| restore(&found, scale, values))
            .map_err(|_| NoConvergence)
    })
}

pub fn svd<T: Field>(
    mut a: MatMut<T>,
    values: &mut [f64],
    mut u: MatMut<T>,
    mut vh: MatMut<T>,
) -> Result<(), NoConvergence> {
    let ((m, n), threads) = (a.shape(), threads_for_reduction(a.rb()));
    let scale = normalize(a.rb_mut());
    let extent = if u.ncols() == m { ComputeSvdVectors::Full } else { ComputeSvdVectors::Thin };
    let room = svd::svd_scratch::<T>(m, n, extent, extent, threads, Default::default());
    // For a tall matrix, faer takes the corner above the extra columns to be zero already.
    u.rb_mut().get_mut(..n, n..).fill(T::zero());
    with_scratch(temp_mat_scratch::<T>(n, n).and(room), |stack| {
        let ((mut v, stack), mut found) = (temp_mat_zeroed::<T, _, _>(n, n, stack), vec![T::zero(); n]);
        let (mut v, diagonal) = (v.as_mat_mut(), DiagMut::from_slice_mut(&mut found));
        svd::svd(a.rb(), diagonal, Some(u), Some(v.rb_mut()), threads, stack, Default::default())
            .map_err(|_| NoConvergence)?;
        vh.copy_from(v.rb().adjoint());
        restore(&found, scale, values);
        Ok(())
    })
}

type EigenSolver<T> = fn(MatRef<T>, &mut [Complex64], Option<MatMut<T>>, Par) -> Result<(), EvdError>;

pub fn eigen<T: Field>(
    mut a: MatMut<T>,
    values: &mut [Complex64],
    mut vectors: Option<MatMut<T>>,
    solver: EigenSolver<T>,
) -> Result<(), NoConvergence> {
    let (threads, scale) = (threads_for_reduction(a.rb()), normalize(a.rb_mut()));
    let (swaps, weights) = (isolate(a.rb_mut()), balance(a.rb_mut()));
    let scale_of_balanced = normalize(a.rb_mut());
    solver(a.rb(), values, vectors.rb_mut(), threads).map_err(|_| NoConvergence)?;
    values.iter_mut().for_each(|value| *value = *value * scale_of_balanced * scale);
    let Some(mut vectors) = vectors else { return Ok(()) };
    for column in vectors.rb_mut().col_iter_mut() {
        column.iter_mut().zip(&weights).for_each(|(value, &weight)| *value *= real::<T>(weight));
    }
    swaps.into_iter().rev().for_each(|(one, other)| swap_rows_idx(vectors.rb_mut(), one, other));
    Ok(())
}

/// Moves to the end each row, and to the front each column, that holds only its eigenvalue, which then stays exact.
/// Gives the places that it swapped, in order.
fn isolate<T: Field>(mut a: MatMut<T>) -> Vec<(usize, usize)> {
    let (mut rest, mut swaps) = (0..a.nrows(), Vec::new());
    loop {
        let is_bare = |a: MatRef<T>, row: usize| rest.clone().all(|j| j == row || a[(row, j)].is_zero());
        let (found, place) = match rest.clone().rfind(|&row| is_bare(a.rb(), row)) {
            Some(row) => (Some(row), rest.next_back()),
            None => (rest.clone().find(|&column| is_bare(a.rb().transpose(), column)), rest.next()),
        };
        let Some((found, place)) = found.zip(place) else { return swaps };
        swap_rows_idx(a.rb_mut(), found, place);
        swap_cols_idx(a.rb_mut(), found, place);
        swaps.push((found, place));
    }
}

/// Makes each row about as long as its column, by a similarity with the diagonal of powers of two that it returns.
/// Without this, a badly scaled matrix such as a polynomial's companion loses its small eigenvalues.
fn balance<T: Field>(mut a: MatMut<T>) -> Vec<f64> {
    const MOST_SWEEPS: usize = 32;
    let n = a.nrows();
    let mut weights = vec![1.0; n];
    for _ in 0..MOST_SWEEPS {
        let mut settled = true;
        for (i, weight) in weights.iter_mut().enumerate() {
            let (column, row) = (a.rb().col(i).norm_l2(), a.rb().row(i).norm_l2());
            let factor = ((row / column).log2() / 2.0).round().exp2();
            if factor.is_normal() && column * factor + row / factor < 0.95 * (column + row) {
                for j in (0..n).filter(|&j| j != i) {
                    a[(j, i)] *= real::<T>(factor);
                    a[(i, j)] = a[(i, j)].divided(factor);
                }
                *weight *= factor;
                settled = false;
            }
        }
        if settled {
            break;
        }
    }
    weights
}

pub fn real_eigen(
    a: MatRef<f64>,
    values: &mut [Complex64],
    mut vectors: Option<MatMut<f64>>,
    threads: Par,
) -> Result<(), EvdError> {
    /// Past this side faer's blocked steps are quicker.
    const MAX_SIDE: usize = 256;
    if a.nrows() > MAX_SIDE {
        blocked_real_eigen(a, values, vectors.rb_mut(), threads)?;
        if vectors.rb().is_none_or(|vectors| vectors.is_all_finite()) {
            return Ok(());
        }
    }
    let schur = Schur::of(a, vectors.is_some()).ok_or(EvdError::NoConvergence)?;
    schur.eigenvalues(values);
    if let Some((basis, vectors)) = schur.basis().zip(vectors) {
        matmul(vectors, Accum::Replace, basis, eigenvectors(schur.form(), values).as_ref(), 1.0, threads);
    }
    Ok(())
}

fn blocked_real_eigen(
    a: MatRef<f64>,
    values: &mut [Complex64],
    vectors: Option<MatMut<f64>>,
    threads: Par,
) -> Result<(), EvdError> {
    let (mut re, mut im) = (vec![0.0; values.len()], vec![0.0; values.len()]);
    with_scratch(room_for_eigen(a, vectors.is_some(), threads), |stack| {
        let [re, im] = [&mut re, &mut im].map(|parts| DiagMut::from_slice_mut(parts));
        evd::evd_real(a, re, im, None, vectors, threads, stack, Default::default())
    })?;
    values.iter_mut().enumerate().for_each(|(i, value)| *value = Complex64::new(re[i], im[i]));
    Ok(())
}

pub fn complex_eigen(
    a: MatRef<Complex64>,
    values: &mut [Complex64],
    vectors: Option<MatMut<Complex64>>,
    threads: Par,
) -> Result<(), EvdError> {
    with_scratch(room_for_eigen(a, vectors.is_some(), threads), |stack| {
        evd::evd_cplx(a, DiagMut::from_slice_mut(values), None, vectors, threads, stack, Default::default())
    })
}

fn room_for_eigen<T: Field>(a: MatRef<T>, vectors: bool, threads: Par) -> StackReq {
    evd::evd_scratch::<T>(a.nrows(), wanted(false), wanted(vectors), threads, Default::default())
}
