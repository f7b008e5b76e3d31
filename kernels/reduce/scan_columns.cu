// Scans lines that lie side by side. A block holds a tile of a strip of them in its registers: each thread has LANES
// neighbouring lines for UNROLL positions.
#include "reduce/scan.cuh"

// What comes before this thread in its lines, given its totals. The threads of a line are regrouped within a warp.
INLINE Values<LANES> start_of_thread(const Params& p, Values<LANES> totals, u32 slot, Index strip, Index tile) {
    __shared__ Values<LANES> of_thread[2 * THREADS];
    u32 down = p.threads, across = blockDim.x / down, column = threadIdx.x / down;
    of_thread[slot] = totals;
    __syncthreads();
    Values<LANES>& regrouped = of_thread[threadIdx.x + column];
    totals = regrouped;
    Values<LANES> before = scan_lanes(totals, down);
    if (CHAINED) {
        Chain<LANES> chain(p, strip * across + column, u64(p.grid.divisor) * across, tile, down);
        chain.publish(totals);
        before = join(chain.before(), before);
    }
    regrouped = before;
    __syncthreads();
    return of_thread[slot];
}

extern "C" __global__ void __launch_bounds__(THREADS, LANES == 1 ? 2 : 3) reduce_scan_columns(const Params p) {
    await_earlier_work();
    using Elements = Pack<T, LANES>;
    u32 down = p.threads, across = blockDim.x / down, row = threadIdx.x / across, column = threadIdx.x % across;
    Index tile = block_number(p), strip = p.grid.take_remainder(tile), offset[2];
    Index line = (strip * across + column) * LANES, first = (tile * down + row) * UNROLL;
    p.outer.locate(line, offset);
    Index rows = line < p.lines && first < p.length ? p.length - first : 0;
    const T* x = p.x + (offset[1] + first * p.step[1]);
    T* result = p.result + (offset[0] + first * p.step[0]);

    // Positions past the end come last, so what they hold reaches no result.
    Elements elements[UNROLL] = {};
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (u < rows) elements[u] = *reinterpret_cast<const Elements*>(x + u * p.step[1]);
    }
    Values<LANES> running[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) running[u].at[lane] = cast<Value>(elements[u].at[lane]);
        if (u > 0) running[u] = join(running[u - 1], running[u]);
    }
    // A spare slot after each line's keeps them on different banks.
    Values<LANES> start = identities<LANES>();
    if (down > 1) start = start_of_thread(p, running[UNROLL - 1], column * (down + 1) + row, strip, tile);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int i = 0; i < LANES; i++) elements[u].at[i] = cast<T>(join(start.at[i], running[u].at[i]));
        if (u < rows) *reinterpret_cast<Elements*>(result + u * p.step[0]) = elements[u];
    }
}
