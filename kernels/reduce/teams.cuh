// Threads that share a slice. See `Team` in src/backend/cuda/primitives/reduce/teams.rs.
#pragma once
#include "common/prelude.cuh"

// A power of two of lanes within a warp, or else a whole block of several warps.
struct Team {
    u32 size, rank;
    u64 number;  // in the grid

    INLINE explicit Team(u32 threads) : size(threads), rank(threadIdx.x), number(blockIdx.x) {
        if (size <= WARP) {
            rank &= size - 1;
            number = (number * blockDim.x + threadIdx.x) >> (__ffs(size) - 1);
        }
    }

    INLINE u32 lanes() const { return size < WARP ? size : WARP; }

    // Joins the members' values in a fixed tree, and gives each the result. Every thread of the block must call it.
    template <class V, class Join> INLINE V join(V value, V identity, Join join) const {
        for (u32 gap = 1; gap < lanes(); gap *= 2) value = join(value, shuffle_xor(value, gap));
        if (size > WARP) {
            __shared__ V of_warp[WARP];
            if (rank % WARP == 0) of_warp[rank / WARP] = value;
            __syncthreads();
            value = rank % WARP < size / WARP ? of_warp[rank % WARP] : identity;
            __syncthreads();
            for (u32 gap = 1; gap < size / WARP; gap *= 2) value = join(value, shuffle_xor(value, gap));
        }
        return shuffle_from(value, 0, lanes());
    }
};

// Tells the whole block whether it is the last of `parts` to get here, in which case it sees what the others wrote.
INLINE bool is_last_part(u32* counter, u32 parts) {
    __shared__ bool is_last;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicInc(counter, parts - 1) == parts - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}
