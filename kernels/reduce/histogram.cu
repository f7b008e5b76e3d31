// Counts the elements of each row into bins. A team takes a row or a part of one; a team that is a whole block may
// count in shared memory first. Declared in front: T, the type Real that bins are worked out in, THREADS
// and SHARED_BINS.
#include "reduce/teams.cuh"

constexpr int UNROLL = 4;

// Compares with the nearest edge, rounded as the value was. src/backend/host/histogram.rs does the same.
__device__ __noinline__ u64 bin_near_edge(Real value, f64 low, f64 high, f64 bins) {
    f64 nearest = floor((value - low) / (high - low) * bins + 0.5);
    f64 edge = low < 0 && high > 0 ? (low * (bins - nearest) + high * nearest) / bins
                                   : low + (high - low) * nearest / bins;
    return u64(nearest) - (nearest > 0 && value < Real(edge));
}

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
    // How far rounding may move a position, or an edge, in bins.
    Real epsilon = sizeof(Real) == 4 ? 0x1p-23 : 0x1p-52;
    Real slack = 4 * epsilon * bins * (1 + fmax(fabs(low), fabs(high)) / (high - low));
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
            Real position = (values[u] - low) / (high - low) * bins;
            bool is_clear = trunc(position - slack) == trunc(position + slack);
            u64 bin = is_clear ? u64(position) : bin_near_edge(values[u], p.low, p.high, p.bins);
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
