//! The eigenvectors of a real Schur form, by back-substitution.

use faer::{Mat, MatRef};
use num_complex::Complex64;

/// No divisor is smaller and no element stays larger, so that two divisions in a row cannot overflow.
const LEAST_PIVOT: f64 = 1e-130;
const LARGEST_ELEMENT: f64 = 1e20;

/// For a form whose largest element is near 1. A conjugate pair's columns hold the parts of its first vector.
pub fn eigenvectors(form: MatRef<f64>, values: &[Complex64]) -> Mat<f64> {
    let (mut vectors, mut x) = (Mat::zeros(values.len(), values.len()), Vec::with_capacity(values.len()));
    for (own, &value) in values.iter().enumerate().filter(|(_, value)| value.im >= 0.0) {
        x.clear();
        x.resize(own, Complex64::ZERO);
        if value.im == 0.0 {
            x.push(Complex64::ONE);
        } else {
            let seed = [value - form[(own + 1, own + 1)], form[(own + 1, own)].into()];
            x.extend(seed.map(|part| part / (seed[0].l1_norm() + seed[1].l1_norm())));
        }
        substitute(form, value, own, &mut x);
        for (row, element) in x.iter().enumerate() {
            vectors[(row, own)] = element.re;
            if value.im > 0.0 {
                vectors[(row, own + 1)] = element.im;
            }
        }
    }
    vectors
}

/// Completes an eigenvector whose elements are known from `start` on, and zero before.
fn substitute(form: MatRef<f64>, value: Complex64, mut start: usize, x: &mut [Complex64]) {
    // A repeated eigenvalue counts as one a rounding error away.
    let least = (f64::EPSILON * value.l1_norm()).max(LEAST_PIVOT);
    let pivot = |z: Complex64| if z.l1_norm() < least { least.into() } else { z };
    let mut end = x.len();
    while start > 0 {
        for column in start..end {
            let known = x[column];
            x[..start].iter_mut().zip(form.col(column).iter()).for_each(|(rest, factor)| *rest -= known * factor);
        }
        (start, end) = (start - if start > 1 && form[(start - 1, start - 2)] != 0.0 { 2 } else { 1 }, start);
        let shifted = |row, column| form[(row, column)] - if row == column { value } else { Complex64::ZERO };
        if end - start == 1 {
            x[start] /= pivot(shifted(start, start));
        } else {
            let mut rows = [start, start + 1].map(|row| [shifted(row, start), shifted(row, start + 1), x[row]]);
            rows.sort_by(|one, other| other[0].l1_norm().total_cmp(&one[0].l1_norm()));
            let [[a, b, first], [c, d, second]] = rows;
            let ratio = c / pivot(a);
            x[start + 1] = (second - ratio * first) / pivot(d - ratio * b);
            x[start] = (first - b * x[start + 1]) / pivot(a);
        }
        let size: f64 = x[start..end].iter().map(Complex64::l1_norm).sum();
        if size > LARGEST_ELEMENT {
            x.iter_mut().for_each(|element| *element /= size);
        }
    }
}
