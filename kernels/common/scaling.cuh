// Keeping real and complex numbers within range, by exact powers of two.
#pragma once
#include "common/math.cuh"

INLINE f64 scaled(f64 x, int exponent) { return ldexp(x, exponent); }
INLINE c64 scaled(c64 z, int exponent) { return {ldexp(z.re, exponent), ldexp(z.im, exponent)}; }

// The sum of the parts' magnitudes, which is what LAPACK compares pivots by.
template <class T> INLINE Part<T> extent(T x) {
    if constexpr (is_complex<T>) return fabs(x.re) + fabs(x.im);
    else return fabs(x);
}
