// Pointwise work along rows. A thread takes UNROLL packs of LANES elements, and loads them all before it computes.
// Also declared in front: THREADS, UNROLL, SERIAL_RANK, RANK (of the axes outside a row), and LEADER, the operand that
// packs are aligned to when SHIFTED, with LEADER_BASE, the name of its address.
#include "common/direction.cuh"
#include "pointwise/shared.cuh"

using Signed = Conditional<sizeof(Index) == 4, i32, i64>;

// Where a pack lies: its row in each operand, and its first column. Lanes may hang over either end of the row.
struct Place {
    Index row[OPERANDS];
    Signed column, length;

    INLINE bool has(int lane) const { return (!SHIFTED || column + lane >= 0) && column + lane < length; }
    INLINE bool is_whole() const { return has(0) && has(LANES - 1); }
};

INLINE Place place_of(const Params& p, Index pack, const Index (&origin)[OPERANDS]) {
    Place place = {{}, 0, pack < p.rows.packs ? Signed(p.rows.length) : -LANES};
#if RANK > 0
    Index row = pack;
    pack = p.rows.packs_in_each.take_remainder(row);
    p.outer.locate(row, place.row);
#endif
#pragma unroll
    for (int k = 0; k < OPERANDS; k++) place.row[k] += origin[k];
    place.column = pack * LANES;
    const auto* leader = p.operands.LEADER_BASE;
    if (SHIFTED) place.column -= (u64(leader) / sizeof(*leader) + place.row[LEADER]) % LANES;
    return place;
}

// Moves a pack from memory, or to it, in one access where it can.
template <bool STORE, Access ACCESS, class T, class Pointer>
INLINE void transfer(Pack<T, LANES>& pack, Pointer row, Index step, const Place& place) {
    using Whole = Pack<T, LANES>;
    Signed stride = ACCESS == Broadcast ? 0 : ACCESS == Strided ? step : 1;
    Pointer first = row + i64(place.column) * stride;
    if (LANES > 1 && place.is_whole() && (ACCESS == Aligned || (ACCESS == Adjacent && is_aligned<Whole>(first)))) {
        if constexpr (STORE) *reinterpret_cast<Whole*>(first) = pack;
        else pack = *reinterpret_cast<const Whole*>(first);
        return;
    }
    if constexpr (!STORE && ACCESS == Broadcast) {
        const T value = place.length < 0 ? T{} : *row;
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) pack.at[lane] = value;
        return;
    }
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        if constexpr (!STORE) pack.at[lane] = place.has(lane) ? first[lane * stride] : T{};
        else if (place.has(lane)) first[lane * stride] = pack.at[lane];
    }
}

INLINE void run_packs(const Params& p, const Index (&origin)[OPERANDS]) {
    Place place[UNROLL];
    Item item[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        place[u] = place_of(p, (Index(block_number(p.rows.is_backwards)) * UNROLL + u) * THREADS + threadIdx.x, origin);
#define X(k, T, LOADED, STORED, ACCESS) \
    if (LOADED && !is_repeated<k>) \
        transfer<false, ACCESS>(item[u].pack##k, p.operands.base##k + place[u].row[k], p.rows.step[k], place[u]);
        EACH_OPERAND(X)
#undef X
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (place[u].length < 0) return;
#define X(k, T, LOADED, STORED, ACCESS) \
    if (LOADED && is_repeated<k>) \
        transfer<false, ACCESS>(item[u].pack##k, p.operands.base##k + place[u].row[k], p.rows.step[k], place[u]);
        EACH_OPERAND(X)
#undef X
        run_program(p, item[u], [&](int lane) { return place[u].has(lane); });
#define X(k, T, LOADED, STORED, ACCESS) \
    if (STORED) \
        transfer<STORED, ACCESS>(item[u].pack##k, p.operands.base##k + place[u].row[k], p.rows.step[k], place[u]);
        EACH_OPERAND(X)
#undef X
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) pointwise_rows(const Params p) {
    await_earlier_work();
    Index origin[OPERANDS] = {};
#if SERIAL_RANK > 0
    // Every position that shares an element of the result falls to the same thread, in order.
    for (Index repeat = 0; repeat < p.rows.serial.repeats; repeat++) {
        p.rows.serial.offsets.locate(repeat, origin);
        run_packs(p, origin);
    }
#else
    run_packs(p, origin);
#endif
}
