// Reduces slices whose own elements lie closest. A team shares each slice, or each part of one.
// PACKED tells whether the second input's packs are aligned wherever the first one's are.
#include "reduce/shared.cuh"
#include "reduce/teams.cuh"

// A stretch of a slice along its innermost axis.
struct Run {
    const T* first[INPUTS];
    Index position;
    Index head;  // elements before the first aligned pack

    INLINE Run(const Params& p, Index origin, Index number) : position(number * p.length) {
        Index offset[INPUTS] = {};
#if RUN_RANK > 0
        p.runs.offsets.locate(number, offset);
#endif
#pragma unroll
        for (int k = 0; k < INPUTS; k++) first[k] = p.input[k] + (origin + offset[k]);
        head = (0 - u64(first[0]) / sizeof(T)) % LANES;
    }
};

INLINE Partial fold_packs(const Params& p, Index origin, Index first, Index gap, Index packs) {
    using Whole = Pack<T, LANES>;
    Whole x[UNROLL] = {}, y[UNROLL] = {};
    Index at[UNROLL];
    bool has[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Index pack = first + u * gap, number = 0;
        has[u] = pack < packs;
#if RUN_RANK > 0
        number = pack;
        pack = p.runs.packs_in_each.take_remainder(number);
#endif
        Run run(p, origin, number);
        Index column = run.head + pack * LANES;
        if (LANES > 1) has[u] &= column + LANES <= p.length;
        at[u] = run.position + column;
        if (!has[u]) continue;
        x[u] = *reinterpret_cast<const Whole*>(run.first[0] + (LANES > 1 ? column : column * p.step[0]));
        if (INPUTS == 2 && PACKED) y[u] = *reinterpret_cast<const Whole*>(run.first[INPUTS - 1] + column);
        if (INPUTS == 2 && !PACKED) {
#pragma unroll
            for (int i = 0; i < LANES; i++) y[u].at[i] = run.first[INPUTS - 1][(column + i) * p.step[INPUTS - 1]];
        }
    }
    Batch<C, UNROLL * LANES> batch;
#pragma unroll
    for (int i = 0; i < UNROLL * LANES; i++) {
        int u = i / LANES, lane = i % LANES;
        batch.x[i] = cast<C>(x[u].at[lane]);
        batch.y[i] = INPUTS == 2 ? cast<C>(y[u].at[lane]) : C{};
        batch.at[i] = at[u] + lane;
        batch.has[i] = has[u];
    }
    return Fold::gather(batch, p.finish);
}

// Each run has 2 * LANES slots for the elements before and after its packs.
INLINE Partial fold_edge(const Params& p, Index origin, Index slot) {
    Run run(p, origin, slot / (2 * LANES));
    Index column = slot % (2 * LANES);
    if (column >= run.head) column += (p.length - run.head) / LANES * LANES;
    if (column >= p.length) return Fold::identity();
    C partner = INPUTS == 2 ? cast<C>(run.first[INPUTS - 1][column * p.step[INPUTS - 1]]) : C{};
    Batch<C, 1> batch = {{cast<C>(run.first[0][column])}, {partner}, {run.position + column}, {true}};
    return Fold::gather(batch, p.finish);
}

extern "C" __global__ void __launch_bounds__(THREADS) reduce_rows(const Params p) {
    await_earlier_work();
    Team team(p.threads);
    Index slice = team.number, part = p.grid.take_remainder(slice), runs = slice < p.slices, origin[3];
#if RUN_RANK > 0
    runs *= p.runs.count;
#endif
    p.outer.locate(slice, origin);
    Index packs = runs * (p.length / LANES), threads = p.parts * team.size;

    Partial partial = Fold::identity();
    if (LANES > 1 && p.is_ragged) {
#pragma unroll 1
        for (Index slot = part * team.size + team.rank; slot < runs * 2 * LANES; slot += threads) {
            partial = Fold::join(partial, fold_edge(p, origin[0], slot));
        }
    }
#pragma unroll 1
    for (Index first = part * team.size * UNROLL + team.rank; first < packs; first += threads * UNROLL) {
        partial = Fold::join(partial, fold_packs(p, origin[0], first, team.size, packs));
    }
    auto join = [](Partial a, Partial b) { return Fold::join(a, b); };
    partial = team.join(partial, Fold::identity(), join);

    if (p.parts > 1) {
        Partial* partials = (Partial*)p.partials + slice * p.parts;
        if (team.rank == 0) partials[part] = partial;
        if (!is_last_part(p.counters + slice, p.parts)) return;
        partial = Fold::identity();
        for (Index other = team.rank; other < p.parts; other += team.size) partial = join(partial, partials[other]);
        partial = team.join(partial, Fold::identity(), join);
    }
    if (team.rank == 0 && slice < p.slices) store(p, slice, partial);
}
