// Moves units between a dense tensor and the places of a table that indices name. A thread takes UNROLL positions,
// and starts all their loads before it waits for one. Declared in front: RANK, UNROLL, IS_SERIAL, HAS_CLAIMS,
// IS_HASHED, IN_STRIPS, and one of TAKE, PUT, FILL, CLAIM and ADD (with Term, the type of the numbers in a unit).
#include "index.cuh"
#ifdef ADD
#include "atomic_add.cuh"
#endif

constexpr int THREADS = 256, STRIP = 64;
constexpr int OPERANDS = HAS_CLAIMS ? 5 : 3;

// For each place, the latest turn that named it. All zeros at first.
struct Claims {
    Index* turns;  // if hashed, followed by each slot's place plus one
    u64 slots;

    template <bool INSERTS> INLINE Index* turn_of(Index place) const {
        if (!IS_HASHED) return turns + place;
        for (Index slot = (place * 0x9e3779b97f4a7c15ull) >> 24;; slot++) {
            slot &= slots - 1;
            Index* key = turns + slots + slot;
            Index found = INSERTS ? atomicCAS(key, Index(0), Index(place + 1)) : *key;
            if (found == 0 || found == place + 1) return turns + slot;
        }
    }
};

struct Params {
#ifdef FILL
    Pack<Unit, 16 / sizeof(Unit)> value;
#endif
    Operands operands;
    Index count, step;
    Offsets<Index, RANK, OPERANDS> walk;
#if IS_SERIAL
    Index turns, per_turn[OPERANDS];
#elif HAS_CLAIMS
    Claims claims;
#endif
#if IN_STRIPS
    Index columns;
    Divider<Index> rows;
#endif
};

struct Position {
    bool is_live;
    Index at[OPERANDS];
};

INLINE void move_units(const Params& p, Position (&positions)[UNROLL]) {
    const Operands& on = p.operands;
    i64 index[UNROLL];
    [[maybe_unused]] Unit unit[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (!positions[u].is_live) continue;
        index[u] = on.indices[positions[u].at[INDICES]];
#if defined(PUT) || defined(ADD)
        unit[u] = on.dense[positions[u].at[DENSE]];
#endif
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Index(&at)[OPERANDS] = positions[u].at;
        positions[u].is_live = positions[u].is_live && on.accepts(index[u]);
        if (!positions[u].is_live) continue;
        Index place = index[u] - 1;
        at[TABLE] += place * p.step;
#if defined(TAKE)
        unit[u] = on.table[at[TABLE]];
#elif defined(CLAIM)
        atomicMax(p.claims.turn_of<true>(at[SLICE] + place), at[TURN]);
#elif HAS_CLAIMS
        index[u] = *p.claims.turn_of<false>(at[SLICE] + place);
#endif
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (!positions[u].is_live) continue;
        [[maybe_unused]] const Index(&at)[OPERANDS] = positions[u].at;
#if defined(TAKE)
        on.dense[at[DENSE]] = unit[u];
#elif defined(FILL)
        on.table[at[TABLE]] = p.value.at[0];
#elif defined(ADD)
        atomic_add<Term>(on.table + at[TABLE], unit[u]);
#elif defined(PUT) && HAS_CLAIMS
        if (Index(index[u]) == at[TURN]) on.table[at[TABLE]] = unit[u];
#elif defined(PUT)
        on.table[at[TABLE]] = unit[u];
#endif
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) look_up(const Params p) {
    Position positions[UNROLL];
#if IS_SERIAL
    Index own = Index(blockIdx.x) * THREADS + threadIdx.x, origin[OPERANDS];
    if (own >= p.count) return;
    p.walk.locate(own, origin);
    for (Index turn = 0; turn < p.turns; turn += UNROLL) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            positions[u].is_live = turn + u < p.turns;
#pragma unroll
            for (int k = 0; k < OPERANDS; k++) positions[u].at[k] = origin[k] + (turn + u) * p.per_turn[k];
        }
        move_units(p, positions);
    }
#else
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Index position = (Index(blockIdx.x) * UNROLL + u) * THREADS + threadIdx.x;
#if IN_STRIPS
        Index strip = position / STRIP, row = p.rows.take_remainder(strip), column = strip * STRIP + position % STRIP;
        position = column < p.columns ? row * p.columns + column : p.count;
#endif
        positions[u].is_live = position < p.count;
        p.walk.locate(position, positions[u].at);
    }
    move_units(p, positions);
#endif
}
