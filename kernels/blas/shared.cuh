// What the matrix product kernels share: result = alpha * left * right + beta * addend, batch by batch.
// Expects: T, the element type; Index.
#pragma once
#include "common/overlap.cuh"

// Integers are summed without a sign, so that they wrap.
using Sum = Conditional<is_integer<T>, Conditional<sizeof(T) == 8, u64, u32>, Compute<T>>;

struct Matrices {
    T* start;
    Index batch_stride, row_stride, column_stride, padding;

    INLINE T* at(Index batch, Index row, Index column) const {
        return start + (batch * batch_stride + row * row_stride + column * column_stride);
    }
};

struct Operands {
    Matrices result, left, right, addend;  // the addend's start is null if there is none

    INLINE bool has_addend() const { return addend.start != nullptr; }
};

struct Scales {
    Sum alpha, beta;

    INLINE T finish(Sum sum) const { return cast<T>(alpha * sum); }
    INLINE T finish(Sum sum, T addend) const { return cast<T>(alpha * sum + beta * cast<Sum>(addend)); }
};
