// What the pointwise kernels share. The header in front declares:
//   Index, OPERANDS, LANES
//   EACH_OPERAND(X)   X(number, type, is loaded, is stored, access) for each operand
//   SCALAR_FIELDS     the program's scalars, as struct members
//   PROGRAM           statements on the variables v0, v1, ... and the scalars in `p`
#pragma once
#include "common/math.cuh"
#include "common/overlap.cuh"

constexpr int THREADS = 256;

// How an operand's elements lie along the innermost axis.
enum Access {
    ALIGNED,     // adjacent, and every pack is known to be aligned
    ADJACENT,
    BROADCAST,
    STRIDED,
    TRANSPOSED,  // adjacent along the tile's other axis
};

// LANES neighbouring elements of every operand.
struct Item {
#define X(k, T, LOADED, STORED, ACCESS) Pack<T, LANES> pack##k;
    EACH_OPERAND(X)
#undef X
};

template <class Params> INLINE void run_program(const Params& p, Item& item) {
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
#define X(k, T, LOADED, STORED, ACCESS) T& v##k = item.pack##k.at[lane];
        EACH_OPERAND(X)
#undef X
        PROGRAM
    }
}
