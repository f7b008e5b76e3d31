//! Eigenvalues and singular values.

use faer::diag::{Diag, DiagMut};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors, EvdError};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::{Field, NoConvergence, real, threads_for};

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

fn restore<T: Field>(found: &Diag<T>, scale: f64, values: &mut [f64]) {
    values.iter_mut().enumerate().for_each(|(i, value)| *value = found[i].re() * scale);
}

pub fn hermitian_eigen<T: Field>(a: MatMut<T>, values: &mut [f64], vectors: bool) -> Result<(), NoConvergence> {
    let (n, threads) = (a.nrows(), threads_for_reduction(a.rb()));
    let mut lower = Mat::from_fn(n, n, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => T::zero(),
        std::cmp::Ordering::Equal => real(a[(i, j)].re()),
        std::cmp::Ordering::Greater => a[(i, j)],
    });
    let scale = normalize(lower.as_mut());
    let mut found = Diag::<T>::zeros(n);
    let mut scratch =
        MemBuffer::new(evd::self_adjoint_evd_scratch::<T>(n, wanted(vectors), threads, Default::default()));
    let stack = MemStack::new(&mut scratch);
    evd::self_adjoint_evd(lower.as_ref(), found.as_mut(), vectors.then_some(a), threads, stack, Default::default())
        .map_err(|_| NoConvergence)?;
    restore(&found, scale, values);
    Ok(())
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
    let (mut found, mut v) = (Diag::<T>::zeros(n), Mat::<T>::zeros(n, n));
    let mut scratch = MemBuffer::new(svd::svd_scratch::<T>(m, n, extent, extent, threads, Default::default()));
    let stack = MemStack::new(&mut scratch);
    // For a tall matrix, faer takes the corner above the extra columns to be zero already.
    u.rb_mut().get_mut(..n, n..).fill(T::zero());
    svd::svd(a.rb(), found.as_mut(), Some(u), Some(v.as_mut()), threads, stack, Default::default())
        .map_err(|_| NoConvergence)?;
    vh.copy_from(v.adjoint());
    restore(&found, scale, values);
    Ok(())
}

type EigenSolver<T> = fn(MatRef<T>, &mut [Complex64], Option<MatMut<T>>, Par, &mut MemStack) -> Result<(), EvdError>;

pub fn eigen<T: Field>(
    mut a: MatMut<T>,
    values: &mut [Complex64],
    mut vectors: Option<MatMut<T>>,
    solver: EigenSolver<T>,
) -> Result<(), NoConvergence> {
    let (n, threads) = (a.nrows(), threads_for_reduction(a.rb()));
    let scale = normalize(a.rb_mut());
    let weights = balance(a.rb_mut());
    let scale_of_balanced = normalize(a.rb_mut());
    let right = wanted(vectors.is_some());
    let mut scratch = MemBuffer::new(evd::evd_scratch::<T>(n, wanted(false), right, threads, Default::default()));
    solver(a.rb(), values, vectors.rb_mut(), threads, MemStack::new(&mut scratch)).map_err(|_| NoConvergence)?;
    values.iter_mut().for_each(|value| *value = *value * scale_of_balanced * scale);
    for column in vectors.into_iter().flat_map(MatMut::col_iter_mut) {
        column.iter_mut().zip(&weights).for_each(|(value, &weight)| *value *= real::<T>(weight));
    }
    Ok(())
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
    vectors: Option<MatMut<f64>>,
    threads: Par,
    stack: &mut MemStack,
) -> Result<(), EvdError> {
    let (mut re, mut im) = (Diag::<f64>::zeros(values.len()), Diag::<f64>::zeros(values.len()));
    evd::evd_real(a, re.as_mut(), im.as_mut(), None, vectors, threads, stack, Default::default())?;
    values.iter_mut().enumerate().for_each(|(i, value)| *value = Complex64::new(re[i], im[i]));
    Ok(())
}

pub fn complex_eigen(
    a: MatRef<Complex64>,
    values: &mut [Complex64],
    vectors: Option<MatMut<Complex64>>,
    threads: Par,
    stack: &mut MemStack,
) -> Result<(), EvdError> {
    evd::evd_cplx(a, DiagMut::from_slice_mut(values), None, vectors, threads, stack, Default::default())
}
