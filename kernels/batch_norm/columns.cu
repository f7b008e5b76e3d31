// Sums down the columns of a matrix, which is how planes-last activities lie: for batch normalisation's statistics, for
// its gradient, and for that of a bias. A block takes a strip of columns, and every so many runs of its rows. The
// last block of a strip to end joins the sums. A launch GATHERS them, or APPLIES them to the gradient, or with one
// block to a strip does both.
//
// Gathering also runs the pointwise steps that make its matrices, X_PACK and GRADIENT_PACK of an item. It goes from the
// last row to the first, so that it starts with what is still in the cache, and leaves there what is wanted next.
// Also declared in front: the enum Purpose and PURPOSE, THREADS, LANES, UNROLL and WIDEST, the most columns in a strip.
#include "batch_norm/passes.cuh"
#include "pointwise/attached.cuh"
#include "reduce/teams.cuh"

// The sum of the gradient, and that of its products with the distances from the mean. For statistics, the sums of the
// distances from an origin and of their squares; once settled, the mean and the sum of the squared distances from it.
struct alignas(2 * sizeof(C)) Pair {
    C first, second;

    INLINE void add(Pair other) { first += other.first, second += other.second; }

    // The same sums from an origin that is lower by `gap`.
    INLINE Pair moved(C gap, C count) const { return {first + count * gap, second + gap * (2 * first + count * gap)}; }

    INLINE Pair settled(C origin, C count) const {
        if constexpr (PURPOSE != Statistics) return *this;
        const C shift = first / count, spread = second - shift * first;
        return {origin + shift, spread < 0 ? 0 : spread};
    }
};

// A thread has LANES columns from `slot` of the strip, in every `down`th row from `rank`.
struct Seat {
    u32 across, down, width, slot, rank;
    Index left, rows;

    INLINE explicit Seat(const Params& p) : across(1u << p.across_bits), down(THREADS >> p.across_bits) {
        width = across * LANES, slot = (threadIdx.x & (across - 1)) * LANES, rank = threadIdx.x >> p.across_bits;
        left = Index(blockIdx.x) * width, rows = left + slot < p.columns ? p.rows : 0;
    }
};

INLINE C rows_in_part(const Params& p, const Seat& seat, Index part) {
    const Index taken = min(part * seat.down, p.rows_left_over);
    return C(p.rows_in_each + min(Index(seat.down), p.rows_left_over - taken));
}

// Gives each of the first `width` threads the settled sums of one column, which has `count` elements.
INLINE Pair join_in_block(const Seat& seat, Pair (&sums)[LANES], const C* origins, C count) {
    __shared__ Pair of_warp[THREADS / WARP][WIDEST];
    for (u32 gap = seat.across; gap < WARP; gap *= 2) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) sums[lane].add(shuffle_xor(sums[lane], gap));
    }
    if (threadIdx.x % WARP < seat.across) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) of_warp[threadIdx.x / WARP][seat.slot + lane] = sums[lane];
    }
    __syncthreads();
    Pair total = {};
    if (threadIdx.x >= seat.width) return total;
#pragma unroll
    for (int warp = 0; warp < THREADS / WARP; warp++) total.add(of_warp[warp][threadIdx.x]);
    return total.settled(PURPOSE == Statistics ? origins[threadIdx.x] : 0, count);
}

// Each thread measures from its own first row, and the block from one thread's mean, so that little cancels.
// The order of the sums does not depend on UNROLL, and so not on the steps.
INLINE Pair gather_part(const Params& p, const Seat& seat) {
    const Index column = seat.left + seat.slot, round = gridDim.y * seat.down;
    Pair sums[LANES] = {};
    C origin[LANES] = {};
    if (PURPOSE == Gradient && seat.rows > 0) {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) origin[lane] = p.operands.mean[column + lane];
    }
    u32 count = 0;
#pragma unroll 1
    for (Index first = blockIdx.y * seat.down + seat.rank; first < seat.rows; first += round * UNROLL) {
        Item item[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            const Index from_end = first + u * round;
            if (from_end < seat.rows) begin_item(p.before, item[u], seat.rows - 1 - from_end, column);
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            const Index from_end = first + u * round;
            if (from_end >= seat.rows) continue;
            finish_item(p.before, item[u], seat.rows - 1 - from_end, column);
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                const C x = cast<C>(item[u].X_PACK.at[lane]);
                if (PURPOSE == Statistics && u == 0 && count == 0) origin[lane] = x;
                const C distance = x - origin[lane];
                const C factor = PURPOSE == Gradient ? cast<C>(item[u].GRADIENT_PACK.at[lane]) : distance;
                sums[lane].first += factor;
                if (PURPOSE != Total) sums[lane].second = fma(factor, distance, sums[lane].second);
            }
            count++;
        }
    }

    __shared__ C origins[WIDEST];
    if constexpr (PURPOSE == Statistics) {
        if (seat.rank == 0) {
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                origins[seat.slot + lane] = origin[lane] + sums[lane].first / C(max(count, 1u));
            }
        }
        __syncthreads();
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            sums[lane] = sums[lane].moved(origin[lane] - origins[seat.slot + lane], C(count));
        }
    }
    return join_in_block(seat, sums, origins, rows_in_part(p, seat, blockIdx.y));
}

// `parts` has a row of settled sums for each block of the strip. Statistics are measured from the first one's means.
INLINE Pair join_parts(const Params& p, const Seat& seat, const Pair* parts) {
    using Pairs = Pack<Pair, LANES>;
    __shared__ C origins[WIDEST];
    if (PURPOSE == Statistics && threadIdx.x < seat.width) origins[threadIdx.x] = parts[threadIdx.x].first;
    const Pairs foremost = *reinterpret_cast<const Pairs*>(parts + seat.slot);
    Pair sums[LANES] = {};
#pragma unroll 2
    for (u32 part = seat.rank; part < gridDim.y; part += seat.down) {
        const Pairs given = *reinterpret_cast<const Pairs*>(parts + part * seat.width + seat.slot);
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            const Pair own = given.at[lane];
            const C gap = own.first - foremost.at[lane].first;
            sums[lane].add(PURPOSE == Statistics ? Pair{0, own.second}.moved(gap, rows_in_part(p, seat, part)) : own);
        }
    }
    return join_in_block(seat, sums, origins, C(p.rows));
}

// The first threads have the pass of one column each.
INLINE void apply(const Params& p, const Seat& seat, const Backward& own) {
    using Elements = Pack<T, LANES>;
    __shared__ Backward of_column[WIDEST];
    if (threadIdx.x < seat.width) of_column[threadIdx.x] = own;
    __syncthreads();
    constexpr int ROWS = sizeof(Elements) == 16 ? 2 : 4;
    const Index column = seat.left + seat.slot, batch = seat.down * ROWS;
#pragma unroll 1
    for (Index first = blockIdx.y * batch + seat.rank; first < seat.rows; first += gridDim.y * batch) {
        Elements x[ROWS] = {}, gradient[ROWS] = {};
#pragma unroll
        for (int u = 0; u < ROWS; u++) {
            const Index row = first + u * seat.down, at = row * p.columns + column;
            if (row < seat.rows) load_pack<Aligned>(gradient[u], p.operands.gradient + at);
            if (row < seat.rows && p.operands.is_training) load_pack<Aligned>(x[u], p.operands.x + at);
        }
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            const Backward pass = of_column[seat.slot + lane];
#pragma unroll
            for (int u = 0; u < ROWS; u++) {
                x[u].at[lane] = cast<T>(pass.result(p.operands, cast<C>(x[u].at[lane]), cast<C>(gradient[u].at[lane])));
            }
        }
#pragma unroll
        for (int u = 0; u < ROWS; u++) {
            const Index row = first + u * seat.down;
            if (row < seat.rows) store_pack<true>(p.operands.result + (row * p.columns + column), x[u]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) batch_norm_columns(const Params p) {
    await_earlier_work();
    const Seat seat(p);
    const Index own = seat.left + threadIdx.x;
    const bool has_column = threadIdx.x < seat.width && own < p.columns;
    Pair sums = {};
    if constexpr (GATHERS) {
        sums = gather_part(p, seat);
        if (gridDim.y > 1) {
            Pair* parts = p.parts + seat.left * gridDim.y;
            if (threadIdx.x < seat.width) parts[blockIdx.y * seat.width + threadIdx.x] = sums;
            if (!is_last_part(p.counters + blockIdx.x, gridDim.y)) return;
            sums = join_parts(p, seat, parts);
        }
        if (has_column && p.sums) p.sums[own] = sums;
    } else if (has_column && p.sums) {
        sums = p.sums[own];
    }

    if constexpr (PURPOSE == Statistics) {
        if (!has_column) return;
        Forward pass(p.operands, own);
        pass.finish(p.operands, own, {sums.first, 0, sums.second}, p.rows, true);
    } else if constexpr (PURPOSE == Total) {
        if (has_column) update(p.operands, own, 1, C(p.operands.factor) * sums.first, 0);
    } else {
        Backward pass = {};
        if (has_column) {
            pass = Backward(p.operands, own);
            pass.finish(p.operands, own, {sums.first, sums.second}, p.rows, GATHERS);
        }
        if constexpr (APPLIES) apply(p, seat, pass);
    }
}
