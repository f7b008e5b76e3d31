//! Products of a matrix of numbers with a column of lines, summed in registers.

use std::ops::Range;

use crate::line::{Line, Real, prefetch};

/// How many lines ahead the operands are fetched.
const AHEAD: usize = 24;

/// Runs `$body` with `$ROWS` as a constant: the most rows, of the `$left` that remain, that a kernel takes. Gives it.
macro_rules! with_rows {
    ($line:ident, $left:expr, $ROWS:ident => $body:expr) => {
        with_rows!([12 8 6 4 2 1], $line, $left, $ROWS => $body)
    };
    ([$($rows:literal)*], $line:ident, $left:expr, $ROWS:ident => $body:expr) => {
        $(if $rows <= $line::ROWS && $left >= $rows {
            const $ROWS: usize = $rows;
            $body;
            $rows
        } else)* { unreachable!() }
    };
}

/// Adds to each sum its numbers times the lines. A row's numbers are `step` apart, and rows start `down` apart.
///
/// # Safety
/// There are `depth` lines, and as many numbers in each row.
#[inline(always)]
unsafe fn add_products<L: Line, const ROWS: usize>(
    sums: &mut [L; ROWS],
    (numbers, [down, step]): (*const L::Real, [usize; 2]),
    lines: *const L,
    depth: usize,
) {
    for n in 0..depth {
        // SAFETY: the caller's promise.
        unsafe {
            let line = *lines.add(n);
            prefetch(lines.wrapping_add(n + AHEAD));
            for (row, sum) in sums.iter_mut().enumerate() {
                *sum = sum.plus_product(L::splat(*numbers.add(row * down + n * step)), line);
            }
        }
    }
}

/// Adds to the line of each tile the sum over some planes of its number times their line. From plane 0, it sets it.
///
/// # Safety
/// The tiles' numbers lie in groups of `L::ROWS` tiles, each by sheaf and then by tile. The planes start a sheaf, and each
/// has one of the `lines`.
pub unsafe fn over_planes<L: Line>(
    (results, tiles): (*mut L, usize),
    (numbers, sheaves): (*const L, usize),
    (lines, planes): (*const L, Range<usize>),
) {
    L::enabled(
        #[inline(always)]
        move || {
            let (lanes, mut tile) = (L::Real::LANES, 0);
            while tile < tiles {
                let within = tile % L::ROWS;
                // SAFETY: the caller's promise, and a kernel's rows stay within their group.
                tile += with_rows!(L, tiles - tile, ROWS => unsafe {
                    let mut numbers = numbers.add((tile - within) * sheaves + planes.start / lanes * L::ROWS + within);
                    let results = results.add(tile).cast::<[L; ROWS]>();
                    let (mut sums, mut done) = (if planes.start == 0 { [L::of(0.0); ROWS] } else { *results }, 0);
                    while done < planes.len() {
                        (0..ROWS).for_each(|row| prefetch(numbers.wrapping_add(2 * L::ROWS + row)));
                        add_products(&mut sums, (numbers.cast(), [lanes, 1]), lines.add(done), lanes.min(planes.len() - done));
                        (numbers, done) = (numbers.wrapping_add(L::ROWS), done + lanes);
                    }
                    *results = sums
                });
            }
        },
    );
}

/// Adds to the line of each plane of a sheaf the sum over the tiles of its number times their line.
///
/// # Safety
/// There are `planes` results, and `tiles` of the other two.
pub unsafe fn over_tiles<L: Line>(results: *mut L, planes: usize, numbers: *const L, lines: *const L, tiles: usize) {
    L::enabled(
        #[inline(always)]
        move || {
            let mut plane = 0;
            while plane < planes {
                // SAFETY: the caller's promise.
                plane += with_rows!(L, planes - plane, ROWS => unsafe {
                    let mut sums = [L::of(0.0); ROWS];
                    add_products(&mut sums, (numbers.cast::<L::Real>().add(plane), [1, L::Real::LANES]), lines, tiles);
                    for (row, &sum) in sums.iter().enumerate() {
                        *results.add(plane + row) = sum.plus(*results.add(plane + row));
                    }
                });
            }
        },
    );
}
