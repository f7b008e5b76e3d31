// Adds rows to the rows of a table that their sorted keys name. The block at the start of each run of equal keys adds
// the run up, so the order is fixed, no atomics are needed, and a half is rounded once.
// Also declared in front: T, Key, the WARPS that share a run, and the COLUMNS of each thread.
#include "common/overlap.cuh"

using C = Compute<T>;

extern "C" __global__ void __launch_bounds__(WARPS * WARP) embedding_add_rows(const Params p) {
    await_earlier_work();
    auto key_at = [&](u64 position) { return cast<i64>(p.keys[position]); };
    u64 first = blockIdx.x / p.tiles, tile = blockIdx.x % p.tiles;
    i64 key = key_at(first), lowest = key_at(0), highest = key_at(p.count - 1);
    i64 doubtful = lowest < 1 ? lowest : highest;
    if (doubtful < 1 || doubtful > p.limit) {
        if (blockIdx.x == 0 && threadIdx.x == 0) p.fault.report(doubtful, p.limit);
        return;
    }
    if (key == p.padding || (first > 0 && key_at(first - 1) == key)) return;

    // Steps double until they pass the end of the run, and then halve.
    u64 last = first, step = 1;
    auto reaches = [&] { return last + step < p.count && key_at(last + step) == key; };
    for (; reaches(); step *= 2) last += step;
    for (step /= 2; step > 0; step /= 2) last += reaches() ? step : 0;

    u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    u64 left = tile * COLUMNS * WARP + lane;
    C sums[COLUMNS] = {};
#pragma unroll 4
    for (u64 position = first + warp; position <= last; position += WARPS) {
        const T* row = p.rows + (p.origins[position] - 1) * p.width;
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) sums[i] += left + i * WARP < p.width ? cast<C>(row[left + i * WARP]) : 0;
    }

    __shared__ C of_warp[WARPS][COLUMNS][WARP];
#pragma unroll
    for (int i = 0; i < COLUMNS; i++) of_warp[warp][i][lane] = sums[i];
    __syncthreads();
    C scale = C(p.scale) / C(p.is_averaged ? last - first + 1 : 1);
    for (u32 i = warp; i < COLUMNS && left + i * WARP < p.width; i += WARPS) {
        C sum = 0;
#pragma unroll
        for (int other = 0; other < WARPS; other++) sum += of_warp[other][i][lane];
        T& target = p.table[(key - 1) * p.width + left + i * WARP];
        target = cast<T>(cast<C>(target) + scale * sum);
    }
}
