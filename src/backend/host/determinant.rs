//! Determinants on the host, by elimination along rows with the columns pivoted.

use std::slice::from_raw_parts_mut;

use num_complex::ComplexFloat;

use super::simd::vectorised;
use super::{Host, threads};
use crate::backend::ViewMut;
use crate::backend::determinant::Determinant;
use crate::backend::math::{Number, quotient};
use crate::dtype::{Complex64, Element, with_dtype};
use crate::error::Result;

/// The rows that stay in the cache while they are taken from all later ones.
const PANEL: usize = 32;

trait Field: Element + Number + ComplexFloat<Real = f64> {}
impl<T: Element + Number + ComplexFloat<Real = f64>> Field for T {}

impl Determinant for Host {
    unsafe fn determinants(&self, results: ViewMut, matrices: ViewMut) -> Result<()> {
        let side = matrices.sizes[1];
        threads::for_ranges(results.count(), threads::GRAIN.div_ceil(side.saturating_pow(3)), &|numbers| {
            with_dtype!(matrices.dtype, [Double ZDouble], T => for number in numbers {
                // SAFETY: both are contiguous, and each matrix and its result are one thread's.
                unsafe {
                    let matrix = from_raw_parts_mut(matrices.pointer::<T>().add(number * side * side), side * side);
                    *results.pointer::<T>().add(number) = determinant(matrix, side).cast();
                }
            })
        });
        Ok(())
    }
}

fn determinant<T: Field>(matrix: &mut [T], side: usize) -> Complex64 {
    let (mut product, mut exponent) = (Complex64::ONE, 0);
    for first in (0..side).step_by(PANEL) {
        let (panel, later) = matrix[first * side..].split_at_mut(PANEL.min(side - first) * side);
        let mut pivots = [0; PANEL];
        for step in 0..panel.len() / side {
            let (done, rest) = panel.split_at_mut(step * side);
            let (row, own) = (&mut rest[..side], first + step);
            eliminate(row, done, first, &pivots);
            // NaN is the largest in this order.
            let size = |column: &usize| row[*column].l1_norm().to_bits() << 1;
            pivots[step] = (own..side).rev().max_by_key(size).unwrap_or(own);
            row.swap(own, pivots[step]);
            if row[own].is_zero() {
                return Complex64::ZERO;
            }
            let pivot = if pivots[step] == own { row[own] } else { -row[own] };
            // A real product has no imaginary part for an infinite pivot to spoil.
            product = if T::DTYPE.is_complex() {
                product * pivot.cast::<Complex64>()
            } else {
                (product.re * pivot.re()).into()
            };
            let excess = libm::frexp(product.re.abs().max(product.im.abs())).1;
            (product, exponent) = (scaled(product, -excess), exponent + excess);
        }
        let (rows, address, panel) = (later.len() / side, later.as_mut_ptr() as usize, &*panel);
        threads::for_ranges(rows, threads::GRAIN.div_ceil(side), &|rows| {
            // SAFETY: these rows lie within `later`, and are one thread's.
            let part = unsafe { from_raw_parts_mut((address as *mut T).add(rows.start * side), rows.len() * side) };
            part.chunks_mut(side).for_each(|row| eliminate(row, panel, first, &pivots));
        });
    }
    scaled(product, exponent)
}

/// Repeats on `row` the swap of each finished row from number `first` on, and takes that row from it.
fn eliminate<T: Field>(row: &mut [T], finished: &[T], first: usize, pivots: &[usize]) {
    vectorised(
        #[inline(always)]
        || {
            for ((own, above), &pivot) in (first..).zip(finished.chunks(row.len())).zip(pivots) {
                row.swap(own, pivot);
                let factor = quotient(row[own], above[own]);
                row[own + 1..].iter_mut().zip(&above[own + 1..]).for_each(|(x, &y)| *x = *x - factor * y);
            }
        },
    );
}

fn scaled(z: Complex64, exponent: i32) -> Complex64 {
    Complex64::new(libm::ldexp(z.re, exponent), libm::ldexp(z.im, exponent))
}
