// Moves units between a dense tensor and the places of a table that indices name. A thread takes UNROLL positions of
// LANES units each, and starts all their loads before it waits for one. Also declared in front: RANK, IS_SERIAL,
// HAS_CLAIMS, IS_HASHED, IN_STRIPS, and one of TAKE, PUT, FILL, CLAIM and ADD (with Term, a unit's type of number).
#include "index/shared.cuh"
#ifdef ADD
#include "common/atomic_add.cuh"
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
    Index count, step, length;
    Divider<Index> spread;  // between the lanes of a row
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
    Index at[OPERANDS], column;

    INLINE void move_to(const Params& p, Index position) {
        is_live = position < p.count;
        p.walk.locate(position, at);
        column = p.spread.take_remainder(position);
    }

    // Calls `visit` with each lane and its distance from the first. Only the last lane can hang over the row.
    template <class Visit> INLINE void for_each_lane(const Params& p, Visit visit) const {
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            Index distance = lane * p.spread.divisor;
            if (is_live && (lane < LANES - 1 || LANES == 1 || column + distance < p.length)) visit(lane, distance);
        }
    }
};

INLINE void move_units(const Params& p, Position (&positions)[UNROLL]) {
    const Operands& on = p.operands;
    i64 index[UNROLL];
    [[maybe_unused]] Index winner[UNROLL];
    [[maybe_unused]] Unit unit[UNROLL][LANES];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const Position& own = positions[u];
        index[u] = own.is_live ? on.indices[own.at[INDICES]] : 1;
#if defined(PUT) || defined(ADD)
        own.for_each_lane(p, [&](int lane, Index distance) { unit[u][lane] = on.dense[own.at[DENSE] + distance]; });
#endif
    }
    i64 checked = 1;  // a bad index if there is one, so that the loop needs no branch to report it
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Position& own = positions[u];
        if (!on.has(index[u])) own.is_live = false, checked = index[u];
        Index place = index[u] - 1;
        own.at[TABLE] += place * p.step;
#if defined(TAKE)
        own.for_each_lane(p, [&](int lane, Index distance) { unit[u][lane] = on.table[own.at[TABLE] + distance]; });
#elif defined(CLAIM)
        if (own.is_live) atomicMax(p.claims.turn_of<true>(own.at[SLICE] + place), own.at[TURN]);
#elif HAS_CLAIMS
        winner[u] = own.is_live ? *p.claims.turn_of<false>(own.at[SLICE] + place) : 0;
#endif
    }
#ifndef CLAIM
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Position& own = positions[u];
#if HAS_CLAIMS
        own.is_live &= winner[u] == own.at[TURN];
#endif
        own.for_each_lane(p, [&](int lane, Index distance) {
#if defined(TAKE)
            on.dense[own.at[DENSE] + distance] = unit[u][lane];
#elif defined(FILL)
            on.table[own.at[TABLE] + distance] = p.value.at[0];
#elif defined(ADD)
            atomic_add<Term>(on.table + own.at[TABLE] + distance, unit[u][lane]);
#else
            on.table[own.at[TABLE] + distance] = unit[u][lane];
#endif
        });
    }
#endif
    on.accepts(checked);
}

extern "C" __global__ void __launch_bounds__(THREADS) index_direct(const Params p) {
    await_earlier_work();
    Position positions[UNROLL];
#if IS_SERIAL
    Position origin;
    origin.move_to(p, Index(blockIdx.x) * THREADS + threadIdx.x);
    for (Index turn = 0; origin.is_live && turn < p.turns; turn += UNROLL) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            positions[u] = origin;
            positions[u].is_live = turn + u < p.turns;
#pragma unroll
            for (int k = 0; k < OPERANDS; k++) positions[u].at[k] += (turn + u) * p.per_turn[k];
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
        positions[u].move_to(p, position);
    }
    move_units(p, positions);
#endif
}
