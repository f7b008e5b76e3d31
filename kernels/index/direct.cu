// Moves units between a dense tensor and the places of a table that indices name. A thread takes UNROLL positions of
// LANES units each, and starts all their loads before it waits for one. Also declared in front: THREADS, IS_SERIAL,
// HAS_CLAIMS (with the positions TURN and SLICE among the OPERANDS), IS_HASHED, IN_STRIPS (of STRIP columns), and
// one of TAKE, PUT, FILL, CLAIM and ADD (with Term, a unit's type of number).
#include "index/shared.cuh"
#ifdef ADD
#include "common/atomic_add.cuh"
#endif

#if HAS_CLAIMS
template <bool INSERTS> INLINE Index* claim_on(const Claims& claims, Index place) {
    return turn_of<IS_HASHED, INSERTS, Index>(claims.turns, claims.slots, place);
}
#endif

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
        own.for_each_lane(p, [&](int lane, Index distance) { unit[u][lane] = on.source[own.at[DENSE] + distance]; });
#endif
    }
    i64 checked = 1;  // a bad index if there is one, so that the loop needs no branch to report it
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Position& own = positions[u];
        if (!is_in_range(on, index[u])) own.is_live = false, checked = index[u];
        Index place = index[u] - 1;
        own.at[TABLE] += place * p.step;
#if defined(TAKE)
        own.for_each_lane(p, [&](int lane, Index distance) { unit[u][lane] = on.source[own.at[TABLE] + distance]; });
#elif defined(CLAIM)
        if (own.is_live) atomicMax(claim_on<true>(p.claims, own.at[SLICE] + place), own.at[TURN]);
#elif HAS_CLAIMS
        winner[u] = own.is_live ? *claim_on<false>(p.claims, own.at[SLICE] + place) : 0;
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
            on.target[own.at[DENSE] + distance] = unit[u][lane];
#elif defined(FILL)
            on.target[own.at[TABLE] + distance] = p.value;
#elif defined(ADD)
            atomic_add<Term>(on.target + own.at[TABLE] + distance, unit[u][lane]);
#else
            on.target[own.at[TABLE] + distance] = unit[u][lane];
#endif
        });
    }
#endif
    accepts(on, checked);
}

extern "C" __global__ void __launch_bounds__(THREADS) index_direct(const Params p) {
    await_earlier_work();
    Position positions[UNROLL];
#if IS_SERIAL
    Position origin;
    origin.move_to(p, Index(blockIdx.x) * THREADS + threadIdx.x);
    for (Index turn = 0; origin.is_live && turn < p.serial.turns; turn += UNROLL) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            positions[u] = origin;
            positions[u].is_live = turn + u < p.serial.turns;
#pragma unroll
            for (int k = 0; k < OPERANDS; k++) positions[u].at[k] += (turn + u) * p.serial.per_turn[k];
        }
        move_units(p, positions);
    }
#else
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Index position = (Index(blockIdx.x) * UNROLL + u) * THREADS + threadIdx.x;
#if IN_STRIPS
        Index strip = position / STRIP, row = p.strips.rows.take_remainder(strip);
        Index column = strip * STRIP + position % STRIP;
        position = column < p.strips.columns ? row * p.strips.columns + column : p.count;
#endif
        positions[u].move_to(p, position);
    }
    move_units(p, positions);
#endif
}
