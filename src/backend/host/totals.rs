//! The types that sums and products are kept in, and folding a run with vector instructions.

use std::ops::{Add, Div, Mul};

use crate::dtype::{Complex32, Complex64, Element, f16};

/// Slices up to this long are combined one element after another, as in Torch7.
pub const SHORT: usize = 128;

/// Independent chains of work in a long run: enough to keep the vector units busy.
pub const LANES: usize = 32;

pub trait Total: Element {
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Integers truncate.
    fn over(self, divisor: f64) -> Self;

    #[inline(always)]
    fn conjugate(self) -> Self {
        self
    }
}

macro_rules! totals {
    ($($total:ty: $zero:expr, $one:expr, $plus:path, $times:path, $over:expr $(, $conjugate:path)?;)*) => {$(
        impl Total for $total {
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn over(self, divisor: f64) -> Self {
                if divisor == 1.0 { self } else { $over(self, divisor) }
            }

            $(
                #[inline(always)]
                fn conjugate(self) -> Self {
                    $conjugate(&self)
                }
            )?
        }
    )*};
}

totals! {
    i64: 0, 1, i64::wrapping_add, i64::wrapping_mul, |total, divisor| total / divisor as i64;
    f32: 0.0, 1.0, Add::add, Mul::mul, |total, divisor| total / divisor as f32;
    f64: 0.0, 1.0, Add::add, Mul::mul, Div::div;
    Complex64: Complex64::ZERO, Complex64::ONE, Add::add, Mul::mul, Div::div, Complex64::conj;
}

/// An element type, with the widest type of its kind.
pub trait Accumulated: Element {
    type Total: Total;

    #[inline(always)]
    fn widened(self) -> Self::Total {
        self.cast()
    }
}

macro_rules! accumulated {
    ($($total:ty: $($element:ty),*;)*) => {$($(
        impl Accumulated for $element {
            type Total = $total;
        }
    )*)*};
}

accumulated! {
    i64: u8, i8, i16, i32, i64;
    f64: f16, f32, f64;
    Complex64: Complex32, Complex64;
}

/// Joins the terms of two runs of one length. `join` must be free to change their order, and to take `start` often.
#[inline(always)]
pub fn in_lanes<T: Copy, P: Copy>(x: &[T], y: &[T], start: P, term: impl Fn(T, T) -> P, join: impl Fn(P, P) -> P) -> P {
    let ((x_chunks, x_rest), (y_chunks, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    let mut total = start;
    if !x_chunks.is_empty() {
        let mut lanes = [start; LANES];
        for (x, y) in x_chunks.iter().zip(y_chunks) {
            for lane in 0..LANES {
                lanes[lane] = join(lanes[lane], term(x[lane], y[lane]));
            }
        }
        total = join_lanes(&mut lanes, &join);
    }
    x_rest.iter().zip(y_rest).fold(total, |total, (&x, &y)| join(total, term(x, y)))
}

/// Out of line, so that the compiler does not shape the loop before it after this tree.
#[inline(never)]
fn join_lanes<P: Copy>(lanes: &mut [P; LANES], join: &impl Fn(P, P) -> P) -> P {
    for level in (0..LANES.ilog2()).rev() {
        for lane in 0..1 << level {
            lanes[lane] = join(lanes[lane], lanes[lane + (1 << level)]);
        }
    }
    lanes[0]
}
