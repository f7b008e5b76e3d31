// Slices that fit one block each: a radix sort in shared memory, over only those bits in which the keys differ.
#include "sort/radix.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) sort_block(const Params p) {
    await_earlier_work();
    const JobParams& job = p.job;
    __shared__ u64 varying;
    Tile& tile = shared_tile();
    Slice slice = slice_of(job, blockIdx.x);
    int rows = (job.length + THREADS - 1) / THREADS;
    if (threadIdx.x == 0) varying = 0;
    __syncthreads();

    Entry own[ITEMS];
    Key sample = load(job, slice, 0).key, differences = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own[i] = load(job, slice, i < rows ? tile_slot(i, rows) : job.length);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) differences |= own[i].position < job.whole_length ? own[i].key ^ sample : 0;
    gather_bits(differences, &varying);
    __syncthreads();

    for (u64 left = varying; left != 0;) {
        int shift = __ffsll(left) - 1;
        left &= ~(u64(DIGITS - 1) << shift);
        tile.count(own, rows, shift);
        tile.scatter(own, rows, shift);
        __syncthreads();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (i < rows) own[i] = tile.sorted.get(tile_slot(i, rows));
        }
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (i < rows) emit(job, slice, tile_slot(i, rows), own[i]);
    }
}
