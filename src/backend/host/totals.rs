//! The types that sums and products are kept in, and folding a run with vector instructions.

use std::ops::{Add, Div, Mul};

use super::simd::prefetch;
use crate::dtype::{Complex32, Complex64, Element, bf16, f16};

/// Slices up to this long are combined one element after another, as in Torch7.
pub const SHORT: usize = 128;

/// Independent chains of work in a long run: enough to keep the vector units busy.
pub const MAX_LANES: usize = 128;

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
    i64: 0, 1, i64::wrapping_add, i64::wrapping_mul, |total, _| total;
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
    f64: f16, bf16, f32, f64;
    Complex64: Complex32, Complex64;
}

/// Joins the terms of two runs of one length. `join` must be free to change their order, and to take `start` often.
#[inline(always)]
pub fn in_lanes<T: Copy, P: Copy>(x: &[T], y: &[T], start: P, term: impl Fn(T, T) -> P, join: impl Fn(P, P) -> P) -> P {
    // Loops of a length that is not known in advance are the ones that the compiler reliably turns into vector code.
    let mut width = (x.len() / 4).next_power_of_two().min(MAX_LANES);
    // Each step writes to the other row: in place, a maximum would become a masked store, which can be very slow.
    let [mut lanes, mut next] = [&mut [start; MAX_LANES], &mut [start; MAX_LANES]];
    // Four terms to a lane at once spare three of its loads and stores.
    let (steps, _) = x.as_chunks::<{ 4 * MAX_LANES }>();
    let whole = steps.len() * 4 * MAX_LANES;
    for (x, y) in steps.iter().zip(y.as_chunks::<{ 4 * MAX_LANES }>().0) {
        prefetch(x, 4096);
        for n in 0..std::hint::black_box(MAX_LANES).min(MAX_LANES) {
            let (second, third, fourth) = (n + MAX_LANES, n + 2 * MAX_LANES, n + 3 * MAX_LANES);
            let terms =
                [term(x[n], y[n]), term(x[second], y[second]), term(x[third], y[third]), term(x[fourth], y[fourth])];
            next[n] = join(lanes[n], join(join(terms[0], terms[1]), join(terms[2], terms[3])));
        }
        std::mem::swap(&mut lanes, &mut next);
    }
    for (x, y) in x[whole..].chunks(width).zip(y[whole..].chunks(width)) {
        prefetch(x, 4096);
        for (((next, &lane), &x), &y) in next.iter_mut().zip(&*lanes).zip(x).zip(y) {
            *next = join(lane, term(x, y));
        }
        if x.len() < width {
            next[x.len()..width].copy_from_slice(&lanes[x.len()..width]);
        }
        std::mem::swap(&mut lanes, &mut next);
    }
    while width > 1 {
        width /= 2;
        for ((next, &low), &high) in next.iter_mut().zip(&lanes[..width]).zip(&lanes[width..]) {
            *next = join(low, high);
        }
        std::mem::swap(&mut lanes, &mut next);
    }
    lanes[0]
}
