// Short slices, many to a block: a bitonic network in the registers of TEAM lanes. Shared memory only reorders the
// loads and stores. Also declared in front: TEAM.
#include "sort/shared.cuh"

constexpr int LENGTH = TEAM * ITEMS, SLICES = THREADS / TEAM;

INLINE void exchange(Entry& low, Entry& high) {
    bool swaps = high < low;
    Entry smaller = swaps ? high : low;
    high = swaps ? low : high;
    low = smaller;
}

// Sorts each bitonic run of 2 * `distance` entries.
INLINE void merge_own(Entry (&own)[ITEMS], int distance) {
#pragma unroll
    for (int d = ITEMS / 2; d > 0; d /= 2) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (d <= distance && !(i & d)) exchange(own[i], own[i | d]);
        }
    }
}

// Meets the lane `mask` away, item for item or in reverse.
template <bool MIRRORED> INLINE void exchange_lanes(Entry (&own)[ITEMS], int mask, bool keeps_smaller) {
    Entry other[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) other[i] = shuffle_xor(own[MIRRORED ? ITEMS - 1 - i : i], mask);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own[i] = (other[i] < own[i]) == keeps_smaller ? other[i] : own[i];
}

INLINE void sort_team(Entry (&own)[ITEMS]) {
#pragma unroll
    for (int run = 2; run <= ITEMS; run *= 2) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (!(i & run / 2)) exchange(own[i], own[i ^ (run - 1)]);
        }
        merge_own(own, run / 4);
    }
#pragma unroll 1
    for (int lanes = 2; lanes <= TEAM; lanes *= 2) {
        exchange_lanes<true>(own, lanes - 1, !(threadIdx.x & lanes / 2));
#pragma unroll 1
        for (int mask = lanes / 4; mask > 0; mask /= 2) exchange_lanes<false>(own, mask, !(threadIdx.x & mask));
        merge_own(own, ITEMS / 2);
    }
}

// The element that a thread moves at its turn `i`.
struct Cell {
    u32 slice, position;

    INLINE Cell(int i, bool across) {
        u32 number = i * THREADS + threadIdx.x;
        slice = across ? number % SLICES : number / LENGTH;
        position = across ? number / SLICES : number % LENGTH;
    }
    // Each thread's run is followed by a gap, against bank conflicts.
    INLINE u32 slot() const { return (slice * TEAM + position / ITEMS) * (ITEMS + 1) + position % ITEMS; }
};

extern "C" __global__ void __launch_bounds__(THREADS) sort_short(const Params p) {
    await_earlier_work();
    const JobParams& job = p.job;
    __shared__ Slice slices[SLICES];
    __shared__ EntryArray<THREADS * (ITEMS + 1)> staged;
    u64 first = u64(blockIdx.x) * SLICES, left = job.slices.divisor - first;
    // The last block fills up with its first slice, and does not write those.
    if (threadIdx.x < SLICES) slices[threadIdx.x] = slice_of(job, first + (threadIdx.x < left ? threadIdx.x : 0));
    __syncthreads();

    Entry own[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        Cell cell(i, job.loads_across);
        own[i] = load(job, slices[cell.slice], cell.position);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) staged.set(Cell(i, job.loads_across).slot(), own[i]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own[i] = staged.get(threadIdx.x * (ITEMS + 1) + i);
    sort_team(own);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) staged.set(threadIdx.x * (ITEMS + 1) + i, own[i]);
    __syncthreads();
#pragma unroll 4
    for (int i = 0; i < ITEMS; i++) {
        Cell cell(i, job.stores_across);
        if (cell.slice < left) emit(job, slices[cell.slice], cell.position, staged.get(cell.slot()));
    }
}
