// Lookups whose rows each look all over one slice of the table. The scattered accesses go to shared memory.
// Also declared in front: MAX_THREADS, and the enum Stage with STAGE, which says what shared memory holds.
#include "index/shared.cuh"

constexpr int UNROLL = 4;

// Loads UNROLL values per thread at a time, and then uses them.
template <class Load, class Use> INLINE void for_each_column(u32 count, Load load, Use use) {
    for (u32 first = threadIdx.x; first < count; first += UNROLL * blockDim.x) {
        decltype(load(0)) values[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (first + u * blockDim.x < count) values[u] = load(first + u * blockDim.x);
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (first + u * blockDim.x < count) use(first + u * blockDim.x, values[u]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) index_staged(const Params p) {
    await_earlier_work();
    extern __shared__ Pack<u32, 4> shared[];
    const Operands& on = p.operands;
    Index row = blockIdx.x, at[3];
    Index left = p.shares.take_remainder(row) * p.share;
    p.rows.locate(row, at);
    u32 columns = p.length - left < p.share ? p.length - left : p.share, places = p.slots;
    const i64* indices = on.indices + at[INDICES] + left;
    auto index_at = [&](u32 column) { return indices[column]; };

    if constexpr (STAGE == Slice) {
        const Unit* table = on.source + at[TABLE];
        Unit* dense = on.target + at[DENSE] + left;
        Unit* slice = reinterpret_cast<Unit*>(shared);
        u32 packed = is_aligned<Pack<u32, 4>>(table) ? places * sizeof(Unit) / 16 : 0;
        u32 done = packed * (16 / sizeof(Unit));
        for_each_column(packed, [&](u32 i) { return reinterpret_cast<const Pack<u32, 4>*>(table)[i]; },
                        [&](u32 i, Pack<u32, 4> pack) { shared[i] = pack; });
        for_each_column(places - done, [&](u32 i) { return table[done + i]; },
                        [&](u32 i, Unit unit) { slice[done + i] = unit; });
        __syncthreads();
        for_each_column(columns, index_at, [&](u32 column, i64 index) {
            if (accepts(on, index)) dense[column] = slice[u32(index) - 1];
        });
    } else {
        const Unit* dense = on.source + at[DENSE] + left;
        Unit* table = on.target + at[TABLE];
        constexpr bool IS_HASHED = STAGE == HashedWinners;
        u32* winners = reinterpret_cast<u32*>(shared);  // counting from 1
        for (u32 word = threadIdx.x; word < (IS_HASHED ? 2 : 1) * places; word += blockDim.x) winners[word] = 0;
        __syncthreads();
        for_each_column(columns, index_at, [&](u32 column, i64 index) {
            if (accepts(on, index)) atomicMax(turn_of<IS_HASHED, true>(winners, places, u32(index) - 1), column + 1);
        });
        __syncthreads();
        const u32* keys = winners + places;
        auto winner_of = [&](u32 slot) { return winners[slot] != 0 ? dense[winners[slot] - 1] : Unit{}; };
        for_each_column(places, winner_of, [&](u32 slot, Unit unit) {
            if (winners[slot] != 0) table[IS_HASHED ? (keys[slot] - 1) * p.step : slot] = unit;
        });
    }
}
