//! Products one row of the result at a time: for integers, and for vectors, where all the time goes in reading the
//! matrix. Several of its lines are read side by side, which keeps more loads in flight.

use std::array::from_fn;
use std::slice::from_raw_parts;

use super::TILE;
use crate::backend::blas::{Matrices, Product};
use crate::backend::host::simd::vectorised;
use crate::backend::math::{Computed, Number};

/// Lines of the matrix that are read together.
const LINES: usize = 4;

/// Independent sums along a line.
const LANES: usize = 16;

/// Whether `fill` reads the factors in runs.
pub fn suits(product: &Product) -> bool {
    product.right.strides[2] == 1 || product.right.strides[1] == 1 && product.left.strides[2] == 1
}

/// Sets a tile to `alpha * left * right`, or adds that to it if there is an addend.
///
/// # Safety
/// The tile's matrices are live in host memory, and nothing else touches its result.
pub unsafe fn fill<T: Computed<As: Number>>(tile: &Product) {
    let Product { result, left, right, .. } = tile;
    let at = |matrix: &Matrices, row: usize, column: usize| {
        (matrix.address.get() as *mut T::As).wrapping_add(row * matrix.strides[1] + column * matrix.strides[2])
    };
    let (zero, depth): (T::As, _) = (bytemuck::Zeroable::zeroed(), tile.depth());
    let alpha: T::As = bytemuck::cast(tile.alpha.to::<T>());
    let (mut sums, columns) = ([zero; TILE], result.sizes[2]);
    let sums = &mut sums[..columns];
    for row in 0..result.sizes[1] {
        // SAFETY: every position is within the tile's matrices, and each slice runs along a stride of 1.
        unsafe {
            let factor = |step: usize| *at(left, row, step);
            if right.strides[2] == 1 && (columns > 1 || right.strides[1] != 1) {
                add_rows(sums, depth, factor, |step| from_raw_parts(at(right, step, 0), columns));
            } else if right.strides[1] == 1 && left.strides[2] == 1 {
                let factors = from_raw_parts(at(left, row, 0), depth);
                dot_columns(sums, factors, |column| from_raw_parts(at(right, 0, column), depth));
            } else {
                for (column, sum) in sums.iter_mut().enumerate() {
                    *sum = (0..depth).fold(zero, |sum, step| sum + factor(step) * *at(right, step, column));
                }
            }
            for (column, &sum) in sums.iter().enumerate() {
                let target = at(&result.read_only(), row, column);
                *target = if tile.addend.is_some() { alpha * sum + *target } else { alpha * sum };
            }
        }
    }
}

/// Sets `sums` to the sum of the rows, each times its factor.
#[inline(always)]
fn add_rows<'a, N: Number + 'a>(
    sums: &mut [N],
    depth: usize,
    factor: impl Fn(usize) -> N,
    row: impl Fn(usize) -> &'a [N],
) {
    sums.fill(N::zero());
    vectorised(
        #[inline(always)]
        || {
            let (whole, width) = (depth - depth % (2 * LINES), sums.len());
            for first in (0..whole).step_by(2 * LINES) {
                let factors: [N; 2 * LINES] = from_fn(|i| factor(first + i));
                let rows: [&[N]; 2 * LINES] = from_fn(|i| &row(first + i)[..width]);
                for (column, sum) in sums.iter_mut().enumerate() {
                    *sum = *sum
                        + (1..2 * LINES)
                            .fold(factors[0] * rows[0][column], |part, i| part + factors[i] * rows[i][column]);
                }
            }
            for step in whole..depth {
                let factor = factor(step);
                sums.iter_mut().zip(row(step)).for_each(|(sum, &term)| *sum = *sum + factor * term);
            }
        },
    );
}

/// Sets each sum to the dot product of the factors and its column.
#[inline(always)]
fn dot_columns<'a, N: Number + 'a>(sums: &mut [N], factors: &[N], column: impl Fn(usize) -> &'a [N]) {
    let ((packs, rest), last) = (factors.as_chunks::<LANES>(), sums.len() - 1);
    for (group, sums) in sums.chunks_mut(LINES).enumerate() {
        // The last group repeats its last column, to be full.
        let columns: [_; LINES] = from_fn(|i| column(last.min(group * LINES + i)).as_chunks::<LANES>());
        let lanes = vectorised(
            #[inline(always)]
            || {
                let mut lanes = [[N::zero(); LANES]; LINES];
                for (step, pack) in packs.iter().enumerate() {
                    for (lanes, (terms, _)) in lanes.iter_mut().zip(&columns) {
                        *lanes = from_fn(|lane| lanes[lane] + pack[lane] * terms[step][lane]);
                    }
                }
                lanes
            },
        );
        for (sum, (lanes, (_, terms))) in sums.iter_mut().zip(lanes.iter().zip(columns)) {
            let tail = rest.iter().zip(terms).map(|(&factor, &term)| factor * term);
            *sum = lanes.iter().copied().chain(tail).fold(N::zero(), |sum, part| sum + part);
        }
    }
}
