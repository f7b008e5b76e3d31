// Scans lines whose own elements lie closest. A team holds a line, or a tile of one, in its registers.
#include "lines.cuh"
#include "scan.cuh"
#include "teams.cuh"

// What comes before this warp in its line, given its total.
INLINE Value start_of_warp(const Params& p, Value total, Index line, Index tile) {
    __shared__ Value of_warp[WARP];
    u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    if (lane == 0) of_warp[warp] = total;
    __syncthreads();
    if (warp == 0) {
        Values<1> totals = {lane < blockDim.x / WARP ? of_warp[lane] : identity()};
        Values<1> before = scan_lanes(totals, WARP);
        if (CHAINED) before = join(look_back(p, u64(line) * p.grid.divisor, 1, tile, totals, WARP), before);
        of_warp[lane] = before.at[0];
    }
    __syncthreads();
    return of_warp[warp];
}

extern "C" __global__ void __launch_bounds__(512) scan_rows(const Params p) {
    Team team(p.threads);
    Index number = CHAINED ? block_number(p) : team.number, tile = CHAINED ? p.grid.take_remainder(number) : 0, offset[2];
    p.outer.locate(number, offset);
    T* result = p.result + offset[0];
    Line line(result, number < p.lines ? p.length : 0);
    // A warp has UNROLL stretches of packs, one after another.
    u32 width = team.lanes();
    Index first = (tile * team.size + team.rank / WARP * WARP) * UNROLL + team.rank % WARP;

    Elements elements[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) elements[u] = line.load(p.x + offset[1], p.step[1], first + u * width);
    Value running[UNROLL][LANES];
    Values<UNROLL> totals;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            Value value = !IS_PRODUCT || line.has(first + u * width, lane) ? cast<Value>(elements[u].at[lane]) : identity();
            running[u][lane] = lane == 0 ? value : join(running[u][lane - 1], value);
        }
        totals.at[u] = running[u][LANES - 1];
    }

    Values<UNROLL> before = scan_lanes(totals, width);
    Value total = totals.at[0];
#pragma unroll
    for (int u = 1; u < UNROLL; u++) {
        before.at[u] = join(total, before.at[u]);
        total = join(total, totals.at[u]);
    }
    Value start = team.size > WARP ? start_of_warp(p, total, number, tile) : identity();

#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            elements[u].at[lane] = cast<T>(join(start, join(before.at[u], running[u][lane])));
        }
        line.store(result, p.step[0], first + u * width, elements[u]);
    }
}
