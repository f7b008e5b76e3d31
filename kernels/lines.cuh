// Moving packs of a line between memory and registers, for kernels that write a line as long as the one they read.
// Declared in front: T, Index, LANES, and RAGGED, whether lines may start or end between packs.
#pragma once
#include "prelude.cuh"

using Signed = Conditional<sizeof(Index) == 4, i32, i64>;
using Elements = Pack<T, LANES>;

// Packs are aligned to the result, so the first and the last may hang over the ends. With LANES > 1, steps are 1.
struct Line {
    Signed overhang, length;

    INLINE Line(const T* result, Index length) : overhang(RAGGED ? u64(result) / sizeof(T) % LANES : 0), length(length) {}

    INLINE Signed column(Index pack) const { return Signed(pack * LANES) - overhang; }

    INLINE bool has(Index pack, int lane) const {
        return RAGGED ? Index(column(pack) + lane) < Index(length) : column(pack) < length;
    }

    INLINE bool is_one_access(Index pack, const T* first) const {
        return has(pack, 0) && (!RAGGED || (has(pack, LANES - 1) && is_aligned<Elements>(first)));
    }

    template <class E> INLINE E* locate(E* line, Index step, Index pack) const {
        return line + (LANES > 1 ? i64(column(pack)) : i64(pack * step));
    }

    // Lanes outside the line are zeros.
    INLINE Elements load(const T* line, Index step, Index pack) const {
        const T* first = locate(line, step, pack);
        Elements elements = {};
        if (is_one_access(pack, first)) {
            elements = *reinterpret_cast<const Elements*>(first);
        } else if (RAGGED) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                if (has(pack, lane)) elements.at[lane] = first[lane];
            }
        }
        return elements;
    }

    INLINE void store(T* line, Index step, Index pack, const Elements& elements) const {
        T* first = locate(line, step, pack);
        if (is_one_access(pack, first)) {
            *reinterpret_cast<Elements*>(first) = elements;
        } else if (RAGGED) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                if (has(pack, lane)) first[lane] = elements.at[lane];
            }
        }
    }
};
