// The entry of one rank in a long slice. Each pass settles one more digit of its key, and then of its position,
// until only one entry fits; the next pass picks that. Also declared in front: BINS, the values of a digit.
#include "sort/shared.cuh"

constexpr int BINS_PER_THREAD = BINS / THREADS;

// One for each slice. Starts as zeros.
struct Search {
    u64 key, position;  // the digits settled so far
    u64 passed;         // entries that come before all that fit them
    u32 arrivals, picking_pass;
    Index counts[BINS];
};
static_assert(sizeof(Search) == SEARCH_HEAD_BYTES + BINS * sizeof(Index));

// The last block of a slice settles the digit, and clears the counts for the next pass.
INLINE void settle(const Params& p, Search& search) {
    __shared__ Index warp_sums[8];
    volatile Index* counts = search.counts + threadIdx.x * BINS_PER_THREAD;
    Index own[BINS_PER_THREAD], total = 0, before = search.passed;
#pragma unroll
    for (int i = 0; i < BINS_PER_THREAD; i++) total += own[i] = counts[i];
    before += sum_before(total, warp_sums);
#pragma unroll
    for (int i = 0; i < BINS_PER_THREAD; i++) {
        counts[i] = 0;
        if (before <= p.job.first && p.job.first < before + own[i]) {
            (p.is_on_position ? search.position : search.key) |= u64(threadIdx.x * BINS_PER_THREAD + i) << p.shift;
            search.passed = before;
            search.arrivals = 0;
            if (own[i] == 1) search.picking_pass = p.pass + 1;
        }
        before += own[i];
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) sort_select(const Params p) {
    await_earlier_work();
    __shared__ u32 counts[BINS];
    __shared__ bool is_last;
    u64 part = blockIdx.x, number = p.job.slices.take_remainder(part);
    Search& search = p.searches[number];
    bool picks = search.picking_pass != 0;
    if (picks && search.picking_pass != p.pass) return;
    for (int i = threadIdx.x; i < BINS; i += THREADS) counts[i] = 0;
    __syncthreads();

    Slice slice = slice_of(p.job, number);
    Entry settled = {Index(search.position), Key(search.key)};
    Index begin = part * p.span, end = min(u64(p.job.length), begin + p.span), mask = p.position_mask;
    bool may_fit = (begin & mask) <= settled.position && settled.position <= ((end - 1) & mask);
    for (Index start = begin + threadIdx.x; may_fit && start < end; start += THREADS * ITEMS) {
        Entry own[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) own[i] = load(p.job, slice, start + i * THREADS);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            Entry entry = own[i];
            bool fits = (entry.key & Key(p.key_mask)) == settled.key && (entry.position & mask) == settled.position;
            if (!fits || entry.position >= end) continue;
            if (picks) emit(p.job, slice, p.job.first, entry);
            else atomicAdd(&counts[u32((p.is_on_position ? entry.position : entry.key) >> p.shift) % BINS], 1);
        }
    }
    if (picks) return;
    __syncthreads();
    for (int i = threadIdx.x; i < BINS; i += THREADS) {
        if (counts[i] != 0) atomicAdd(&search.counts[i], Index(counts[i]));
    }
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicAdd(&search.arrivals, 1) + 1 == p.job.slices.quotient(gridDim.x);
    __syncthreads();
    if (is_last) settle(p, search);
}
