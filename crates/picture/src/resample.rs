//! Pictures whose every pixel is read from some point of another: mirroring, rotation, polar coordinates and warping.
//!
//! Pairs are a row and then a column. Both pictures of a job have the same channels.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use crate::pixel::{Each, Pixel, spline, with_slices};
use crate::{Job, Planes, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interpolation {
    Nearest,
    Linear,
    Cubic,
    Lanczos,
}

/// A place on one axis: `fraction` of the way from a pixel to the next.
#[derive(Clone, Copy, Default)]
struct Place {
    pixel: usize,
    fraction: f64,
}

impl Place {
    /// The position is not negative.
    fn at(position: f64) -> Place {
        // Signed conversions are single instructions.
        let pixel = position as isize;
        Place { pixel: pixel as usize, fraction: position - pixel as f64 }
    }

    /// Of the `N` pixels around the place, which may lie outside the picture.
    fn neighbours<const N: usize>(self) -> [isize; N] {
        from_fn(|n| (self.pixel + n + 1) as isize - (N / 2) as isize)
    }

    /// As `neighbours`, moved to the edge of a picture of this size.
    fn nearby<const N: usize>(self, size: usize) -> [usize; N] {
        self.neighbours().each(|at| (at.max(0) as usize).min(size - 1))
    }

    fn lanczos_weights(self) -> [f64; 6] {
        let sinc = |x: f64| if x.abs() < 1e-6 { 1.0 } else { (PI * x).sin() / (PI * x) };
        let weights: [f64; 6] = from_fn(|n| self.fraction + 2.0 - n as f64).each(|x| sinc(x) * sinc(x / 3.0));
        let total: f64 = weights.iter().sum();
        weights.each(|weight| weight / total)
    }
}

/// How one pixel is read. `None` stands for a point outside the picture.
type Reading = Option<(Interpolation, [Place; 2])>;

fn sizes(shape: Shape) -> [usize; 2] {
    [shape.height, shape.width]
}

/// Rounds to the precision in which a job's pixels are interpolated.
fn rounding(job: &Job) -> impl Fn(f64) -> f64 + use<> {
    let is_double = matches!(job.source, Planes::Double(_));
    move |value| if is_double { value } else { f64::from(value as f32) }
}

/// The pixel that covers a point.
fn pixel_under(point: [f64; 2], from: Shape) -> Reading {
    let is_inside = (0..2).all(|n| (0.0..sizes(from)[n] as f64).contains(&point[n]));
    is_inside.then(|| (Interpolation::Nearest, point.each(Place::at)))
}

fn resample(job: Job, outside: f64, reading: impl Fn(usize, usize) -> Reading) {
    with_slices!(job, |source, target| fill(source, job.from, target, job.to, outside, &reading))
}

fn fill<T: Pixel>(
    source: &[T],
    from: Shape,
    target: &mut [T],
    to: Shape,
    outside: f64,
    reading: impl Fn(usize, usize) -> Reading,
) {
    // A run of pixels is located once, and then read from each plane.
    const RUN: usize = 256;
    let (mut readings, mut weights) = ([None; RUN], [[[0.0; 6]; 2]; RUN]);
    for (y, left) in (0..to.height).flat_map(|y| (0..to.width).step_by(RUN).map(move |left| (y, left))) {
        let readings = &mut readings[..RUN.min(to.width - left)];
        for (n, slot) in readings.iter_mut().enumerate() {
            *slot = reading(y, left + n);
            if let Some((Interpolation::Lanczos, places)) = *slot {
                weights[n] = places.each(Place::lanczos_weights);
            }
        }
        for (plane, target) in source.chunks(from.area()).zip(target.chunks_mut(to.area())) {
            let pixels = target[y * to.width + left..].iter_mut();
            for (pixel, (&reading, weights)) in pixels.zip(readings.iter().zip(&weights)) {
                *pixel = T::of(read(plane, from, reading, weights, outside));
            }
        }
    }
}

/// The weights are those of Lanczos' filter, if the reading uses that.
#[inline(always)]
fn read<T: Pixel>(plane: &[T], from: Shape, reading: Reading, weights: &[[f64; 6]; 2], outside: f64) -> f64 {
    let Some((interpolation, [row, column])) = reading else { return outside };
    let at = |y: usize, x: usize| plane[y * from.width + x].double();
    match interpolation {
        Interpolation::Nearest => at(row.pixel, column.pixel),
        Interpolation::Linear => {
            let mix = |place: Place, size: usize, at: &dyn Fn(usize) -> f64| {
                (1.0 - place.fraction) * at(place.pixel) + place.fraction * at((place.pixel + 1).min(size - 1))
            };
            mix(row, from.height, &|y| mix(column, from.width, &|x| at(y, x)))
        }
        Interpolation::Cubic => {
            let padded = |y, x| if y < from.height && x < from.width { at(y, x) } else { outside };
            let along = |y| spline(column.neighbours().each(|x| padded(y as usize, x as usize)), column.fraction);
            spline(row.neighbours().each(along), row.fraction)
        }
        Interpolation::Lanczos => {
            let (ys, xs) = (row.nearby(from.height), column.nearby(from.width));
            let dot = |a: [f64; 6], b: [f64; 6]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            dot(weights[0], ys.each(|y| dot(weights[1], xs.each(|x| at(y, x)))))
        }
    }
}

/// Swaps left and right.
pub fn mirror(job: Job) {
    with_slices!(job, |source, target| {
        for (source, target) in source.chunks(job.from.width).zip(target.chunks_mut(job.to.width)) {
            target.iter_mut().zip(source.iter().rev()).for_each(|(pixel, value)| *pixel = *value);
        }
    })
}

/// Turns a picture counterclockwise about its centre. The corners become black.
pub fn rotate(job: Job, angle: f32, is_smooth: bool) {
    let (from, round) = (job.from, rounding(&job));
    let centre = sizes(from).each(|size| (size - 1) as f64 / 2.0);
    let (sin, cos) = f64::from(angle).sin_cos();
    resample(job, 0.0, |y, x| {
        let (down, right) = (y as f64 - centre[0], x as f64 - centre[1]);
        if !is_smooth {
            let [sin, cos, down, right] = [sin, cos, down, right].each(|value| value as f32);
            let turned = [cos * down + sin * right, cos * right - sin * down];
            let point = from_fn(|n| f64::from(turned[n] + centre[n] as f32) + 0.5);
            return pixel_under(point, from).filter(|_| point[0] > 0.0 && point[1] > 0.0);
        }
        let turned = [cos * down + sin * right, cos * right - sin * down];
        let point: [f64; 2] = from_fn(|n| round(round(turned[n]) + centre[n]));
        // The outer pixels reach half a pixel beyond their centres.
        let is_inside = (0..2).all(|n| (point[n] - centre[n]).abs() < centre[n] + 0.5);
        is_inside.then(|| (Interpolation::Linear, point.each(|at| Place::at(at.max(0.0)))))
    })
}

#[derive(Clone, Copy)]
pub struct Polar {
    pub is_logarithmic: bool,
    /// Whether radii reach the corners, and not only the nearest side.
    pub is_full: bool,
    pub is_smooth: bool,
}

/// Makes a picture with a row for each angle about the centre, and a column for each radius.
pub fn polar(job: Job, Polar { is_logarithmic, is_full, is_smooth }: Polar) {
    let (from, to, round) = (job.from, job.to, rounding(&job));
    let [height, width] = sizes(from).each(|size| size as f64 / 2.0);
    let reach = if is_full { height.hypot(width) } else { height.min(width) } as f32;
    let growth = (f64::from(reach).ln() / to.width as f64) as f32;
    let radius = |x: f32| if is_logarithmic { f64::from(x * growth).exp() as f32 } else { reach * x / to.width as f32 };
    resample(job, 0.0, |y, x| {
        let (sin, cos) = f64::from((TAU * y as f64 / to.height as f64) as f32).sin_cos();
        let radius = f64::from(radius(x as f32));
        let point = [height + radius * cos, width - radius * sin];
        let (_, places) = pixel_under(if is_smooth { point.each(&round) } else { point }, from)?;
        let has_neighbours = places[0].pixel + 1 < from.height && places[1].pixel + 1 < from.width;
        Some((if is_smooth && has_neighbours { Interpolation::Linear } else { Interpolation::Nearest }, places))
    })
}

#[derive(Clone, Copy)]
pub struct Warp {
    pub interpolation: Interpolation,
    /// Whether the field holds steps from each pixel, and not points.
    pub is_relative: bool,
    /// The value of points outside the picture. Without one, they move to its edge.
    pub padding: Option<f64>,
}

/// `field` has a plane of rows and a plane of columns, each the size of the target's.
pub fn warp(job: Job, field: &[f32], Warp { interpolation, is_relative, padding }: Warp) {
    let (ends, to) = (sizes(job.from).each(|size| (size - 1) as f64), job.to);
    let shift = if interpolation == Interpolation::Nearest { 0.5 } else { 0.0 };
    resample(job, padding.unwrap_or(0.0), |y, x| {
        let start = if is_relative { [y as f32, x as f32] } else { [0.0; 2] };
        let point: [f64; 2] = from_fn(|n| (start[n] + field[n * to.area() + y * to.width + x]).into());
        let is_read = padding.is_none() || (0..2).all(|n| (0.0..=ends[n]).contains(&point[n]));
        is_read.then(|| (interpolation, from_fn(|n| Place::at(point[n].max(0.0).min(ends[n]) + shift))))
    })
}
