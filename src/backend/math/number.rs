//! Arithmetic whose meaning depends on the kind of number.

use std::num::Wrapping;
use std::ops::{Add, Mul, Sub};

use num_traits::{Float, One, Zero};

use super::{complex, series};
use crate::dtype::{Complex32, Complex64, Element, bf16, f16};

/// The type that formulas see for an element. Integers wrap on overflow.
pub trait Computed: Element {
    type As: bytemuck::Pod;
}

pub trait Number: Copy + PartialEq + Zero + One + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    type Key: PartialOrd + Copy;

    /// What comparisons look at: the modulus of a complex number, else the value.
    fn order_key(self) -> Self::Key;
    /// An integer divided by 0 gives 0, which its op reports as a `Flaw`.
    fn quotient(self, divisor: Self) -> Self;
    fn power(self, exponent: Self) -> Self;
    fn sign(self) -> Self;
}

pub trait Real: Number + PartialOrd {
    fn magnitude(self) -> Self;
    /// Has the sign of the dividend.
    fn truncated_remainder(self, divisor: Self) -> Self;
    /// Has the sign of the divisor.
    fn floored_remainder(self, divisor: Self) -> Self;
    fn shift_left(self, bits: Self) -> Self;
    fn shift_right(self, bits: Self) -> Self;
}

macro_rules! integers {
    ($($int:ty: $unsigned:ty, $quotient:expr);*) => {$(
        impl Computed for $int {
            type As = Wrapping<$int>;
        }

        impl Number for Wrapping<$int> {
            type Key = Self;

            #[inline(always)]
            fn order_key(self) -> Self {
                self
            }

            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                // Without these two divisors the quotient is defined, and fits.
                let is_odd_one = divisor.is_zero() | (i64::from(divisor.0) == -1);
                let quotient = $quotient(self.0.into(), if is_odd_one { 1 } else { divisor.0.into() });
                if is_odd_one { self * divisor } else { Wrapping(quotient as $int) }
            }

            #[inline]
            fn power(self, exponent: Self) -> Self {
                match usize::try_from(i64::from(exponent.0)) {
                    Ok(exponent) => num_traits::pow(self, exponent),
                    // A reciprocal truncates to 0, except those of 1 and -1.
                    Err(_) if self.magnitude().is_one() => num_traits::pow(self, (exponent.0 & 1) as usize),
                    Err(_) => Self::zero(),
                }
            }

            #[inline(always)]
            fn sign(self) -> Self {
                Wrapping(<$int>::from(self > Self::zero())) - Wrapping(<$int>::from(self < Self::zero()))
            }
        }

        impl Real for Wrapping<$int> {
            #[inline(always)]
            fn magnitude(self) -> Self {
                if self < Self::zero() { -self } else { self }
            }

            #[inline(always)]
            fn truncated_remainder(self, divisor: Self) -> Self {
                if divisor.is_zero() { divisor } else { self - self.quotient(divisor) * divisor }
            }

            #[inline(always)]
            fn floored_remainder(self, divisor: Self) -> Self {
                let rest = self.truncated_remainder(divisor);
                if !rest.is_zero() & ((rest ^ divisor) < Self::zero()) { rest + divisor } else { rest }
            }

            #[inline(always)]
            fn shift_left(self, bits: Self) -> Self {
                if (bits.0 as $unsigned) < <$int>::BITS as $unsigned { self << bits.0 as usize } else { Self::zero() }
            }

            /// Zeros come in from the left, as in Torch7.
            #[inline(always)]
            fn shift_right(self, bits: Self) -> Self {
                let within = (bits.0 as $unsigned) < <$int>::BITS as $unsigned;
                Wrapping(if within { (self.0 as $unsigned >> bits.0) as $int } else { 0 })
            }
        }
    )*};
}

integers!(
    u8: u8, quotient_by_real::<f32>; i8: u8, quotient_by_real::<f32>; i16: u16, quotient_by_real::<f32>;
    i32: u32, quotient_by_real::<f64>; i64: u64, i64::wrapping_div
);

/// Vectors divide only reals, and a loop finds a constant divisor's reciprocal once. That is made a little too large,
/// so that a whole quotient is not truncated to the one below. `R` holds the integers with eight bits to spare.
#[inline(always)]
fn quotient_by_real<R: Truncate>(x: i32, divisor: i32) -> i32 {
    let reciprocal = (R::one() + R::epsilon() * R::of_whole(8)) / R::of_whole(divisor);
    // SAFETY: the divisor is neither 0 nor -1, so the quotient's whole part fits.
    unsafe { (R::of_whole(x) * reciprocal).truncated() }
}

/// Conversions that vectors have an instruction for, which Rust's saturating casts are not.
pub trait Truncate: Float {
    fn of_whole(whole: i32) -> Self;

    /// # Safety
    /// The whole part fits.
    unsafe fn truncated(self) -> i32;
}

macro_rules! floats {
    ($($float:ty, $complex:ty, $power:path);*) => {$(
        impl Truncate for $float {
            #[inline(always)]
            fn of_whole(whole: i32) -> Self {
                whole as Self
            }

            #[inline(always)]
            unsafe fn truncated(self) -> i32 {
                // SAFETY: the caller's promise.
                unsafe { self.to_int_unchecked() }
            }
        }

        impl Computed for $float {
            type As = $float;
        }

        impl Number for $float {
            type Key = Self;

            #[inline(always)]
            fn order_key(self) -> Self {
                self
            }

            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                self / divisor
            }

            #[inline(always)]
            fn power(self, exponent: Self) -> Self {
                $power(self, exponent)
            }

            #[inline(always)]
            fn sign(self) -> Self {
                Self::from(self > 0.0) - Self::from(self < 0.0)
            }
        }

        impl Real for $float {
            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn truncated_remainder(self, divisor: Self) -> Self {
                self % divisor
            }

            #[inline(always)]
            fn floored_remainder(self, divisor: Self) -> Self {
                self - divisor * (self / divisor).floor()
            }

            #[inline(always)]
            fn shift_left(self, bits: Self) -> Self {
                self * bits.exp2()
            }

            #[inline(always)]
            fn shift_right(self, bits: Self) -> Self {
                self / bits.exp2()
            }
        }

        impl Computed for $complex {
            type As = $complex;
        }

        impl Number for $complex {
            type Key = $float;

            #[inline(always)]
            fn order_key(self) -> $float {
                self.norm()
            }

            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                complex::div(self, divisor)
            }

            fn power(self, exponent: Self) -> Self {
                complex::pow(self, exponent)
            }

            fn sign(self) -> Self {
                complex::sign(self)
            }
        }
    )*};
}

floats!(f32, Complex32, series::pow; f64, Complex64, f64::powf);

impl Computed for f16 {
    type As = f16;
}

impl Computed for bf16 {
    type As = bf16;
}

/// Free functions for a trait's methods, so that a formula reads the same in Rust and in CUDA C.
macro_rules! free_functions {
    ($bound:ident: $($name:ident($first:ident $(, $rest:ident)*)),* $(,)?) => {$(
        #[inline(always)]
        pub fn $name<T: $bound>($first: T $(, $rest: T)*) -> T {
            <T as $bound>::$name($first $(, $rest)*)
        }
    )*};
}
pub(super) use free_functions;

free_functions!(Number: quotient(x, y), power(x, y), sign(x));
free_functions!(Real: magnitude(x), truncated_remainder(x, y), floored_remainder(x, y));
free_functions!(Real: shift_left(x, y), shift_right(x, y));

#[inline(always)]
pub fn order_key<T: Number>(x: T) -> T::Key {
    x.order_key()
}

#[inline(always)]
pub fn reciprocal<T: Number>(x: T) -> T {
    T::one().quotient(x)
}

#[inline(always)]
pub fn is_nan<T: Number>(x: T) -> bool {
    x.ne(&x)
}

#[inline(always)]
pub fn is_finite<T: Number>(x: T) -> bool {
    (x * T::zero()).is_zero()
}

#[inline(always)]
pub fn is_zero<T: Number>(x: T) -> bool {
    x.is_zero()
}

/// Whether a power is the reciprocal of 0.
#[inline(always)]
pub fn is_pole<T: Real>(base: T, exponent: T) -> bool {
    base.is_zero() & (exponent < T::zero())
}

#[inline(always)]
pub fn is_chance<T: Real>(x: T) -> bool {
    (x >= T::zero()) & (x <= T::one())
}

/// NaN wins.
#[inline(always)]
pub fn larger<T: Number>(x: T, y: T) -> T {
    if is_nan(x) || x.order_key() > y.order_key() { x } else { y }
}

/// NaN wins.
#[inline(always)]
pub fn smaller<T: Number>(x: T, y: T) -> T {
    if is_nan(x) || x.order_key() < y.order_key() { x } else { y }
}

#[inline(always)]
pub fn clamp<T: Real>(x: T, low: T, high: T) -> T {
    let capped = if x > high { high } else { x };
    if x < low { low } else { capped }
}

#[inline(always)]
pub fn choose<T: Number>(mask: T, if_set: T, otherwise: T) -> T {
    if mask.is_zero() { otherwise } else { if_set }
}

/// Both values are worked out, so that loops need no branch.
#[inline(always)]
pub fn when<T>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}

/// A constant in a formula. In CUDA C this names the step's type, which keeps floats from becoming doubles.
#[inline(always)]
pub fn real<T>(constant: T) -> T {
    constant
}

/// 1 or 0, as masks hold.
#[inline(always)]
pub fn flag(condition: bool) -> u8 {
    condition.into()
}
