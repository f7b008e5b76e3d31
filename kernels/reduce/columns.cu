// Reduces slices that lie side by side. A block takes a tile of them, and its rows of threads share their length.
// A thread has LANES slices: neighbours if PACKED, and otherwise a row of threads apart.
#include "reduce/shared.cuh"

using Partials = Partial[LANES];

// Leaves the joined partial results of each column of threads in its first.
INLINE void join_down(Partials& partial, u32 across) {
    __shared__ Partial lower[LANES][THREADS / 2];
    for (u32 half = THREADS / 2; half >= across; half /= 2) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) lower[lane][threadIdx.x - half] = partial[lane];
        }
        __syncthreads();
        if (threadIdx.x < half) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                partial[lane] = Fold::join(partial[lane], lower[lane][threadIdx.x]);
            }
        }
        __syncthreads();
    }
}

INLINE void fold_rows(const Params& p, Partials& partial, const Index (&origin)[LANES], Index first, u32 gap) {
    Pack<T, LANES> rows[UNROLL] = {};
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (first + u * gap >= p.length) continue;
        const T* row = p.input[0] + (first + u * gap) * p.step[0];
        if (PACKED) rows[u] = *reinterpret_cast<const Pack<T, LANES>*>(row + origin[0]);
#pragma unroll
        for (int lane = 0; lane < LANES && !PACKED; lane++) rows[u].at[lane] = row[origin[lane]];
    }
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        Batch<C, UNROLL> batch = {};
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            batch.x[u] = cast<C>(rows[u].at[lane]);
            batch.at[u] = first + u * gap;
            batch.has[u] = u == 0 || batch.at[u] < p.length;
        }
        partial[lane] = Fold::join(partial[lane], Fold::gather(batch, p.finish));
    }
}

// Stores the results of neighbouring slices together, if they are neighbours too. After short slices, storing is much
// of the work.
template <class P> INLINE bool store_in_packs(const Params& p, Index first, const P (&partial)[LANES]) {
    using Values = Pack<Result, LANES>;
    using Indices = Pack<i64, LANES>;
    Index offset[3], next[3];
    p.outer.locate(first, offset);
    p.outer.locate(first + 1, next);
    if (next[1] != offset[1] + 1 || !is_aligned<Values>(p.values + offset[1])) return false;
    if (INDEXED && (next[2] != offset[2] + 1 || !is_aligned<Indices>(p.indices + offset[2]))) return false;
    Values values;
    Indices indices;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        values.at[lane] = cast<Result>(Fold::finish(partial[lane], p.finish));
        if constexpr (INDEXED && sizeof(P) > 0) indices.at[lane] = i64(partial[lane].at) + 1;
    }
    *reinterpret_cast<Values*>(p.values + offset[1]) = values;
    if constexpr (INDEXED) *reinterpret_cast<Indices*>(p.indices + offset[2]) = indices;
    return true;
}

extern "C" __global__ void __launch_bounds__(THREADS) reduce_columns(const Params p) {
    await_earlier_work();
    u32 across = p.threads, shift = __ffs(across) - 1, down = THREADS >> shift;
    u32 column = threadIdx.x & (across - 1), row = threadIdx.x >> shift;
    Index part = blockIdx.x, tile = p.grid.take_remainder(part);
    auto slice_of = [&](int lane) {
        return tile * across * LANES + (PACKED ? column * LANES + lane : lane * across + column);
    };

    // Lanes past the last slice repeat the first, and store nothing.
    Index origin[LANES];
    Partials partial;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        Index offset[3];
        p.outer.locate(slice_of(lane) < p.slices ? slice_of(lane) : 0, offset);
        origin[lane] = offset[0];
        partial[lane] = Fold::identity();
    }
    Index length = slice_of(0) < p.slices ? p.length : 0;
#pragma unroll 1
    for (Index first = part * down * UNROLL + row; first < length; first += p.parts * down * UNROLL) {
        fold_rows(p, partial, origin, first, down);
    }
    join_down(partial, across);

    if (p.parts > 1) {
        auto kept = [&](Index part, int lane) {
            return (Partial*)p.partials + ((tile * p.parts + part) * LANES + lane) * across + column;
        };
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            if (row == 0) *kept(part, lane) = partial[lane];
            partial[lane] = Fold::identity();
        }
        if (!is_last_part(p.counters + tile, p.parts)) return;
#pragma unroll 2
        for (Index other = row; other < p.parts; other += down) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) partial[lane] = Fold::join(partial[lane], *kept(other, lane));
        }
        join_down(partial, across);
    }
    if (row > 0 || (PACKED && slice_of(0) < p.slices && store_in_packs(p, slice_of(0), partial))) return;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        if (slice_of(lane) < p.slices) store(p, slice_of(lane), partial[lane]);
    }
}
