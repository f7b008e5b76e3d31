// The first step of a long sort: how often each digit occurs in each slice.
#include "sort/long.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) sort_count(const Params p) {
    await_earlier_work();
    __shared__ u32 counts[PASSES * DIGITS];
    for (int i = threadIdx.x; i < PASSES * DIGITS; i += THREADS) counts[i] = 0;
    __syncthreads();

    u64 part = blockIdx.x, number = p.job.slices.take_remainder(part);
    Slice slice = slice_of(p.job, number);
    Index end = min(u64(p.job.length), (part + 1) * p.span);
    Key sample = load(p.job, slice, 0).key, differences = 0;
    for (Index start = part * p.span + threadIdx.x; start < end; start += TILE) {
        Key keys[ITEMS];
#pragma unroll
        for (int i = 0; i < ITEMS; i++) keys[i] = load(p.job, slice, start + i * THREADS).key;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (start + i * THREADS >= end) break;
            differences |= keys[i] ^ sample;
#pragma unroll
            for (int pass = 0; pass < PASSES; pass++) {
                atomicAdd(&counts[pass * DIGITS + digit_of(keys[i], pass * DIGIT_BITS)], 1);
            }
        }
    }
    __syncthreads();
    gather_bits(differences, &p.progress->varying);
    for (int i = threadIdx.x; i < PASSES * DIGITS; i += THREADS) {
        if (counts[i] != 0) atomicAdd(&p.totals[number * PASSES * DIGITS + i], Index(counts[i]));
    }
}
