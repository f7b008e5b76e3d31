// Counts the elements of each row into bins. A team takes a row or a part of one; a team that is a whole block may
// count in shared memory first. Declared in front: T, the type Real that bins are worked out in, THREADS
// and SHARED_BINS.
#include "reduce/teams.cuh"

constexpr int UNROLL = 4;

extern "C" __global__ void __launch_bounds__(THREADS) reduce_histogram(const Params p) {
    __shared__ u32 shared_counts[SHARED_BINS];
    Team team(p.threads);
    u64 row = team.number / p.parts, part = team.number % p.parts;
    if (row >= p.rows) return;
    const T* x = p.x + row * p.step[0];
    u64* counts = p.counts + row * p.bins;
    if (p.is_shared) {
        for (u32 bin = team.rank; bin < p.bins; bin += team.size) shared_counts[bin] = 0;
        __syncthreads();
    }

    Real low = p.low, high = p.high, bins = p.bins;
    for (u64 first = part * team.size * UNROLL + team.rank; first < p.length; first += p.parts * team.size * UNROLL) {
        Real values[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            u64 column = first + u * team.size;
            values[u] = column < p.length ? cast<Real>(x[column * p.step[1]]) : not_a_number<Real>();
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (!(values[u] >= low && values[u] <= high)) continue;
            u64 bin = u64((values[u] - low) / (high - low) * bins);
            if (bin >= p.bins) bin = p.bins - 1;
            if (p.is_shared) atomicAdd(shared_counts + bin, 1u);
            else atomicAdd(counts + bin, 1ull);
        }
    }

    if (p.is_shared) {
        __syncthreads();
        for (u32 bin = team.rank; bin < p.bins; bin += team.size) {
            if (shared_counts[bin] != 0) atomicAdd(counts + bin, u64(shared_counts[bin]));
        }
    }
}
