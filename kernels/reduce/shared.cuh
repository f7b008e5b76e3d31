// What the reduction kernels share. The header in front declares:
//   T, Result, Index, FOLD      the element, the value, and the name of a fold
//   INPUTS, INDEXED             1 or 2, and whether positions are stored too
//   LANES, UNROLL, PACKED       a thread loads UNROLL times LANES elements before it computes
//   RUN_RANK                    the axes of a slice beyond its innermost
//   THREADS, PARTIAL_BYTES
// When slices are too few to fill the card, each is cut into parts, and the last block to finish joins them.
#pragma once
#include "reduce/folds.cuh"
#include "reduce/teams.cuh"
#include "common/overlap.cuh"

using C = Compute<T>;
using Fold = FOLD<C>;
using Partial = Fold::Partial;
static_assert(sizeof(Partial) <= PARTIAL_BYTES);

template <class P> INLINE void store(const Params& p, Index slice, P partial) {
    Index offset[3];
    p.outer.locate(slice, offset);
    p.values[offset[1]] = cast<Result>(Fold::finish(partial, p.finish));
    if constexpr (INDEXED && sizeof(P) > 0) p.indices[offset[2]] = i64(partial.at) + 1;
}
