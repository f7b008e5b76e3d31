//! Scaling: along the rows, and then along the columns.

use std::array::from_fn;

use crate::pixel::{Each, Pixel, Real, spline, with_slices};
use crate::{Job, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    /// Interpolates to enlarge, and averages areas to shrink.
    Linear,
    Cubic,
}

/// How many lines are scaled side by side, in vectors.
const LANES: usize = 8;

/// Where one pixel of a scaled line comes from.
#[derive(Clone, Copy)]
enum Recipe {
    Copy(usize),
    Linear {
        left: usize,
        fraction: f32,
    },
    Cubic {
        left: usize,
        fraction: f32,
    },
    /// The pixels from `first` to `last`, of which those two count in part.
    Mean {
        first: usize,
        last: usize,
        ends: [f32; 2],
        total: f32,
    },
}

fn split(position: f32, most: usize) -> (usize, f32) {
    let whole = (position as usize).min(most);
    (whole, (position - whole as f32).min(1.0))
}

fn nearest(from: usize, to: usize) -> impl Iterator<Item = usize> {
    (0..to).map(move |at| split(at as f32 * (from as f32 / to as f32), from - 1).0)
}

fn recipe(filter: Filter, from: usize, to: usize, at: usize) -> Recipe {
    if from == to {
        Recipe::Copy(at)
    } else if filter == Filter::Linear && to < from {
        let edge = |at: usize| split(at as f32 * (from as f32 / to as f32), from - 1);
        let ((first, skipped), (last, taken)) = (edge(at), edge(at + 1));
        let total = (first + 1..last).fold(1.0 - skipped, |total, _| total + 1.0) + taken;
        Recipe::Mean { first, last, ends: [1.0 - skipped, taken], total }
    } else if from == 1 || at == to - 1 {
        Recipe::Copy(from - 1)
    } else {
        // The first and last pixels stay where they are.
        let (left, fraction) = split(at as f32 * ((from - 1) as f32 / (to - 1) as f32), from - 2);
        if filter == Filter::Linear { Recipe::Linear { left, fraction } } else { Recipe::Cubic { left, fraction } }
    }
}

impl Recipe {
    #[inline(always)]
    fn apply<R: Real>(self, line: &[[R; LANES]]) -> [R; LANES] {
        let real = <R as From<f32>>::from;
        match self {
            Recipe::Copy(at) => line[at],
            Recipe::Linear { left, fraction } => {
                let (a, b) = (line[left], line[left + 1]);
                from_fn(|n| real(1.0 - fraction) * a[n] + real(fraction) * b[n])
            }
            Recipe::Cubic { left, fraction } => {
                // Past its ends, a line goes straight on.
                let beyond = |end: [R; LANES], inner: [R; LANES]| from_fn(|n| end[n] + end[n] - inner[n]);
                let (b, c) = (line[left], line[left + 1]);
                let a = if left > 0 { line[left - 1] } else { beyond(b, c) };
                let d = if left + 2 < line.len() { line[left + 2] } else { beyond(c, b) };
                from_fn(|n| spline([a[n], b[n], c[n], d[n]], real(fraction)))
            }
            Recipe::Mean { first, last, ends, total } => {
                let mut sum = line[first].each(|value| real(ends[0]) * value);
                for whole in line[..last].iter().skip(first + 1) {
                    sum = from_fn(|n| sum[n] + whole[n]);
                }
                from_fn(|n| (sum[n] + real(ends[1]) * line[last][n]) / real(total))
            }
        }
    }
}

/// The most that `scale` allocates.
pub fn working_bytes(from: Shape, to: Shape) -> usize {
    let vectors = to.width.div_ceil(LANES).saturating_mul(from.height).saturating_add(from.width + to.width);
    vectors.saturating_mul(size_of::<[f64; LANES]>()).saturating_add((to.width + to.height) * size_of::<Recipe>())
}

/// Both pictures have the same channels.
pub fn scale(job: Job, filter: Filter) {
    with_slices!(job, |source, target| match filter {
        Filter::Nearest => pick(source, job.from, target, job.to),
        _ => blend(source, job.from, target, job.to, filter),
    })
}

fn pick<T: Pixel>(source: &[T], from: Shape, target: &mut [T], to: Shape) {
    let columns: Vec<_> = nearest(from.width, to.width).collect();
    for (source, target) in source.chunks(from.area()).zip(target.chunks_mut(to.area())) {
        for (y, row) in nearest(from.height, to.height).zip(target.chunks_mut(to.width)) {
            let source = &source[y * from.width..];
            row.iter_mut().zip(&columns).for_each(|(pixel, &x)| *pixel = source[x]);
        }
    }
}

fn blend<T: Pixel>(source: &[T], from: Shape, target: &mut [T], to: Shape, filter: Filter) {
    let recipes = |from, to| (0..to).map(|at| recipe(filter, from, to, at)).collect::<Vec<_>>();
    let (across, down) = (recipes(from.width, to.width), recipes(from.height, to.height));
    let vectors = |count| vec![[T::Real::of(0.0); LANES]; count];
    // A band is LANES rows, and a strip LANES columns: either is a line of vectors.
    let (mut band, mut scaled) = (vectors(from.width), vectors(to.width.next_multiple_of(LANES)));
    let mut strips = vectors(to.width.div_ceil(LANES) * from.height);
    for (source, target) in source.chunks(from.area()).zip(target.chunks_mut(to.area())) {
        for (top, rows) in (0..).step_by(LANES).zip(source.chunks(LANES * from.width)) {
            let last = rows.len() / from.width - 1;
            let rows: [_; LANES] = from_fn(|n| &rows[n.min(last) * from.width..][..band.len()]);
            band.iter_mut().enumerate().for_each(|(x, vector)| *vector = from_fn(|n| rows[n][x].real()));
            for (vector, recipe) in scaled.iter_mut().zip(&across) {
                // Bytes are rounded after each of the two passes.
                *vector = recipe.apply(&band).each(|value| T::nearest(value).real());
            }
            for (strip, square) in strips.chunks_mut(from.height).zip(scaled.as_chunks::<LANES>().0) {
                let turned = strip[top..].iter_mut().zip(0..LANES);
                turned.for_each(|(vector, y)| *vector = from_fn(|n| square[n][y]));
            }
        }
        for (row, recipe) in target.chunks_mut(to.width).zip(&down) {
            let (whole, rest) = row.as_chunks_mut::<LANES>();
            let mut pieces = strips.chunks(from.height).map(|strip| recipe.apply(strip).each(T::nearest));
            whole.iter_mut().zip(&mut pieces).for_each(|(pixels, piece)| *pixels = piece);
            pieces.for_each(|piece| rest.copy_from_slice(&piece[..rest.len()]));
        }
    }
}
