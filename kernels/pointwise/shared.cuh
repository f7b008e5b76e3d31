// What the pointwise kernels share. The header in front declares:
//   Index, OPERANDS, LANES, and the enum Access
//   REPEATED          a bit for each operand that is likely to be in the cache
//   EACH_OPERAND(X)   X(number, type, is loaded, is stored, access) for each operand
//   PROGRAM           statements on the variables v0, v1, ... and the scalars in `p`, which may ask `exists(lane)`
#pragma once
#include "common/math.cuh"
#include "common/overlap.cuh"

template <int OPERAND> constexpr bool is_repeated = REPEATED >> OPERAND & 1;

// LANES neighbouring elements of every operand.
struct Item {
#define X(k, T, LOADED, STORED, ACCESS) Pack<T, LANES> pack##k;
    EACH_OPERAND(X)
#undef X
};

// `exists` tells the lanes that hold elements, which alone can have a flaw.
template <class Given, class Exists> INLINE void run_program(const Given& p, Item& item, Exists exists) {
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
#define X(k, T, LOADED, STORED, ACCESS) T& v##k = item.pack##k.at[lane];
        EACH_OPERAND(X)
#undef X
        PROGRAM
    }
}
