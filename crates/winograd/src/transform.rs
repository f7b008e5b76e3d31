//! The one-dimensional transforms, from polynomials at the points 0, ±A, ±B and infinity.
//!
//! With these, the correlation of six elements with a kernel is `collect(SCALES * evaluate(kernel) * spread(elements))`.

use crate::line::Line;

/// The side of a tile of the image.
pub const SIDE: usize = 6;
pub const POINTS: usize = SIDE * SIDE;

// Near the pair that loses the fewest bits, and short enough for their powers to be exact.
const A: f64 = 0.625;
const B: f64 = 1.5;

/// For each finite point, one over the product of its distances from the others.
pub const SCALES: [f64; SIDE] = {
    let (at_a, at_b) = (0.5 / (A * A * (A * A - B * B)), 0.5 / (B * B * (B * B - A * A)));
    [1.0 / (A * A * B * B), at_a, at_a, at_b, at_b, 1.0]
};

const fn powers(x: f64) -> [f64; SIDE - 1] {
    [1.0, x, x * x, x * x * x, x * x * x * x]
}

const POWERS: [[f64; SIDE - 1]; 2] = [powers(A), powers(B)];

/// A linear map from `FROM` lines to `TO`.
pub trait Transform<const FROM: usize, const TO: usize> {
    fn along<L: Line>(x: [L; FROM]) -> [L; TO];

    /// Along both axes of a square, whose elements are given and taken by row and column.
    #[inline(always)]
    fn square<L: Line>(get: impl Fn(usize, usize) -> L, mut put: impl FnMut(usize, usize, L)) {
        let mut half_done = [[std::mem::MaybeUninit::<L>::uninit(); FROM]; TO];
        for column in 0..FROM {
            let mut lines = [L::of(0.0); FROM];
            for (row, line) in lines.iter_mut().enumerate() {
                *line = get(row, column);
            }
            for (row, &line) in half_done.iter_mut().zip(&Self::along(lines)) {
                row[column].write(line);
            }
        }
        for (row, lines) in half_done.iter().enumerate() {
            // SAFETY: the first loop has written every column of every row.
            let lines = Self::along(unsafe { lines.as_ptr().cast::<[L; FROM]>().read() });
            for (column, &line) in lines.iter().enumerate() {
                put(row, column, line);
            }
        }
    }
}

/// Weighs the elements by the coefficients of the polynomial that is 0 at every other point.
pub struct Spread;

impl Transform<SIDE, SIDE> for Spread {
    #[inline(always)]
    fn along<L: Line>(x: [L; SIDE]) -> [L; SIDE] {
        let (even_a, odd_a) = (x[4].plus_scaled(-B * B, x[2]), x[3].plus_scaled(-B * B, x[1]));
        let (even_b, odd_b) = (x[4].plus_scaled(-A * A, x[2]), x[3].plus_scaled(-A * A, x[1]));
        [
            even_a.plus_scaled(-A * A, x[2].plus_scaled(-B * B, x[0])),
            even_a.plus_scaled(A, odd_a),
            even_a.plus_scaled(-A, odd_a),
            even_b.plus_scaled(B, odd_b),
            even_b.plus_scaled(-B, odd_b),
            x[5].plus_scaled(-B * B, x[3]).plus_scaled(-A * A, odd_a),
        ]
    }
}

/// The values of the polynomial that has these coefficients.
pub struct Evaluate;

impl<const N: usize> Transform<N, SIDE> for Evaluate {
    #[inline(always)]
    fn along<L: Line>(x: [L; N]) -> [L; SIDE] {
        let mut values = [x[0], x[0], x[0], x[0], x[0], x[N - 1]];
        for (pair, powers) in POWERS.iter().enumerate() {
            let mut parts = [x[0], x[1]];
            for n in 2..N {
                parts[n % 2] = parts[n % 2].plus_scaled(powers[n - n % 2], x[n]);
            }
            values[2 * pair + 1] = parts[0].plus_scaled(powers[1], parts[1]);
            values[2 * pair + 2] = parts[0].plus_scaled(-powers[1], parts[1]);
        }
        values
    }
}

/// The transpose of `Evaluate`.
pub struct Collect;

impl<const N: usize> Transform<SIDE, N> for Collect {
    #[inline(always)]
    fn along<L: Line>(x: [L; SIDE]) -> [L; N] {
        let (at_a, at_b) = ([x[1].plus(x[2]), x[1].minus(x[2])], [x[3].plus(x[4]), x[3].minus(x[4])]);
        let mut sums = [x[0].plus(at_a[0]).plus(at_b[0]); N];
        for n in 1..N {
            sums[n] = at_a[n % 2].times(L::of(POWERS[0][n])).plus_scaled(POWERS[1][n], at_b[n % 2]);
        }
        sums[N - 1] = sums[N - 1].plus(x[5]);
        sums
    }
}
