//! QR by reflectors in LAPACK's form, `I - tau v v'`, which `geqrf` shows to the user and cuSOLVER shares.
//!
//! faer's own QR skips dependent columns and scales its reflectors differently, so only its products are used.

use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, ColMut, Mat, MatMut, MatRef};

use crate::factor::triangular_solve;
use crate::{Field, Triangle, real, threads_for};

/// Reflectors applied at once.
const BLOCK: usize = 64;

/// Up to this many elements, matrix products cost more to set up than they save.
const SMALL: usize = 1 << 10;

/// Factors panels from left to right, each of them by halves, so that nearly all work is in matrix products.
pub fn qr<T: Field>(mut a: MatMut<T>, tau: &mut [T]) {
    if a.nrows() * a.ncols() <= SMALL {
        return qr_by_columns(a, tau);
    }
    let width = tau.len().div_ceil(2).min(BLOCK);
    for (index, tau) in tau.chunks_mut(width).enumerate() {
        let start = index * width;
        let (mut panel, rest) = a.rb_mut().get_mut(start.., start..).split_at_col_mut(tau.len());
        match tau {
            [only] => *only = make_reflector(panel.rb_mut().col_mut(0)),
            _ => qr(panel.rb_mut(), tau),
        }
        if rest.ncols() > 0 {
            apply_block(panel.rb(), tau, true, rest);
        }
    }
}

/// One reflector at a time, in plain arithmetic that rounds alike on every processor.
fn qr_by_columns<T: Field>(mut a: MatMut<T>, tau: &mut [T]) {
    for (k, tau) in tau.iter_mut().enumerate() {
        *tau = make_reflector(a.rb_mut().col_mut(k).get_mut(k..));
        let (reflector, rest) = a.rb_mut().get_mut(k.., k..).split_at_col_mut(1);
        let tail = &elements(reflector.col_mut(0))[1..];
        for column in rest.col_iter_mut() {
            let (head, below) = elements(column).split_first_mut().expect("there are no more reflectors than rows");
            let share = tau.conj() * tail.iter().zip(&*below).fold(*head, |sum, (v, &x)| sum + v.conj() * x);
            *head -= share;
            below.iter_mut().zip(tail).for_each(|(x, &v)| *x -= v * share);
        }
    }
}

fn elements<T>(column: ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("matrices lie by columns").as_slice_mut()
}

pub fn apply_q<T: Field>(reflectors: MatRef<T>, tau: &[T], adjoint: bool, mut c: MatMut<T>) {
    let blocks = tau.len().div_ceil(BLOCK);
    for step in 0..blocks {
        let start = BLOCK * if adjoint { step } else { blocks - 1 - step };
        let end = (start + BLOCK).min(tau.len());
        apply_block(reflectors.get(start.., start..end), &tau[start..end], adjoint, c.rb_mut().get_mut(start.., ..));
    }
}

/// Turns a column into its real multiple of the first axis, followed by the reflector that takes it there.
fn make_reflector<T: Field>(mut column: ColMut<T>) -> T {
    let (head, tail_length) = (column[0], column.rb().get(1..).norm_l2());
    if tail_length == 0.0 && head.im() == 0.0 {
        return T::zero();
    }
    // LAPACK's formula and not `hypot`, whose last bit depends on the C library.
    let (longer, shorter) = (head.abs().max(tail_length), head.abs().min(tail_length));
    let image = -(longer * (1.0 + (shorter / longer).powi(2)).sqrt()).copysign(head.re());
    // Real divisions first: a complex one squares its divisor, which may overflow or vanish.
    let tau = T::one() - head.divided(image);
    let scale = -tau.recip();
    column[0] = real(image);
    for value in &mut elements(column)[1..] {
        *value = value.divided(image) * scale;
    }
    tau
}

/// Multiplies `c` by the product of a panel's reflectors, as `c - v w`.
///
/// Each row of `w` is its reflector's share, given those that act before it: a triangular system in `v' v`.
fn apply_block<T: Field>(panel: MatRef<T>, tau: &[T], adjoint: bool, c: MatMut<T>) {
    let count = tau.len();
    let threads = threads_for(c.nrows() * c.ncols() * count);
    let mut v = panel.to_owned();
    for j in 0..count {
        (0..j).for_each(|i| v[(i, j)] = T::zero());
        v[(j, j)] = T::one();
    }
    let scaled_projection = |of: MatRef<T>| {
        let mut projection = Mat::<T>::zeros(count, of.ncols());
        matmul(projection.as_mut(), Accum::Replace, v.adjoint(), of, T::one(), threads);
        for j in 0..of.ncols() {
            for (value, &tau) in projection.col_as_slice_mut(j).iter_mut().zip(tau) {
                *value *= if adjoint { tau.conj() } else { tau };
            }
        }
        projection
    };
    let mut w = scaled_projection(c.rb());
    if count > 1 {
        let earlier = Triangle { upper: !adjoint, adjoint: false, unit_diagonal: true };
        triangular_solve(scaled_projection(v.as_ref()).as_ref(), earlier, w.as_mut());
    }
    matmul(c, Accum::Add, v.as_ref(), w.as_ref(), -T::one(), threads);
}
