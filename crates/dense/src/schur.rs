//! The real Schur form of a matrix, by Francis's steps with a double shift.
//!
//! faer makes each reflector of three elements with routines for long vectors, which takes it three times as long on
//! small matrices. It also keeps the form to itself, and its eigenvectors overflow where eigenvalues repeat.

use std::array::from_fn;
use std::ops::Range;

use faer::linalg::evd::hessenberg::{hessenberg_in_place, hessenberg_in_place_scratch};
use faer::linalg::householder;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef, Par};
use num_complex::Complex64;

use crate::with_scratch;

/// For one eigenvalue or pair. Two or three are usual.
const MAX_STEPS: usize = 300;

/// After so many steps with no result, one takes another shift.
const PATIENCE: usize = 10;

/// A smaller sum of squares may have lost digits to underflow.
const LEAST_SQUARE: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// `a = basis * form * basis'`, where `form` is upper triangular but for a block of 2 x 2 for each conjugate pair.
pub struct Schur {
    side: usize,
    /// It is odd, so that the elements of a row fall in different sets of the cache.
    pitch: usize,
    /// Without a basis, only the blocks on its diagonal are right.
    form: Vec<f64>,
    basis: Option<Vec<f64>>,
}

impl Schur {
    /// Of a matrix whose largest element is near 1.
    pub fn of(a: MatRef<f64>, wants_basis: bool) -> Option<Schur> {
        let mut schur = Schur::hessenberg(a, wants_basis);
        let (mut end, mut steps) = (schur.side, 0);
        while end > 1 {
            let start = (1..end).rev().find(|&row| schur.splits_at(row)).unwrap_or(0);
            if start > 0 {
                schur.set(start, start - 1, 0.0);
            }
            match end - start {
                1 => (end, steps) = (start, 0),
                2 => {
                    schur.split_real_pair(start);
                    (end, steps) = (start, 0);
                }
                _ if steps == MAX_STEPS => return None,
                _ => {
                    steps += 1;
                    schur.step(start..end, schur.shift(end, steps % PATIENCE == 0));
                }
            }
        }
        Some(schur)
    }

    pub fn form(&self) -> MatRef<'_, f64> {
        self.matrix(&self.form)
    }

    pub fn basis(&self) -> Option<MatRef<'_, f64>> {
        self.basis.as_deref().map(|basis| self.matrix(basis))
    }

    pub fn eigenvalues(&self, values: &mut [Complex64]) {
        values.iter_mut().enumerate().for_each(|(i, value)| *value = self.at(i, i).into());
        for first in (0..self.side - 1).filter(|&first| self.at(first + 1, first) != 0.0) {
            values[first..first + 2].copy_from_slice(&self.pair(first));
        }
    }

    fn matrix<'a>(&self, elements: &'a [f64]) -> MatRef<'a, f64> {
        MatRef::from_column_major_slice(elements, self.pitch, self.side).subrows(0, self.side)
    }

    fn hessenberg(a: MatRef<f64>, wants_basis: bool) -> Schur {
        let (side, pitch, inner) = (a.nrows(), a.nrows() | 1, a.nrows() - 1);
        let (mut form, mut basis) = (vec![0.0; pitch * side], wants_basis.then(|| vec![0.0; pitch * side]));
        let matrix = |elements| MatMut::from_column_major_slice_mut(elements, pitch, side).subrows_mut(0, side);
        let (mut h, mut scales) = (matrix(&mut form), vec![0.0; inner]);
        let mut scales = MatMut::from_column_major_slice_mut(&mut scales, 1, inner);
        h.copy_from(a);
        let room = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(inner, 1, inner);
        with_scratch(room.or(hessenberg_in_place_scratch::<f64>(side, 1, Par::Seq, Default::default())), |stack| {
            hessenberg_in_place(h.rb_mut(), scales.rb_mut(), Par::Seq, stack, Default::default());
            let Some(mut basis) = basis.as_deref_mut().map(matrix) else { return };
            basis.rb_mut().diagonal_mut().fill(1.0);
            let (reflectors, turned) = (h.rb().get(1.., ..inner), basis.get_mut(1.., 1..));
            householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
                reflectors,
                scales.rb(),
                Conj::No,
                turned,
                Par::Seq,
                stack,
            );
        });
        form.chunks_mut(pitch).zip(2..side).for_each(|(column, below)| column[below..].fill(0.0));
        Schur { side, pitch, form, basis }
    }

    #[inline]
    fn at(&self, row: usize, column: usize) -> f64 {
        self.form[column * self.pitch + row]
    }

    #[inline]
    fn set(&mut self, row: usize, column: usize, value: f64) {
        self.form[column * self.pitch + row] = value;
    }

    /// The block of 2 x 2 at this place on the diagonal, by rows.
    #[inline]
    fn block(&self, first: usize) -> [f64; 4] {
        from_fn(|i| self.at(first + i / 2, first + i % 2))
    }

    /// Whether the element to the left of this row's diagonal can be dropped, with no loss even to a small eigenvalue.
    fn splits_at(&self, row: usize) -> bool {
        let [a, b, c, d] = self.block(row - 1);
        c.abs() <= f64::EPSILON * (a.abs() + d.abs()) && (c * b).abs() <= f64::EPSILON * (d * (a - d)).abs()
            || c.abs() < LEAST_SQUARE
    }

    /// The eigenvalues of a block that does not split, in LAPACK's order.
    fn pair(&self, first: usize) -> [Complex64; 2] {
        let [a, b, c, d] = self.block(first);
        if b == 0.0 {
            return [d.into(), a.into()];
        }
        match self.offset_of_first(first) {
            Ok(offset) => [(d + offset).into(), (d - b / offset * c).into()],
            Err(imaginary) => [imaginary, -imaginary].map(|im| Complex64::new(a.midpoint(d), im)),
        }
    }

    /// How far a block's first eigenvalue lies from its last element, or else the imaginary part of its pair.
    fn offset_of_first(&self, first: usize) -> Result<f64, f64> {
        let [a, b, c, d] = self.block(first);
        let gap = (a - d) / 2.0;
        let scale = gap.abs().max(b.abs()).max(c.abs());
        let discriminant = gap / scale * gap + b.abs().max(c.abs()) / scale * b.abs().min(c.abs()).copysign(b * c);
        let root = scale.sqrt() * discriminant.abs().sqrt();
        if discriminant < 0.0 { Err(root) } else { Ok(gap + root.copysign(gap)) }
    }

    /// Makes a block triangular if its eigenvalues are real, by turning the first one's vector onto the first axis.
    fn split_real_pair(&mut self, first: usize) {
        let ([_, b, c, _], values) = (self.block(first), self.pair(first));
        let Ok(offset) = (if b == 0.0 { Ok(0.0) } else { self.offset_of_first(first) }) else { return };
        self.reflect(first, [offset, c], &(first..first + 2));
        self.set(first + 1, first, 0.0);
        values.iter().zip(first..).for_each(|(value, i)| self.set(i, i, value.re));
    }

    /// The eigenvalue of the block before `end` that is nearer its last element. Steps that stall get a point beside.
    fn shift(&self, end: usize, is_stalled: bool) -> Complex64 {
        let (last, [one, other]) = (self.at(end - 1, end - 1), self.pair(end - 2));
        if is_stalled {
            return last
                + Complex64::new(0.8, 0.6) * (self.at(end - 1, end - 2).abs() + self.at(end - 2, end - 3).abs());
        }
        if (one.re - last).abs() <= (other.re - last).abs() { one } else { other }
    }

    /// Shifts by a number and its conjugate, and chases the bulge.
    fn step(&mut self, active: Range<usize>, shift: Complex64) {
        let Range { start, end } = active;
        let [a, b, c, d] = self.block(start);
        let (lead, next) = (a - shift.re, d - shift.re);
        let scale = lead.abs() + shift.im.abs() + c.abs();
        let [lead_part, im_part, c_part] = [lead, shift.im, c].map(|term| term / scale);
        let first = lead_part * lead + im_part * shift.im + c_part * b;
        self.reflect(start, [first, c_part * (lead + next), c_part * self.at(start + 2, start + 1)], &active);
        (start + 1..end - 2).for_each(|row| self.chase::<3>(row, &active));
        self.chase::<2>(end - 2, &active);
    }

    /// Clears the column before `row` below that row, which moves the bulge one further.
    #[inline]
    fn chase<const N: usize>(&mut self, row: usize, active: &Range<usize>) {
        let image = self.reflect::<N>(row, from_fn(|i| self.at(row + i, row - 1)), active);
        (0..N).for_each(|i| self.set(row + i, row - 1, if i == 0 { image } else { 0.0 }));
    }

    /// Applies, to the rows and columns from `first`, the reflector that takes `x` to the first axis. Gives its image.
    #[inline]
    fn reflect<const N: usize>(&mut self, first: usize, x: [f64; N], active: &Range<usize>) -> f64 {
        if x[1..].iter().all(|&part| part == 0.0) {
            return x[0];
        }
        let square = dot(&x, &x);
        if square < LEAST_SQUARE {
            return self.reflect_tiny(first, x, active);
        }
        let image = -square.sqrt().copysign(x[0]);
        let normal: [f64; N] = from_fn(|i| if i == 0 { x[0] - image } else { x[i] });
        let shares: [f64; N] = from_fn(|i| if i == 0 { 1.0 } else { normal[i] / normal[0] });
        let steps = normal.map(|part| part / image);
        let mirrored = |y: [f64; N]| {
            let share = dot(&shares, &y);
            from_fn(|i| y[i] + share * steps[i])
        };
        let (kept, pitch) = (if self.basis.is_some() { &(0..self.side) } else { active }, self.pitch);
        for column in self.form[first * pitch..kept.end * pitch].chunks_exact_mut(pitch) {
            let part = column[first..].first_chunk_mut().expect("the rows are in the matrix");
            *part = mirrored(*part);
        }
        change_rows(&mut self.form[first * pitch..], pitch, kept.start..active.end.min(first + N + 1), mirrored);
        if let Some(basis) = &mut self.basis {
            change_rows(&mut basis[first * pitch..], pitch, 0..self.side, mirrored);
        }
        image
    }

    #[cold]
    fn reflect_tiny<const N: usize>(&mut self, first: usize, x: [f64; N], active: &Range<usize>) -> f64 {
        self.reflect(first, x.map(|part| part / LEAST_SQUARE), active) * LEAST_SQUARE
    }
}

#[inline(always)]
fn dot<const N: usize>(x: &[f64; N], y: &[f64; N]) -> f64 {
    (1..N).fold(x[0] * y[0], |sum, i| sum + x[i] * y[i])
}

/// Changes some rows of the first `N` columns.
#[inline(always)]
fn change_rows<const N: usize>(
    mut elements: &mut [f64],
    pitch: usize,
    rows: Range<usize>,
    change: impl Fn([f64; N]) -> [f64; N],
) {
    let mut next_column = |_| &mut elements.split_off_mut(..pitch).expect("it has so many")[rows.start..][..rows.len()];
    let columns: [_; N] = from_fn(&mut next_column);
    (0..rows.len()).for_each(|row| {
        let changed = change(from_fn(|i| columns[i][row]));
        (0..N).for_each(|i| columns[i][row] = changed[i]);
    });
}
