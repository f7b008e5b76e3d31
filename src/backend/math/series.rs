//! Functions as short series, without branches or calls, so that loops over them become vector code.
//!
//! They fuse no multiplication with an addition, so every processor gives the same bits.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

use num_traits::{Float, PrimInt, WrappingAdd, WrappingSub};

/// A float or a double.
pub trait Binary: Float {
    type Bits: PrimInt + WrappingAdd + WrappingSub;

    const FRACTION_BITS: usize;
    /// Of the exponent.
    const BIAS: usize;
    /// In two parts, the first so short that its products with exponents are exact.
    const LN_2: [f64; 2];
    /// How many of `EXP` and of `LOG` reach the last place.
    const TERMS: [usize; 2];

    fn of(value: f64) -> Self;
    fn bits(self) -> Self::Bits;
    fn with_bits(bits: Self::Bits) -> Self;
}

macro_rules! binary {
    ($($float:ty: $bits:ty, $ln_2:expr, $terms:expr;)*) => {$(
        impl Binary for $float {
            type Bits = $bits;

            const FRACTION_BITS: usize = <$float>::MANTISSA_DIGITS as usize - 1;
            const BIAS: usize = <$float>::MAX_EXP as usize - 1;
            const LN_2: [f64; 2] = $ln_2;
            const TERMS: [usize; 2] = $terms;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn bits(self) -> $bits {
                self.to_bits()
            }

            #[inline(always)]
            fn with_bits(bits: $bits) -> Self {
                Self::from_bits(bits)
            }
        }
    )*};
}

binary! {
    f32: u32, [355.0 / 512.0, LN_2 - 355.0 / 512.0], [6, 4];
    f64: u64, [2977044471.0 / 4294967296.0, 1.908_214_929_270_587_7e-10], [12, 10];
}

/// The reciprocals of the factorials of `first`, `first + step`, and so on.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 1);
    while n < first + N * step {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

/// (e^r - 1 - r) / r², in powers of r.
const EXP: [f64; 12] = inverse_factorials(2, 1);

/// (r - sin r) / r³, in powers of -r².
const SIN: [f64; 10] = inverse_factorials(3, 2);

/// (2 atanh s - 2s) / s³, in powers of s².
const LOG: [f64; 10] = [2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17., 2. / 19., 2. / 21.];

/// Of two or more terms. The even and the odd are summed apart, which halves the chain of dependent steps.
#[inline(always)]
fn polynomial<T: Binary>(x: T, terms: &[f64]) -> T {
    let (count, square) = (terms.len(), x * x);
    let mut sums = [T::zero(); 2];
    for n in (0..count).rev() {
        sums[n % 2] = if n + 2 < count { sums[n % 2] * square + T::of(terms[n]) } else { T::of(terms[n]) };
    }
    sums[0] + x * sums[1]
}

#[inline(always)]
fn pick<T>(condition: bool, then: T, otherwise: T) -> T {
    if condition { then } else { otherwise }
}

/// NaN stays.
#[inline(always)]
fn within<T: Binary>(x: T, low: f64, high: f64) -> T {
    let x = pick(x > T::of(high), T::of(high), x);
    pick(x < T::of(low), T::of(low), x)
}

/// Adding this leaves the nearest whole number in the low bits.
#[inline(always)]
fn rounder<T: Binary>() -> T {
    T::of((3u64 << (T::FRACTION_BITS - 1)) as f64)
}

#[inline(always)]
fn nearest<T: Binary>(x: T) -> T {
    (x + rounder()) - rounder()
}

/// Of the nearest whole number, which is the exponent of a normal number.
#[inline(always)]
fn power_of_two<T: Binary>(power: T) -> T {
    T::with_bits((power + (rounder::<T>() + T::of(T::BIAS as f64))).bits() << T::FRACTION_BITS)
}

/// Writes e^x as 2^power * (1 + head + tail). The head is exact.
#[inline(always)]
fn split_exp<T: Binary>(x: T, terms: usize) -> (T, T, T) {
    let power = nearest(x * T::of(LOG2_E));
    let (head, excess) = (x - power * T::of(T::LN_2[0]), power * T::of(T::LN_2[1]));
    let r = head - excess;
    (power, head, r * r * polynomial(r, &EXP[..terms]) - excess)
}

/// Within 1 unit in the last place, and nearly always the nearest number.
#[inline(always)]
pub fn exp<T: Binary>(x: T) -> T {
    // Beyond this the result is 0 or infinite anyway.
    let limit = (T::BIAS + T::FRACTION_BITS + 2) as f64 * LN_2;
    let (power, head, tail) = split_exp(within(x, -limit, limit), T::TERMS[0]);
    // In two factors, since 2^power itself may be out of range.
    let half = nearest(power * T::of(0.5));
    let sum = T::one() + head;
    (sum + ((T::one() - sum) + head + tail)) * power_of_two(half) * power_of_two(power - half)
}

/// Within 2 units in the last place.
#[inline(always)]
pub fn expm1<T: Binary>(x: T) -> T {
    let (power, head, tail) = split_exp(within(x, -40.0, (T::BIAS as f64 + 1.25) * LN_2), T::TERMS[0]);
    let half = power_of_two(power - T::one());
    pick(x.abs() < T::epsilon() * T::of(0.25), x, ((head + tail) * half + (half - T::of(0.5))) * T::of(2.0))
}

/// Within 3 units in the last place.
#[inline(always)]
pub fn tanh<T: Binary>(x: T) -> T {
    // tanh = m / (m + 2) with m = e^2x - 1, which is found without cancellation.
    let (size, top) = (x.abs(), T::of(20.0));
    let (power, head, tail) = split_exp(T::of(2.0) * pick(size > top, top, size), T::TERMS[0]);
    let scale = power_of_two(power);
    let m = (head + tail) * scale + (scale - T::one());
    T::with_bits((m / (m + T::of(2.0))).abs().bits() | x.bits() & T::neg_zero().bits())
}

/// Writes a positive finite number as 2^power * (1 + rest), with that sum between √½ and √2.
#[inline(always)]
fn split_log<T: Binary>(x: T) -> (T, T) {
    let (is_subnormal, lift) = (x < T::min_positive_value(), T::FRACTION_BITS + 1);
    let (one, least) = (T::one().bits(), T::of(FRAC_1_SQRT_2).bits());
    let moved = pick(is_subnormal, x * T::of((1u64 << lift) as f64), x).bits().wrapping_add(&(one - least));
    let exponent = moved >> T::FRACTION_BITS;
    let fraction = moved.wrapping_sub(&(exponent << T::FRACTION_BITS));
    let bias = pick(is_subnormal, T::of((T::BIAS + lift) as f64), T::of(T::BIAS as f64));
    let power = T::with_bits(rounder::<T>().bits() | exponent) - rounder() - bias;
    (power, T::with_bits(fraction.wrapping_add(&least)) - T::one())
}

/// The logarithm of what `split_log` gives, plus something small. The largest parts are added last.
#[inline(always)]
fn joined_log<T: Binary>((power, rest): (T, T), small: T, terms: usize) -> T {
    let (s, half_square) = (rest / (T::of(2.0) + rest), T::of(0.5) * rest * rest);
    let tail = s * (half_square + s * s * polynomial(s * s, &LOG[..terms])) + (power * T::of(T::LN_2[1]) + small);
    power * T::of(T::LN_2[0]) + (rest - (half_square - tail))
}

/// `ordinary` if `x` is positive and finite, and otherwise its logarithm.
#[inline(always)]
fn log_or<T: Binary>(x: T, ordinary: T) -> T {
    let special = pick(x == T::zero(), T::neg_infinity(), pick(x < T::zero(), T::nan(), x));
    pick((x > T::zero()) & (x < T::infinity()), ordinary, special)
}

/// Within 1 unit in the last place.
#[inline(always)]
pub fn log<T: Binary>(x: T) -> T {
    log_or(x, joined_log(split_log(x), T::neg_zero(), T::TERMS[1]))
}

/// Within 1 unit in the last place.
#[inline(always)]
pub fn log1p<T: Binary>(x: T) -> T {
    let sum = T::one() + x;
    let lost = (x - (sum - T::one())) / sum;
    pick(sum == T::one(), x, log_or(sum, joined_log(split_log(sum), lost, T::TERMS[1])))
}

/// The logarithm to 40 bits.
#[inline(always)]
fn wide_log(x: f32) -> f64 {
    let (power, rest) = split_log(x);
    let s = f64::from(rest) / (2.0 + f64::from(rest));
    f64::from(log_or(x, power)) * LN_2 + s * (2.0 + s * s * polynomial(s * s, &LOG[..7]))
}

/// Through doubles, so that powers of ten give whole numbers.
#[inline(always)]
pub fn log10(x: f32) -> f32 {
    (wide_log(x) * LOG10_E) as f32
}

/// Within 1 unit in the last place, and exact where a float holds the result. Special values are as in C.
#[inline(always)]
pub fn pow(x: f32, y: f32) -> f32 {
    let (power, head, tail) = split_exp(within(f64::from(y) * wide_log(x.abs()), -110.0, 110.0), 7);
    let size = pick((x.abs() == 1.0) & !y.is_nan(), 1.0, ((1.0 + head + tail) * power_of_two(power)) as f32);
    let is_whole = y.trunc() == y;
    let signed = pick(is_whole & ((y * 0.5).trunc() != y * 0.5), size.copysign(x), size);
    let is_complex = (x < 0.0) & (x > f32::NEG_INFINITY) & !is_whole;
    pick((x == 1.0) | (y == 0.0), 1.0, pick(is_complex, f32::NAN, signed))
}

/// Whether `sine` and `cosine` take this angle. A larger one needs more digits of π.
#[inline(always)]
pub fn is_moderate(x: f32) -> bool {
    x.abs() < (1 << 20) as f32
}

/// sin(x + shift π), for a moderate angle and a shift of 0 or ½. It is good to 35 bits with 7 terms, and to 51 with 10.
#[inline(always)]
pub fn shifted_sine(x: f64, shift: f64, terms: usize) -> f64 {
    // The first part is so short that its products with the turns are exact.
    const PI: [f64; 2] = [6746518852.0 / 2147483648.0, 1.215_420_101_301_238_4e-10];
    let marked = (x * FRAC_1_PI + shift) + rounder::<f64>();
    let turns = (marked - rounder::<f64>()) - shift;
    let r = (x - turns * PI[0]) - turns * PI[1];
    let sine = r * (1.0 - r * r * polynomial(-(r * r), &SIN[..terms]));
    f64::from_bits(sine.to_bits() ^ marked.to_bits() << 63)
}

/// Of a moderate angle. Like the next two, it is within 1 unit in the last place, and nearly always the nearest float.
#[inline(always)]
pub fn sine(x: f32) -> f32 {
    shifted_sine(x.into(), 0.0, 7) as f32
}

#[inline(always)]
pub fn cosine(x: f32) -> f32 {
    shifted_sine(x.into(), 0.5, 7) as f32
}

#[inline(always)]
pub fn tangent(x: f32) -> f32 {
    (shifted_sine(x.into(), 0.0, 7) / shifted_sine(x.into(), 0.5, 7)) as f32
}

pub fn sin(x: f32) -> f32 {
    if is_moderate(x) { sine(x) } else { x.sin() }
}

pub fn cos(x: f32) -> f32 {
    if is_moderate(x) { cosine(x) } else { x.cos() }
}

/// Through doubles, so that it agrees with the GPU near its poles, where a unit in the last place is large.
pub fn tan(x: f32) -> f32 {
    if is_moderate(x) { tangent(x) } else { f64::from(x).tan() as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPECIAL: [f32; 12] =
        [0.0, 1.0, 0.5, 2.0, 3.0, 2.5, 1e-42, 1e30, 16777215.0, f32::MAX, f32::INFINITY, f32::NAN];

    /// Between two results, of which both or neither must be NaN. Zeros of two signs are far apart.
    fn ulps<T: Binary>(ours: T, exact: T) -> u64 {
        let bits = |x: T| num_traits::cast::<_, u64>(x.bits()).unwrap();
        if ours.is_nan() && exact.is_nan() { 0 } else { bits(ours).abs_diff(bits(exact)) }
    }

    fn special() -> impl Iterator<Item = f32> + Clone {
        SPECIAL.into_iter().flat_map(|x| [x, -x])
    }

    fn floats() -> impl Iterator<Item = f32> {
        (0..=u32::MAX).step_by(39_989).map(f32::from_bits).chain(special())
    }

    /// Of every size, and many where the functions bend.
    fn doubles() -> impl Iterator<Item = f64> {
        let bits = (0..30_000u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let fraction = |bits: u64| bits as i64 as f64 / i64::MAX as f64;
        let sizes = bits.flat_map(move |bits| [f64::from_bits(bits), 3.0 * fraction(bits), 750.0 * fraction(bits)]);
        sizes.chain(special().map(f64::from)).chain([5e-324, f64::MAX])
    }

    #[test]
    fn floats_stay_within_their_bounds() {
        let check = |name: &str, ours: fn(f32) -> f32, exact: fn(f64) -> f64, bound: u64| {
            floats().for_each(|x| assert!(ulps(ours(x), exact(x.into()) as f32) <= bound, "{name}({x:e})"));
        };
        check("exp", exp, f64::exp, 1);
        check("expm1", expm1, f64::exp_m1, 2);
        check("tanh", tanh, f64::tanh, 3);
        check("log", log, f64::ln, 1);
        check("log1p", log1p, f64::ln_1p, 1);
        check("log10", log10, f64::log10, 1);
        check("sin", sin, f64::sin, 1);
        check("cos", cos, f64::cos, 1);
        check("tan", tan, f64::tan, 1);
    }

    /// The C library's own error is part of these bounds.
    #[test]
    fn doubles_stay_within_their_bounds() {
        let check = |name: &str, ours: fn(f64) -> f64, theirs: fn(f64) -> f64, bound: u64| {
            doubles().for_each(|x| assert!(ulps(ours(x), theirs(x)) <= bound, "{name}({x:e})"));
        };
        check("exp", exp, f64::exp, 1);
        check("expm1", expm1, f64::exp_m1, 2);
        check("tanh", tanh, f64::tanh, 4);
        check("log", log, f64::ln, 1);
        check("log1p", log1p, f64::ln_1p, 1);
    }

    #[test]
    fn powers_follow_c() {
        let error = |x: f32, y: f32| ulps(pow(x, y), f64::from(x).powf(y.into()) as f32);
        for (x, y) in special().flat_map(|x| special().map(move |y| (x, y))) {
            assert!(error(x, y) <= 1, "{x:e} ^ {y:e}");
        }
        for (n, x) in floats().enumerate() {
            // Results of every size, from bases of every size.
            let y = (n % 281) as f32 - 151.3;
            assert!(error(x, y / x.abs().log2()).max(error(x, (y / 30.0).round())) <= 1, "{x:e}, {y}");
        }
    }

    #[test]
    fn whole_results_are_exact() {
        for (x, y) in (1..300u32).flat_map(|x| (0..24).map(move |y| (x, y))) {
            let power = x.checked_pow(y).filter(|&power| power < 1 << 24);
            power.inspect(|&power| assert_eq!(pow(x as f32, y as f32), power as f32));
        }
        (0..=10).for_each(|n| assert_eq!(log10(10f64.powi(n) as f32), n as f32));
        assert_eq!([exp(0.0), exp(1.0), log(1.0), log(std::f64::consts::E)], [1.0, std::f64::consts::E, 0.0, 1.0]);
    }
}
