// Adds a weight, or 1, to the total that each element names. Where totals are few, a block adds in shared memory first,
// to several copies of each, so that a warp's lanes seldom meet. Declared in front: T, Weight, Total, THREADS, SLOTS.
#include "common/overlap.cuh"

constexpr int UNROLL = 8;

using Partial = Conditional<is_float<Total>, Total, u32>;

extern "C" __global__ void __launch_bounds__(THREADS) bins_tally(const Params p) {
    await_earlier_work();
    __shared__ Partial partials[SLOTS];
    for (u32 slot = threadIdx.x; slot < p.copies * p.length; slot += THREADS) partials[slot] = 0;
    __syncthreads();

    u64 step = u64(gridDim.x) * UNROLL * THREADS;
    for (u64 first = u64(blockIdx.x) * UNROLL * THREADS + threadIdx.x; first < p.count; first += step) {
        T bins[UNROLL];
        Weight weights[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            u64 at = first + u * THREADS;
            bins[u] = at < p.count ? p.bins[at] : T(0);
            weights[u] = is_float<Total> && at < p.count ? p.weights[at] : Weight(1);
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            u64 bin = u64(bins[u]) - 1;
            if (bin >= p.length) continue;
            if (p.copies == 0) atomicAdd(p.totals + bin, Total(weights[u]));
            else atomicAdd(partials + u32(bin) * p.copies + (threadIdx.x & (p.copies - 1)), Partial(weights[u]));
        }
    }

    __syncthreads();
    for (u32 bin = threadIdx.x; p.copies > 0 && bin < p.length; bin += THREADS) {
        Total total = 0;
        for (u32 copy = 0; copy < p.copies; copy++) total += partials[bin * p.copies + ((bin + copy) & (p.copies - 1))];
        if (total != 0) atomicAdd(p.totals + bin, total);
    }
}
