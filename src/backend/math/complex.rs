//! Elementary functions of a complex number, with C99's branch cuts, signed zeros and infinities.
//!
//! Nothing overflows on the way to a finite result. The inverse functions and `tanh` use the formulas of Kahan's
//! "Branch Cuts for Complex Elementary Functions". `kernels/common/complex_math.cuh` is the device's twin of this file.

use num_complex::Complex;
use num_traits::{Float, FloatConst};

/// Whole exponents up to this one are multiplied out, which keeps `i^2` exactly -1.
const LARGEST_MULTIPLIED_POWER: f64 = 100.0;

#[inline]
fn number<F: Float>(value: f64) -> F {
    F::from(value).unwrap_or_else(F::nan)
}

/// The larger magnitude of the two parts; a NaN part is ignored.
#[inline]
fn larger_part<F: Float>(z: Complex<F>) -> F {
    z.re.abs().max(z.im.abs())
}

/// Reflection in the diagonal, which turns an odd hyperbolic function into its circular twin.
#[inline]
fn swap<F>(z: Complex<F>) -> Complex<F> {
    Complex::new(z.im, z.re)
}

/// Whether products of two numbers of this magnitude neither overflow nor lose bits to underflow.
#[inline]
fn is_moderate<F: Float>(magnitude: F) -> bool {
    let square = magnitude * magnitude;
    square > F::min_positive_value() / F::epsilon() && square < F::max_value() * F::epsilon()
}

/// `a + b`, and what rounding took from it.
#[inline]
fn two_sum<F: Float>(a: F, b: F) -> (F, F) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// `|z|^2 + addend` in twice the working precision, for where the two nearly cancel.
fn norm_plus<F: Float>(z: Complex<F>, addend: F) -> F {
    let (xx, yy) = (z.re * z.re, z.im * z.im);
    let lost_by_squares = z.re.mul_add(z.re, -xx) + z.im.mul_add(z.im, -yy);
    let (partial, first_loss) = two_sum(addend, xx);
    let (total, second_loss) = two_sum(partial, yy);
    total + (lost_by_squares + (first_loss + second_loss))
}

/// Past this argument the real exponential is about to overflow.
#[inline]
fn exp_limit<F: Float>() -> F {
    number(if size_of::<F>() == 4 { 88.0 } else { 709.0 })
}

/// `factor * e^x * (re, im)` where `e^x` alone may overflow.
fn grow<F: Float>(factor: F, x: F, re: F, im: F) -> Complex<F> {
    if x.is_infinite() && re.is_nan() {
        return Complex::new(x, im);
    }
    let root = (x * number(0.25)).exp();
    Complex::new(re, im) * root * factor * root * root * root
}

#[inline]
fn is_near_unit_circle<F: Float>(norm: F) -> bool {
    norm > number(0.5) && norm < number(2.0)
}

/// `ln |z|`.
fn log_modulus<F: Float + FloatConst>(z: Complex<F>) -> F {
    let (norm, larger, half) = (z.norm_sqr(), larger_part(z), number::<F>(0.5));
    if is_near_unit_circle(norm) {
        half * norm_plus(z, -F::one()).ln_1p()
    } else if is_moderate(larger) {
        half * norm.ln()
    } else if larger > F::one() {
        (z * half).norm().ln() + F::LN_2()
    } else {
        (z / F::epsilon()).norm().ln() + F::epsilon().ln()
    }
}

#[inline]
pub fn exp<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if z.im.is_zero() {
        return Complex::new(z.re.exp(), z.im);
    }
    let (sin, cos) = z.im.sin_cos();
    if z.re > exp_limit() {
        grow(F::one(), z.re, cos, sin)
    } else if z.re == F::neg_infinity() && cos.is_nan() {
        Complex::new(F::zero(), F::zero())
    } else {
        Complex::new(cos, sin) * z.re.exp()
    }
}

pub fn log<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    Complex::new(log_modulus(z), z.arg())
}

pub fn log10<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    log(z) * F::LOG10_E()
}

pub fn log1p<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    let shifted = Complex::new(F::one() + z.re, z.im);
    if is_near_unit_circle(shifted.norm_sqr()) {
        Complex::new(norm_plus(z, z.re + z.re).ln_1p() * number(0.5), shifted.arg())
    } else {
        log(shifted)
    }
}

pub fn sqrt<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if z.im.is_infinite() {
        return Complex::new(F::infinity(), z.im);
    }
    if z.re.is_zero() && z.im.is_zero() {
        return Complex::new(F::zero(), z.im);
    }
    let larger = larger_part(z);
    let scale = if is_moderate(larger) {
        F::one()
    } else if larger > F::one() {
        number(0.5)
    } else {
        F::epsilon().recip()
    };
    let scaled = z * (scale * scale);
    let major = ((scaled.re.abs() + scaled.norm()) * number(0.5)).sqrt() / scale;
    let minor = z.im / (major + major);
    if z.re >= F::zero() { Complex::new(major, minor) } else { Complex::new(minor.abs(), major.copysign(z.im)) }
}

pub fn sinh<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if z.im.is_zero() {
        return Complex::new(z.re.sinh(), z.im);
    }
    let (sin, cos) = z.im.sin_cos();
    if z.re.abs() > exp_limit() {
        grow(number(0.5), z.re.abs(), cos * z.re.signum(), sin)
    } else if z.re.is_zero() && cos.is_nan() {
        Complex::new(z.re, sin)
    } else {
        Complex::new(z.re.sinh() * cos, z.re.cosh() * sin)
    }
}

pub fn cosh<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if z.im.is_zero() {
        return Complex::new(z.re.cosh(), z.im * F::one().copysign(z.re));
    }
    let (sin, cos) = z.im.sin_cos();
    if z.re.abs() > exp_limit() {
        grow(number(0.5), z.re.abs(), cos, sin * z.re.signum())
    } else if z.re.is_zero() && cos.is_nan() {
        Complex::new(cos, z.re)
    } else {
        Complex::new(z.re.cosh() * cos, z.re.sinh() * sin)
    }
}

pub fn tanh<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    // Past this real part, the result's is 1 to the last bit.
    let saturated = number(if size_of::<F>() == 4 { 10.0 } else { 20.0 });
    if z.im.is_zero() {
        return Complex::new(z.re.tanh(), z.im);
    }
    if z.re.is_infinite() && !z.im.is_finite() {
        return Complex::new(z.re.signum(), F::zero());
    }
    if z.re.abs() > saturated && z.im.is_finite() {
        let (sin, cos) = z.im.sin_cos();
        let decay = (-z.re.abs()).exp();
        return Complex::new(z.re.signum(), number::<F>(4.0) * sin * cos * decay * decay);
    }
    let tan = z.im.tan();
    if z.re.is_zero() {
        return Complex::new(z.re, tan);
    }
    let (secant_squared, sinh) = (F::one() + tan * tan, z.re.sinh());
    let cosh = (F::one() + sinh * sinh).sqrt();
    Complex::new(secant_squared * cosh * sinh, tan) / (F::one() + secant_squared * sinh * sinh)
}

pub fn sin<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    swap(sinh(swap(z)))
}

pub fn cos<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    cosh(Complex::new(-z.im, z.re))
}

pub fn tan<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    swap(tanh(swap(z)))
}

/// Whether 1 is negligible beside `z`.
#[inline]
fn is_far<F: Float>(z: Complex<F>) -> bool {
    larger_part(z) > F::epsilon().recip()
}

/// `sqrt(1 - z)` and `sqrt(1 + z)`, keeping the side of the cut that a zero imaginary part stands for.
fn roots_about_one<F: Float + FloatConst>(z: Complex<F>) -> (Complex<F>, Complex<F>) {
    (sqrt(Complex::new(F::one() - z.re, -z.im)), sqrt(Complex::new(F::one() + z.re, z.im)))
}

pub fn asin<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if is_far(z) {
        return Complex::new(z.re.atan2(z.im.abs()), (log_modulus(z) + F::LN_2()).copysign(z.im));
    }
    if z.re.is_zero() {
        return Complex::new(z.re, z.im.asinh());
    }
    let (minus, plus) = roots_about_one(z);
    Complex::new(z.re.atan2((minus * plus).re), (minus.conj() * plus).im.asinh())
}

pub fn acos<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if is_far(z) {
        return Complex::new(z.im.abs().atan2(z.re), (log_modulus(z) + F::LN_2()).copysign(-z.im));
    }
    if z.re.is_zero() {
        return Complex::new(F::FRAC_PI_2(), -z.im.asinh());
    }
    let (minus, plus) = roots_about_one(z);
    Complex::new(minus.re.atan2(plus.re) * number(2.0), (plus.conj() * minus).im.asinh())
}

pub fn asinh<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    swap(asin(swap(z)))
}

pub fn acosh<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    let circular = acos(z);
    Complex::new(circular.im.abs(), circular.re.copysign(z.im))
}

pub fn atanh<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    let (x, y, half) = (z.re.abs(), z.im, number::<F>(0.5));
    if x.is_infinite() || y.is_infinite() {
        return Complex::new(F::zero().copysign(z.re), F::FRAC_PI_2() * y.signum());
    }
    if x.is_zero() {
        return Complex::new(z.re, y.atan());
    }
    if is_far(z) && !x.is_nan() {
        let half_modulus = (z * half).norm();
        return Complex::new(z.re * number(0.25) / half_modulus / half_modulus, F::FRAC_PI_2() * y.signum());
    }
    let re = if x.is_one() && y.abs() < F::epsilon() {
        half * (F::LN_2() - y.abs().ln())
    } else {
        let gap = F::one() - x;
        (x * number(4.0) / (gap * gap + y * y)).ln_1p() * number(0.25)
    };
    // Subtracting from zero, unlike negating, leaves +0 at the branch points.
    Complex::new(re.copysign(z.re), half * (y + y).atan2(F::zero() - norm_plus(z, -F::one())))
}

pub fn atan<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    swap(atanh(swap(z)))
}

/// Projection onto the Riemann sphere: all infinities become one.
#[inline]
pub fn proj<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if larger_part(z).is_infinite() { Complex::new(F::infinity(), F::zero().copysign(z.im)) } else { z }
}

/// `z / |z|`, and 0 for 0.
pub fn sign<F: Float + FloatConst>(z: Complex<F>) -> Complex<F> {
    if z.re.is_zero() && z.im.is_zero() {
        return z;
    }
    let larger = larger_part(z);
    let shrink = |part: F| if part.is_infinite() { part.signum() } else { part / larger };
    let direction = if is_moderate(larger) { z } else { Complex::new(shrink(z.re), shrink(z.im)) };
    direction / direction.norm()
}

#[inline]
pub fn div<F: Float + FloatConst>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    if b.im.is_zero() {
        a / b.re
    } else if is_moderate(larger_part(a)) && is_moderate(larger_part(b)) {
        a * b.conj() / b.norm_sqr()
    } else {
        div_extremes(a, b)
    }
}

/// Smith's division, on operands moved away from both ends of the range.
#[cold]
fn div_extremes<F: Float + FloatConst>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    if larger_part(b).is_infinite() {
        return a * F::zero() * sign(b).conj();
    }
    let scale_of = |z| match larger_part(z) {
        larger if larger > F::max_value() * number(0.25) => number(0.25),
        larger if larger < F::min_positive_value() / F::epsilon() => F::epsilon().powi(-2),
        _ => F::one(),
    };
    let (a_scale, b_scale): (F, F) = (scale_of(a), scale_of(b));
    let (a, b) = (a * a_scale, b * b_scale);
    let quotient = if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.im + b.re * ratio)
    };
    quotient * (b_scale / a_scale)
}

/// `base^count` by repeated squaring, for a count of at least 1.
fn multiply_out<F: Float>(base: Complex<F>, count: u32) -> Complex<F> {
    (0..count.ilog2()).rev().fold(base, |power, bit| {
        let square = power * power;
        if (count >> bit) & 1 == 1 { square * base } else { square }
    })
}

pub fn pow<F: Float + FloatConst>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    let one = Complex::new(F::one(), F::zero());
    if a.re.is_zero() && a.im.is_zero() && b.re > F::zero() {
        return Complex::new(F::zero(), F::zero());
    }
    if !b.im.is_zero() {
        return exp(b * log(a));
    }
    if b.re.is_zero() {
        return one;
    }
    if b.re == number(0.5) {
        return sqrt(a);
    }
    let is_small_and_whole = b.re.abs() <= number(LARGEST_MULTIPLIED_POWER) && b.re.fract().is_zero();
    if let Some(count) = b.re.abs().to_u32().filter(|_| is_small_and_whole) {
        let power = multiply_out(a, count);
        // A product that left the range on the way says nothing about the result.
        if !power.re.is_nan() && !power.im.is_nan() && larger_part(power).is_normal() {
            return if b.re > F::zero() { power } else { div(one, power) };
        }
    }
    exp(log(a) * b.re)
}
