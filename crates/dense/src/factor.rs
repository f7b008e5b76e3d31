//! LU and Cholesky factorizations, and triangular solves.

use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve as solve;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, Mat, MatMut, MatRef};

use crate::{BadPivot, Field, Triangle, real, threads_for, with_scratch};

pub fn lu_solve<T: Field>(mut a: MatMut<T>, mut b: MatMut<T>) -> Result<(), BadPivot> {
    let n = a.nrows();
    let threads = threads_for(n * n * n / 3);
    let (mut order, mut inverse_order) = (vec![0usize; n], vec![0usize; n]);
    with_scratch(lu::lu_in_place_scratch::<usize, T>(n, n, threads, Default::default()), |stack| {
        lu::lu_in_place(a.rb_mut(), &mut order, &mut inverse_order, threads, stack, Default::default());
    });
    if let Some(pivot) = (0..n).find(|&i| a[(i, i)].is_zero()) {
        return Err(BadPivot(pivot));
    }
    let mut permuted = Vec::with_capacity(n);
    for j in 0..b.ncols() {
        permuted.clear();
        permuted.extend(order.iter().map(|&i| b[(i, j)]));
        permuted.iter().enumerate().for_each(|(i, &value)| b[(i, j)] = value);
    }
    triangular_solve(a.rb(), Triangle { upper: false, adjoint: false, unit_diagonal: true }, b.rb_mut());
    triangular_solve(a.rb(), Triangle { upper: true, adjoint: false, unit_diagonal: false }, b);
    Ok(())
}

pub fn triangular_solve<T: Field>(a: MatRef<T>, triangle: Triangle, b: MatMut<T>) {
    let threads = threads_for(a.nrows() * a.nrows() * b.ncols() / 2);
    let (a, conjugate) = if triangle.adjoint { (a.transpose(), Conj::Yes) } else { (a, Conj::No) };
    match (triangle.upper != triangle.adjoint, triangle.unit_diagonal) {
        (false, false) => solve::solve_lower_triangular_in_place_with_conj(a, conjugate, b, threads),
        (false, true) => solve::solve_unit_lower_triangular_in_place_with_conj(a, conjugate, b, threads),
        (true, false) => solve::solve_upper_triangular_in_place_with_conj(a, conjugate, b, threads),
        (true, true) => solve::solve_unit_upper_triangular_in_place_with_conj(a, conjugate, b, threads),
    }
}

pub fn cholesky<T: Field>(a: MatMut<T>) -> Result<(), BadPivot> {
    let n = a.nrows();
    let threads = threads_for(n * n * n / 6);
    let room = llt::cholesky_in_place_scratch::<T>(n, threads, Default::default());
    match with_scratch(room, |stack| llt::cholesky_in_place(a, Default::default(), threads, stack, Default::default()))
    {
        Ok(_) => Ok(()),
        Err(llt::LltError::NonPositivePivot { index }) => Err(BadPivot(index)),
    }
}

/// Column by column, since faer's version has no tolerance to set.
pub fn pivoted_cholesky<T: Field>(mut a: MatMut<T>, tolerance: f64) -> Result<Vec<usize>, BadPivot> {
    let n = a.nrows();
    let mut order: Vec<usize> = (0..n).collect();
    let mut remaining: Vec<f64> = (0..n).map(|i| a[(i, i)].re()).collect();
    // With both triangles present, exchanging two variables is a swap of rows and one of columns.
    for j in 0..n {
        for i in 0..j {
            a[(i, j)] = a[(j, i)].conj();
        }
    }
    for j in 0..n {
        let best = (j..n).fold(j, |best, i| if remaining[i] > remaining[best] { i } else { best });
        if remaining[best] <= tolerance || remaining[best].is_nan() {
            return Err(BadPivot(j));
        }
        order.swap(j, best);
        remaining.swap(j, best);
        faer::perm::swap_rows_idx(a.rb_mut(), j, best);
        faer::perm::swap_cols_idx(a.rb_mut(), j, best);

        let pivot = remaining[j].sqrt();
        a[(j, j)] = real(pivot);
        let row = Mat::from_fn(j, 1, |i, _| a[(j, i)].conj());
        let (done, rest) = a.rb_mut().subrows_mut(j + 1, n - j - 1).split_at_col_mut(j);
        let mut column = rest.subcols_mut(0, 1);
        matmul(column.rb_mut(), Accum::Add, done.rb(), row.as_ref(), -T::one(), threads_for((n - j) * j));
        for (i, remainder) in remaining[j + 1..].iter_mut().enumerate() {
            column[(i, 0)] = column[(i, 0)].divided(pivot);
            *remainder -= (column[(i, 0)] * column[(i, 0)].conj()).re();
        }
    }
    Ok(order)
}
