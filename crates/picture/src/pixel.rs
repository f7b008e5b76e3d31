//! The three types of pixel, and pictures of them.

use num_traits::{AsPrimitive, Float};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Shape {
    pub fn area(self) -> usize {
        self.height * self.width
    }

    pub fn count(self) -> usize {
        self.channels * self.area()
    }
}

/// A picture's channels, one after another, each row by row.
#[derive(Clone, Copy)]
pub enum Planes<'a> {
    Byte(&'a [u8]),
    Float(&'a [f32]),
    Double(&'a [f64]),
}

pub enum PlanesMut<'a> {
    Byte(&'a mut [u8]),
    Float(&'a mut [f32]),
    Double(&'a mut [f64]),
}

/// A picture to be made from another of the same type. Neither is empty.
pub struct Job<'a> {
    pub source: Planes<'a>,
    pub from: Shape,
    pub target: PlanesMut<'a>,
    pub to: Shape,
}

/// Runs `$body` with a job's two slices.
macro_rules! with_slices {
    ($job:ident, |$source:ident, $target:ident| $body:expr) => {
        match ($job.source, $job.target) {
            ($crate::Planes::Byte($source), $crate::PlanesMut::Byte($target)) => $body,
            ($crate::Planes::Float($source), $crate::PlanesMut::Float($target)) => $body,
            ($crate::Planes::Double($source), $crate::PlanesMut::Double($target)) => $body,
            _ => unreachable!("a job's pictures have one type"),
        }
    };
}
pub(crate) use with_slices;

pub trait Real: Float + Default + From<f32> + Into<f64> {
    fn of(value: f64) -> Self;
}

impl<R: Float + Default + From<f32> + Into<f64> + 'static> Real for R
where
    f64: AsPrimitive<R>,
{
    fn of(value: f64) -> R {
        value.as_()
    }
}

pub trait Pixel: Copy + Default {
    /// What arithmetic on it is done in.
    type Real: Real;
    const WHITE: f64;

    fn real(self) -> Self::Real;

    /// Bytes are rounded, and saturate.
    fn nearest(value: Self::Real) -> Self;

    fn double(self) -> f64 {
        self.real().into()
    }

    fn of(value: f64) -> Self {
        Self::nearest(Real::of(value))
    }
}

impl Pixel for u8 {
    type Real = f32;
    const WHITE: f64 = 255.0;

    fn real(self) -> f32 {
        self.into()
    }

    fn nearest(value: f32) -> u8 {
        (value + 0.5) as u8
    }
}

impl<R: Real + Floating> Pixel for R {
    type Real = R;
    const WHITE: f64 = 1.0;

    fn real(self) -> R {
        self
    }

    fn nearest(value: R) -> R {
        value
    }
}

pub trait Floating {}
impl Floating for f32 {}
impl Floating for f64 {}

pub trait Each<T, const N: usize> {
    /// An array's own `map` is often left as a call, which makes loops over pixels several times slower.
    fn each<U: Copy + Default>(self, f: impl Fn(T) -> U) -> [U; N];
}

impl<T: Copy, const N: usize> Each<T, N> for [T; N] {
    #[inline(always)]
    fn each<U: Copy + Default>(self, f: impl Fn(T) -> U) -> [U; N] {
        let mut results = [U::default(); N];
        for n in 0..N {
            results[n] = f(self[n]);
        }
        results
    }
}

/// The Catmull-Rom spline through four evenly spaced values, `t` of the way from the second to the third.
#[inline(always)]
pub fn spline<R: Real>([a, b, c, d]: [R; 4], t: R) -> R {
    let square = R::of(2.0) * a - R::of(5.0) * b + R::of(4.0) * c - d;
    let cube = R::of(3.0) * (b - c) + d - a;
    let slope = c - a + t * (square + t * cube);
    R::of(b.into() + 0.5 * t.into() * slope.into())
}
