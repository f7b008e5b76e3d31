// Visits the marked positions of a tile per block. A warp goes through its words, a lane to each bit, so that both
// sides are read and written in order. Also declared: Unit, Index, DEPOSITS, and RANK, which is 0 unless
// subscripts are wanted.
#include "mask/shared.cuh"

constexpr int UNROLL = sizeof(Unit) > 4 ? 8 : 16;

extern "C" __global__ void __launch_bounds__(THREADS) mask_visit(const Params p) {
    u32 lane = threadIdx.x % WARP, total;
    u64 own = u64(blockIdx.x) * THREADS + threadIdx.x, start = p.starts[blockIdx.x];
    u32 own_word = own * 32 < p.positions ? p.bits[own] : 0;
    u32 own_rank = sum_before(__popc(own_word), total);
    if (__ballot_sync(ALL_LANES, own_word != 0) == 0) return;
    u64 first = (own - lane) * 32 + lane;

    for (int batch = 0; batch < WARP; batch += UNROLL) {
        [[maybe_unused]] Unit unit[UNROLL];
        i32 rank[UNROLL];  // within the tile, or -1
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            u32 word = shuffle_from(own_word, batch + u), before = shuffle_from(own_rank, batch + u);
            rank[u] = word >> lane & 1 ? i32(before + __popc(word & ((1u << lane) - 1))) : -1;
            if (RANK > 0 || rank[u] < 0) continue;
            unit[u] = p.source[DEPOSITS ? start + rank[u] : first + (batch + u) * 32];
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (rank[u] < 0) continue;
#if RANK > 0
            Index position = first + (batch + u) * 32;
            Unit* row = p.target + (start + rank[u]) * RANK;
#pragma unroll
            for (int d = RANK - 1; d >= 0; d--) row[d] = 1 + (d == 0 ? position : p.size[d].take_remainder(position));
#else
            p.target[DEPOSITS ? first + (batch + u) * 32 : start + rank[u]] = unit[u];
#endif
        }
    }
}
