// The functions that pointwise formulas call, beyond CUDA's own. src/backend/math has the same names for the host.
#pragma once
#include "common/prelude.cuh"

template <class T> INLINE T one() { return cast<T>(1); }

// The dividend has its own type because C++ widens arithmetic on small integers.
template <class Wide, class T> INLINE T quotient(Wide x, T y) {
    if constexpr (is_integer<T>) return y == 0 ? T(0) : (T(-1) < 0 && y == T(-1)) ? T(0 - u64(x)) : T(T(x) / y);
    else return x / y;
}

template <class T> INLINE T reciprocal(T x) { return quotient(one<T>(), x); }

template <class T> INLINE T magnitude(T x) {
    if constexpr (is_integer<T>) return x < T(0) ? T(0 - u64(x)) : x;
    else return fabs(x);
}

template <class T> INLINE T sign(T x) { return T(x > T(0)) - T(x < T(0)); }

template <class T> INLINE T power(T x, T y) {
    if constexpr (is_integer<T>) {
        // A reciprocal truncates to 0, except those of 1 and -1.
        if (y < T(0)) return magnitude(x) != 1 ? T(0) : (y & 1) ? x : T(1);
        u64 product = 1;
        for (u64 square = x, left = y; left != 0; left >>= 1, square *= square) product *= (left & 1) ? square : 1;
        return T(product);
    } else {
        return pow(x, y);
    }
}

template <class T> INLINE T truncated_remainder(T x, T y) {
    if constexpr (is_integer<T>) return y == 0 || (T(-1) < 0 && y == T(-1)) ? T(0) : T(x % y);
    else return fmod(x, y);
}

template <class T> INLINE T floored_remainder(T x, T y) {
    if constexpr (is_integer<T>) {
        T rest = truncated_remainder(x, y);
        return rest != 0 && (rest < T(0)) != (y < T(0)) ? T(rest + y) : rest;
    } else {
        return x - y * floor(x / y);
    }
}

template <class T> INLINE T shift_left(T x, T bits) {
    if constexpr (is_integer<T>) return u64(bits) < 8 * sizeof(T) ? T(u64(x) << bits) : T(0);
    else return x * exp2(bits);
}

// Zeros come in from the left, as in Torch7.
template <class T> INLINE T shift_right(T x, T bits) {
    constexpr u64 OWN_BITS = ~0ull >> (64 - 8 * sizeof(T));
    if constexpr (is_integer<T>) return u64(bits) < 8 * sizeof(T) ? T((u64(x) & OWN_BITS) >> bits) : T(0);
    else return x / exp2(bits);
}

template <class T> INLINE bool is_zero(T x) { return x == T{}; }
template <class T> INLINE bool is_finite(T x) { return x * T{} == T{}; }
template <class T> INLINE bool is_pole(T base, T exponent) { return base == T(0) && exponent < T(0); }
template <class T> INLINE bool is_chance(T x) { return x >= T(0) && x <= T(1); }

template <class T> INLINE T larger(T x, T y) { return is_nan(x) || order_key(x) > order_key(y) ? x : y; }
template <class T> INLINE T smaller(T x, T y) { return is_nan(x) || order_key(x) < order_key(y) ? x : y; }
template <class T> INLINE T clamp(T x, T low, T high) { return x < low ? low : x > high ? high : x; }
template <class T> INLINE T choose(T mask, T if_set, T otherwise) { return mask == T{} ? otherwise : if_set; }
template <class T> INLINE T when(bool condition, T then, T otherwise) { return condition ? then : otherwise; }
template <class T> INLINE T softplus(T x) { return larger(x, T(0)) + log1p(exp(-fabs(x))); }
template <class T> INLINE T inverse_root(T x) { return x == T(0) ? T(0) : rsqrt(x); }
template <class T> INLINE T sigmoid(T x) { return reciprocal(one<T>() + exp(-x)); }
template <class T> INLINE T gelu(T x) { return x * T(0.5) * erfc(T(-0.70710678118654752) * x); }
template <class T> INLINE T gelu_tanh(T x) { return x * sigmoid(T(1.5957691216057307) * (x + T(0.044715) * x * x * x)); }

// Within 1/8 of a pole, by the cotangent's series. Two doubles hold enough of pi for all but large arguments.
INLINE f64 tangent_near_pole(f64 x) {
    if (fabs(x) > 1e6) return tan(x);
    f64 quarters = rint(x * 0.63661977236758138);
    f64 gap = fma(quarters, -6.123233995736766e-17, fma(quarters, -1.5707963267948966, x)), square = gap * gap;
    f64 series = fma(fma(fma(fma(2. / 93555, square, 1. / 4725), square, 2. / 945), square, 1. / 45), square, 1. / 3);
    return fma(series, gap, -1 / gap);
}

// Near a pole a unit in the last place is large, so there floats go through doubles, and agree with the host.
template <class T> INLINE T tangent(T x) {
    T rough = tan(x);
    if constexpr (is_same<T, f32>) return fabs(rough) > 8 ? T(tangent_near_pole(x)) : rough;
    else return rough;
}

INLINE u8 flag(bool condition) { return condition; }
