// Scans lines whose own elements lie closest. A team holds a line, or a tile of one, in its registers.
// If lines are RAGGED, a team has at least LANES threads.
#include "reduce/lines.cuh"
#include "reduce/scan.cuh"
#include "reduce/teams.cuh"

// The levels of a tree of 2^32 tiles. A block that is CHAINED has more warps than this.
constexpr int LEVELS = 7;

// What comes before this warp in its line, given its total. A warp per level looks back, so that the waits overlap.
INLINE Value start_of_warp(const Params& p, Value total, Index line, Index tile) {
    __shared__ Value of_warp[WARP], of_level[LEVELS];
    u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    Chain<1> chain(p, u64(line) * p.grid.divisor, 1, tile, WARP);
    if (lane == 0) of_warp[warp] = total;
    __syncthreads();
    if (warp == 0) {
        Values<1> totals = {lane < blockDim.x / WARP ? of_warp[lane] : identity()};
        of_warp[lane] = scan_lanes(totals, WARP).at[0];
        if (CHAINED) chain.publish(totals);
    } else if (CHAINED && warp <= LEVELS) {
        Value siblings = chain.siblings(warp - 1).at[0];
        if (lane == 0) of_level[warp - 1] = siblings;
    }
    __syncthreads();
    Value start = of_warp[warp];
#pragma unroll
    for (int level = 0; CHAINED && level < LEVELS; level++) start = join(of_level[level], start);
    return start;
}

// Scans the head or the tail of a line, an element per lane, and returns the total.
INLINE Value scan_edge(const Line& line, Value start, Index column, bool has, u32 width) {
    Value own = has ? cast<Value>(line.x[column]) : identity();
    Values<1> total = {own}, before = scan_lanes(total, width);
    if (has) line.result[column] = cast<T>(join(start, join(before.at[0], own)));
    return total.at[0];
}

// Tiles of 8-byte values are half as large, so one more is kept in flight.
extern "C" __global__ void __launch_bounds__(THREADS, CHAINED && sizeof(Value) == 8 ? 3 : 2)
reduce_scan_rows(const Params p) {
    await_earlier_work();
    Team team(p.threads);
    Index number = CHAINED ? block_number(p) : team.number, tile = CHAINED ? p.grid.take_remainder(number) : 0;
    Line line(p, number);
    // A warp has UNROLL stretches of packs, one after another.
    u32 width = team.lanes(), lane = team.rank % WARP, warp = team.rank / WARP;
    Index first = (tile * team.size + warp * WARP) * UNROLL + lane;

    Elements elements[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) elements[u] = line.load(first + u * width, cast<T>(identity()));
    if (CHAINED && LANES > 1) {
        // Keeps the memory busy while this block waits for others.
        Index pack = ((tile + p.ahead) * team.size + team.rank) * UNROLL;
        if (pack < line.packs) prefetch(line.x + line.column(pack));
    }
    Value total = identity();
    if (RAGGED && tile == 0 && warp == 0) total = scan_edge(line, identity(), lane, lane < line.head, width);

    Value running[UNROLL][LANES];
    Values<UNROLL> totals;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int i = 0; i < LANES; i++) {
            running[u][i] = cast<Value>(elements[u].at[i]);
            if (i > 0) running[u][i] = join(running[u][i - 1], running[u][i]);
        }
        totals.at[u] = running[u][LANES - 1];
    }
    Values<UNROLL> before = scan_lanes(totals, width);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int i = 0; i < LANES; i++) running[u][i] = join(join(total, before.at[u]), running[u][i]);
        total = join(total, totals.at[u]);
    }
    Value start = team.size > WARP ? start_of_warp(p, total, number, tile) : identity();

#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
#pragma unroll
        for (int i = 0; i < LANES; i++) elements[u].at[i] = cast<T>(join(start, running[u][i]));
        line.store(first + u * width, elements[u]);
    }
    if (RAGGED && tile == p.grid.divisor - 1 && warp == (team.size - 1) / WARP) {
        Index column = line.column(line.packs) + lane;
        scan_edge(line, join(start, total), column, column < line.length, width);
    }
}
