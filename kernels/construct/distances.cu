// Squared distances from rows to columns. A thread sums DOWN x ACROSS of them, so that each load serves several.
// Declared in front: T, THREADS, DOWN, ACROSS.

using Number = Conditional<is_integer<T>, Conditional<sizeof(T) == 8, u64, u32>, T>;

extern "C" __global__ void __launch_bounds__(THREADS) construct_distances(const Params p) {
    u64 tile = (u64(blockIdx.x) * THREADS + threadIdx.x) / WARP, tiles_across = (p.width - 1) / (ACROSS * WARP) + 1;
    u64 top = tile / tiles_across * DOWN, left = tile % tiles_across * ACROSS * WARP + threadIdx.x % WARP;
    if (top >= p.height || left >= p.width) return;
    Number sums[DOWN][ACROSS] = {};
    for (u64 k = 0; k < p.depth; k++) {
        const T* others = p.columns + k * p.width + left;
        Number y[ACROSS];
#pragma unroll
        for (int j = 0; j < ACROSS; j++) y[j] = left + j * WARP < p.width ? others[j * WARP] : 0;
#pragma unroll
        for (int i = 0; i < DOWN; i++) {
            Number x = top + i < p.height ? p.rows[(top + i) * p.depth + k] : 0;
#pragma unroll
            for (int j = 0; j < ACROSS; j++) sums[i][j] += (x - y[j]) * (x - y[j]);
        }
    }
#pragma unroll
    for (int i = 0; i < DOWN; i++) {
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            if (top + i >= p.height || left + j * WARP >= p.width) continue;
            p.result[(top + i) * p.width + left + j * WARP] = T(Number(p.gain) * sums[i][j]);
        }
    }
}
