// Moving a line between memory and registers, for kernels that write a line as long as the one they read.
// Declared in front: T, Index, LANES, RAGGED (whether lines may start or end between packs), and IN_STEP (whether the
// input's packs are aligned wherever the result's are).
#pragma once
#include "common/prelude.cuh"

using Elements = Pack<T, LANES>;

template <bool IS_ALIGNED> INLINE Elements load_pack(const T* first) {
    Elements elements;
    if (IS_ALIGNED) elements = *reinterpret_cast<const Elements*>(first);
#pragma unroll
    for (int lane = 0; lane < LANES && !IS_ALIGNED; lane++) elements.at[lane] = first[lane];
    return elements;
}

// A head of fewer than LANES elements, then packs that are aligned in the result, then as short a tail.
struct Line {
    T* result;
    const T* x;
    Index result_step, x_step, length, head, packs;

    // `p` has the fields that are named here. A number past the last line gives an empty one.
    template <class Params> INLINE Line(const Params& p, Index number) {
        Index offset[2];
        p.outer.locate(number, offset);
        result = p.result + offset[0], x = p.x + offset[1];
        result_step = LANES > 1 ? 1 : p.step[0], x_step = LANES > 1 ? 1 : p.step[1];
        length = number < p.lines ? p.length : 0;
        head = RAGGED && length > 0 ? (0 - u64(result) / sizeof(T)) % LANES : 0;
        packs = (length - head) / LANES;
    }

    INLINE Index column(Index pack) const { return head + pack * LANES; }

    // A pack past the last is all `filler`.
    INLINE Elements load(Index pack, T filler) const {
        Elements elements;
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) elements.at[lane] = filler;
        if (pack < packs) elements = load_pack<IN_STEP>(x + column(pack) * x_step);
        return elements;
    }

    INLINE void store(Index pack, Elements elements) const {
        if (pack < packs) *reinterpret_cast<Elements*>(result + column(pack) * result_step) = elements;
    }
};
