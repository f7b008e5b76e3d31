// What the matrix product kernels share: result = alpha * left * right + beta * addend, batch by batch.
// Expects: T, the element type; Index.
#pragma once
#include "common/overlap.cuh"

// Integers are summed without a sign, so that they wrap.
using Sum = Conditional<is_integer<T>, Conditional<sizeof(T) == 8, u64, u32>, Compute<T>>;

// Positions in the strides of a Source or Target.
enum { BATCH, ROW, COLUMN };

template <class Matrices> INLINE auto at(const Matrices& m, Index batch, Index row, Index column) {
    return m.start + (batch * m.stride[BATCH] + row * m.stride[ROW] + column * m.stride[COLUMN]);
}

INLINE bool has_addend(const Params& p) { return p.addend.start != nullptr; }

template <class S> INLINE S multiply_add(S a, S b, S c) {
    if constexpr (is_float<S>) return fma(a, b, c);
    else return a * b + c;
}

INLINE T finish(const Params& p, Sum sum) { return cast<T>(Sum(p.alpha) * sum); }
INLINE T finish(const Params& p, Sum sum, T addend) {
    return cast<T>(multiply_add<Sum>(Sum(p.alpha), sum, Sum(p.beta) * cast<Sum>(addend)));
}
