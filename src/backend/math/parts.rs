//! Taking complex numbers apart and putting them together. A real operand arrives as a complex one's real part.

use num_complex::Complex;
use num_traits::Float;

pub use super::complex::proj;

#[inline(always)]
pub fn conj<F: Float>(z: Complex<F>) -> Complex<F> {
    z.conj()
}

#[inline(always)]
pub fn arg<F: Float>(z: Complex<F>) -> F {
    z.arg()
}

#[inline(always)]
pub fn from_parts<F>(re: F, im: F) -> Complex<F> {
    Complex::new(re, im)
}

#[inline(always)]
pub fn polar<F: Float>(modulus: F, angle: F) -> Complex<F> {
    Complex::from_polar(modulus, angle)
}
