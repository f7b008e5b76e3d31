// What the two passes over a mask share. See `Marks` in src/backend/mask.rs. A thread has one word of a tile's bits.
// Declared in front: THREADS.
#pragma once
#include "common/prelude.cuh"

// The sum of `value` over the threads before this one. Every thread of the block must call it.
INLINE u32 sum_before(u32 value, u32& total) {
    __shared__ u32 of_warp[THREADS / WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    u32 sum = value;
#pragma unroll
    for (int delta = 1; delta < WARP; delta *= 2) {
        u32 earlier = shuffle_up(sum, delta);
        if (lane >= delta) sum += earlier;
    }
    __syncthreads();  // an earlier call may still be reading
    if (lane == WARP - 1) of_warp[warp] = sum;
    __syncthreads();
    total = 0;
#pragma unroll
    for (int other = 0; other < THREADS / WARP; other++) {
        if (other == warp) sum += total;
        total += of_warp[other];
    }
    return sum - value;
}
