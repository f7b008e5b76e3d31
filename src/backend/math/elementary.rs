//! Transcendental functions and rounding.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use num_traits::Float;

use super::number::{Number, free_functions, larger, reciprocal};
use super::series::Binary;
use super::{complex, series};
use crate::dtype::{Complex32, Complex64, Element};

/// Each row is a function with its versions for floats and for doubles. `complex` has it under the same name.
macro_rules! elementary {
    ($($name:ident: $single:path, $double:path;)*) => {
        pub trait Elementary: Number {
            $(fn $name(self) -> Self;)*
        }

        elementary!(@for f32: $($name $single;)*);
        elementary!(@for f64: $($name $double;)*);
        elementary!(@for Complex32: $($name complex::$name;)*);
        elementary!(@for Complex64: $($name complex::$name;)*);
        free_functions!(Elementary: $($name(x)),*);
    };
    (@for $number:ty: $($name:ident $function:path;)*) => {
        impl Elementary for $number {
            $(
                #[inline(always)]
                fn $name(self) -> Self {
                    $function(self)
                }
            )*
        }
    };
}

elementary! {
    exp: series::exp, series::exp;
    log: series::log, series::log;
    log10: series::log10, f64::log10;
    log1p: series::log1p, series::log1p;
    sqrt: f32::sqrt, f64::sqrt;
    sin: series::sin, f64::sin;
    cos: series::cos, f64::cos;
    tan: series::tan, f64::tan;
    asin: f32::asin, f64::asin;
    acos: f32::acos, f64::acos;
    atan: f32::atan, f64::atan;
    sinh: f32::sinh, f64::sinh;
    cosh: f32::cosh, f64::cosh;
    tanh: series::tanh, series::tanh;
    asinh: libm::asinhf, libm::asinh;
    acosh: libm::acoshf, libm::acosh;
    atanh: libm::atanhf, libm::atanh;
}

free_functions!(Float: floor(x), ceil(x), round(x), trunc(x), atan2(y, x));

/// `tan` under a name of its own, since CUDA's is not accurate enough.
#[inline(always)]
pub fn tangent<T: Elementary>(x: T) -> T {
    tan(x)
}

#[inline(always)]
pub fn sigmoid<T: Elementary + std::ops::Neg<Output = T>>(x: T) -> T {
    reciprocal(T::one() + exp(-x))
}

/// `log(1 + exp(x))`, which neither overflows nor loses small values.
#[inline(always)]
pub fn softplus<T: Elementary + Float>(x: T) -> T {
    larger(x, T::zero()) + log1p(exp(-x.abs()))
}

#[inline(always)]
pub fn expm1<T: Binary>(x: T) -> T {
    series::expm1(x)
}

#[inline(always)]
pub fn erf<T: Float + Element>(x: T) -> T {
    Element::cast(libm::erf(x.cast()))
}

#[inline(always)]
pub fn gelu<T: Float + Element>(x: T) -> T {
    x * Element::cast(0.5 * libm::erfc(-FRAC_1_SQRT_2 * x.cast::<f64>()))
}

/// `(1 + tanh(u)) / 2` is `sigmoid(2u)`, which keeps its accuracy for negative `u`.
#[inline(always)]
pub fn gelu_tanh<T: Elementary + Float + Element>(x: T) -> T {
    x * sigmoid((SQRT_2 * FRAC_2_SQRT_PI).cast::<T>() * (x + 0.044715f64.cast::<T>() * x * x * x))
}
