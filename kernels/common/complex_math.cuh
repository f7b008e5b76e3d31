// Elementary functions of a complex number, with C99's branch cuts, signed zeros and infinities.
// The device's twin of src/backend/math/complex.rs.
#pragma once

namespace complex_math {

// `exp_limit`: past it the real exponential is about to overflow. `tanh_limit`: past it tanh is 1 to the last bit.
template <class F> struct Range;
template <> struct Range<f32> {
    static constexpr f32 epsilon = 0x1p-23f, moderate = 0x1p50f, exp_limit = 88, tanh_limit = 10;
};
template <> struct Range<f64> {
    static constexpr f64 epsilon = 0x1p-52, moderate = 0x1p480, exp_limit = 709, tanh_limit = 20;
};

constexpr f64 LN_2 = 0.693147180559945309, LOG10_E = 0.434294481903251828, HALF_PI = 1.57079632679489662;
// Whole exponents up to this one are multiplied out, which keeps i^2 exactly -1.
constexpr int LARGEST_MULTIPLIED_POWER = 100;

// (cos, sin) of an angle.
__device__ inline c32 phasor(f32 angle) { c32 unit; sincosf(angle, &unit.im, &unit.re); return unit; }
__device__ inline c64 phasor(f64 angle) { c64 unit; sincos(angle, &unit.im, &unit.re); return unit; }

// Rounded on its own: the compiler may not merge it into a following addition.
__device__ inline f32 rounded_square(f32 x) { return __fmul_rn(x, x); }
__device__ inline f64 rounded_square(f64 x) { return __dmul_rn(x, x); }

template <class F> __device__ bool is_infinite(F x) { return fabs(x) == infinity<F>(); }
template <class F> __device__ bool is_finite(F x) { return fabs(x) < infinity<F>(); }
template <class F> __device__ F signum(F x) { return x != x ? x : copysign(F(1), x); }
template <class F> __device__ F larger_part(Complex<F> z) { return fmax(fabs(z.re), fabs(z.im)); }
template <class F> __device__ F squared_modulus(Complex<F> z) { return z.re * z.re + z.im * z.im; }
template <class F> __device__ Complex<F> scaled(Complex<F> z, F by) { return {z.re * by, z.im * by}; }
template <class F> __device__ bool is_near_unit_circle(F norm) { return norm > F(0.5) && norm < 2; }

// Reflection in the diagonal, which turns an odd hyperbolic function into its circular twin.
template <class F> __device__ Complex<F> swapped(Complex<F> z) { return {z.im, z.re}; }

// Whether products of two numbers of this magnitude neither overflow nor lose bits to underflow.
template <class F> __device__ bool is_moderate(F magnitude) {
    return magnitude < Range<F>::moderate && magnitude > 1 / Range<F>::moderate;
}

// Whether 1 is negligible beside z.
template <class F> __device__ bool is_far(Complex<F> z) { return larger_part(z) > 1 / Range<F>::epsilon; }

// a + b; what rounding took from it is added to `lost`.
template <class F> __device__ F two_sum(F a, F b, F& lost) {
    F sum = a + b, from_b = sum - a;
    lost += (a - (sum - from_b)) + (b - from_b);
    return sum;
}

// |z|^2 + addend in twice the working precision, for where the two nearly cancel.
template <class F> __device__ F norm_plus(Complex<F> z, F addend) {
    F xx = rounded_square(z.re), yy = rounded_square(z.im), lost = 0;
    F total = two_sum(two_sum(addend, xx, lost), yy, lost);
    return total + (fma(z.re, z.re, -xx) + fma(z.im, z.im, -yy) + lost);
}

// factor * e^x * direction, where e^x alone may overflow.
template <class F> __device__ Complex<F> grow(F factor, F x, Complex<F> direction) {
    if (is_infinite(x) && is_nan(direction.re)) return {x, direction.im};
    F root = exp(x * F(0.25));
    return {direction.re * root * factor * root * root * root, direction.im * root * factor * root * root * root};
}

// ln |z|.
template <class F> __device__ F log_modulus(Complex<F> z) {
    F norm = squared_modulus(z), larger = larger_part(z);
    if (is_near_unit_circle(norm)) return F(0.5) * log1p(norm_plus(z, F(-1)));
    if (is_moderate(larger)) return F(0.5) * log(norm);
    F scale = larger > 1 ? F(0.5) : 1 / Range<F>::epsilon;
    return log(hypot(z.re * scale, z.im * scale)) - log(scale);
}

}  // namespace complex_math

template <class F> INLINE Complex<F> from_parts(F re, F im) { return {re, im}; }
template <class F> INLINE Complex<F> polar(F modulus, F angle) { return complex_math::phasor(angle) * modulus; }

template <class F> __device__ Complex<F> exp(Complex<F> z) {
    using namespace complex_math;
    Complex<F> unit = phasor(z.im), result;
    if (z.re > Range<F>::exp_limit) result = grow(F(1), z.re, unit);
    else if (z.re == -infinity<F>() && is_nan(unit.re)) result = {0, 0};
    else result = scaled(unit, F(exp(z.re)));
    if (z.im == 0) result.im = z.im;
    return result;
}

template <class F> __device__ Complex<F> log(Complex<F> z) {
    return {complex_math::log_modulus(z), atan2(z.im, z.re)};
}

template <class F> __device__ Complex<F> log10(Complex<F> z) {
    return complex_math::scaled(log(z), F(complex_math::LOG10_E));
}

template <class F> __device__ Complex<F> log1p(Complex<F> z) {
    using namespace complex_math;
    Complex<F> shifted{1 + z.re, z.im};
    if (!is_near_unit_circle(squared_modulus(shifted))) return log(shifted);
    return {F(0.5) * log1p(norm_plus(z, z.re + z.re)), atan2(shifted.im, shifted.re)};
}

template <class F> __device__ Complex<F> sqrt(Complex<F> z) {
    using namespace complex_math;
    if (is_infinite(z.im)) return {infinity<F>(), z.im};
    if (z.re == 0 && z.im == 0) return {0, z.im};
    F larger = larger_part(z), scale = 1, back = 1;
    if (!is_moderate(larger)) {
        scale = larger > 1 ? F(0.25) : 1 / (Range<F>::epsilon * Range<F>::epsilon);
        back = larger > 1 ? F(2) : +Range<F>::epsilon;
    }
    Complex<F> safe = scaled(z, scale);
    F major = sqrt((fabs(safe.re) + hypot(safe.re, safe.im)) * F(0.5)) * back, minor = z.im / (major + major);
    if (z.re >= 0) return {major, minor};
    return {fabs(minor), copysign(major, z.im)};
}

template <class F> __device__ Complex<F> sinh(Complex<F> z) {
    using namespace complex_math;
    if (z.im == 0) return {sinh(z.re), z.im};
    Complex<F> unit = phasor(z.im);
    if (fabs(z.re) > Range<F>::exp_limit) return grow<F>(0.5, fabs(z.re), {unit.re * signum(z.re), unit.im});
    if (z.re == 0 && is_nan(unit.re)) return {z.re, unit.im};
    return {sinh(z.re) * unit.re, cosh(z.re) * unit.im};
}

template <class F> __device__ Complex<F> cosh(Complex<F> z) {
    using namespace complex_math;
    if (z.im == 0) return {cosh(z.re), z.im * copysign(F(1), z.re)};
    Complex<F> unit = phasor(z.im);
    if (fabs(z.re) > Range<F>::exp_limit) return grow<F>(0.5, fabs(z.re), {unit.re, unit.im * signum(z.re)});
    if (z.re == 0 && is_nan(unit.re)) return {unit.re, z.re};
    return {cosh(z.re) * unit.re, sinh(z.re) * unit.im};
}

template <class F> __device__ Complex<F> tanh(Complex<F> z) {
    using namespace complex_math;
    if (z.im == 0) return {tanh(z.re), z.im};
    if (is_infinite(z.re) && !is_finite(z.im)) return {signum(z.re), 0};
    if (fabs(z.re) > Range<F>::tanh_limit && is_finite(z.im)) {
        Complex<F> unit = phasor(z.im);
        F decay = exp(-fabs(z.re));
        return {signum(z.re), 4 * unit.im * unit.re * decay * decay};
    }
    F tangent = tan(z.im);
    if (z.re == 0) return {z.re, tangent};
    F secant_squared = 1 + tangent * tangent, s = sinh(z.re), denominator = 1 + secant_squared * s * s;
    return {secant_squared * sqrt(1 + s * s) * s / denominator, tangent / denominator};
}

template <class F> __device__ Complex<F> sin(Complex<F> z) {
    return complex_math::swapped(sinh(complex_math::swapped(z)));
}

template <class F> __device__ Complex<F> cos(Complex<F> z) { return cosh(Complex<F>{-z.im, z.re}); }

template <class F> __device__ Complex<F> tan(Complex<F> z) {
    return complex_math::swapped(tanh(complex_math::swapped(z)));
}

template <class F> __device__ Complex<F> asin(Complex<F> z) {
    using namespace complex_math;
    if (is_far(z)) return {atan2(z.re, fabs(z.im)), copysign(log_modulus(z) + F(LN_2), z.im)};
    if (z.re == 0) return {z.re, asinh(z.im)};
    Complex<F> minus = sqrt(Complex<F>{1 - z.re, -z.im}), plus = sqrt(Complex<F>{1 + z.re, z.im});
    return {atan2(z.re, (minus * plus).re), asinh((conj(minus) * plus).im)};
}

template <class F> __device__ Complex<F> acos(Complex<F> z) {
    using namespace complex_math;
    if (is_far(z)) return {atan2(fabs(z.im), z.re), copysign(log_modulus(z) + F(LN_2), -z.im)};
    if (z.re == 0) return {F(HALF_PI), -asinh(z.im)};
    Complex<F> minus = sqrt(Complex<F>{1 - z.re, -z.im}), plus = sqrt(Complex<F>{1 + z.re, z.im});
    return {2 * atan2(minus.re, plus.re), asinh((conj(plus) * minus).im)};
}

template <class F> __device__ Complex<F> asinh(Complex<F> z) {
    return complex_math::swapped(asin(complex_math::swapped(z)));
}

template <class F> __device__ Complex<F> acosh(Complex<F> z) {
    Complex<F> circular = acos(z);
    return {fabs(circular.im), copysign(circular.re, z.im)};
}

template <class F> __device__ Complex<F> atanh(Complex<F> z) {
    using namespace complex_math;
    F x = fabs(z.re), y = z.im;
    if (is_infinite(x) || is_infinite(y)) return {copysign(F(0), z.re), F(HALF_PI) * signum(y)};
    if (x == 0) return {z.re, atan(y)};
    if (is_far(z) && !is_nan(x)) {
        F half_modulus = hypot(x * F(0.5), y * F(0.5));
        return {z.re * F(0.25) / half_modulus / half_modulus, F(HALF_PI) * signum(y)};
    }
    F gap = 1 - x;
    F re = x == 1 && fabs(y) < Range<F>::epsilon ? F(0.5) * (F(LN_2) - log(fabs(y)))
                                                 : F(0.25) * log1p(4 * x / (gap * gap + y * y));
    // Subtracting from zero, unlike negating, leaves +0 at the branch points.
    return {copysign(re, z.re), F(0.5) * atan2(y + y, 0 - norm_plus(z, F(-1)))};
}

template <class F> __device__ Complex<F> atan(Complex<F> z) {
    return complex_math::swapped(atanh(complex_math::swapped(z)));
}

// Projection onto the Riemann sphere: all infinities become one.
template <class F> __device__ Complex<F> proj(Complex<F> z) {
    if (complex_math::larger_part(z) == infinity<F>()) return {infinity<F>(), copysign(F(0), z.im)};
    return z;
}

// z / |z|, and 0 for 0.
template <class F> __device__ Complex<F> sign(Complex<F> z) {
    using namespace complex_math;
    if (z.re == 0 && z.im == 0) return z;
    F larger = larger_part(z);
    if (!is_moderate(larger)) {
        z = {is_infinite(z.re) ? signum(z.re) : z.re / larger, is_infinite(z.im) ? signum(z.im) : z.im / larger};
    }
    F modulus = sqrt(squared_modulus(z));
    return {z.re / modulus, z.im / modulus};
}

template <class F> __device__ Complex<F> pow(Complex<F> a, Complex<F> b) {
    using namespace complex_math;
    if (a.re == 0 && a.im == 0 && b.re > 0) return {0, 0};
    if (b.im == 0) {
        if (b.re == 0) return {1, 0};
        if (b.re == F(0.5)) return sqrt(a);
        if (fabs(b.re) <= LARGEST_MULTIPLIED_POWER && b.re == trunc(b.re)) {
            int count = int(fabs(b.re));
            Complex<F> power = a;
            for (int bit = 30 - __clz(count); bit >= 0; bit--) {
                power = power * power;
                if ((count >> bit) & 1) power = power * a;
            }
            // A product that left the range on the way says nothing about the result.
            bool in_range = is_finite(power.re) && is_finite(power.im);
            if (in_range && b.re > 0) return power;
            if (in_range && is_finite(1 / larger_part(power))) return Complex<F>{1, 0} / power;
        }
    }
    Complex<F> logarithm = log(a);
    return exp(b.im == 0 ? scaled(logarithm, b.re) : b * logarithm);
}
