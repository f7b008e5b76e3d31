// Softmax and layer normalisation. A team goes through its line once for the statistics and back again for the
// results. The last UNROLL packs of each thread stay in registers, so a line that fits there is read once.
// With an UNROLL of 1 it must fit. Also declared in front: MAX_THREADS, and NORMALISATION, one of the structs below.
#include "reduce/folds.cuh"
#include "reduce/lines.cuh"
#include "common/overlap.cuh"
#include "reduce/teams.cuh"

using C = Compute<T>;

// Each has `add` for its elements, which leaves them as `prepared` gives them, then `share`, and then `result`.
template <bool IS_LOG> struct Exponentials {
    // The sum of exp(x - largest), and what a result needs of it. A softmax keeps those terms for its results.
    C largest = -infinity<C>(), sum = 0, factor;

    // Masked elements add nothing, even while there are no others.
    INLINE C term(C x) const { return exp(x - (largest == -infinity<C>() ? 0 : largest)); }
    INLINE C prepared(C x) const { return IS_LOG ? x : term(x); }

    template <int N> INLINE void add(Batch<C, N>& held) {
        const C peak = join_terms(held, largest, [&](int i) { return held.x[i]; }, [](C a, C b) { return fmax(a, b); });
        if (peak > largest) sum *= exp(largest - peak), largest = peak;
#pragma unroll
        for (int i = 0; i < N; i++) held.x[i] = prepared(held.x[i]);
        sum += add_terms<C>(held, [&](int i) { return IS_LOG ? term(held.x[i]) : held.x[i]; });
    }

    INLINE void share(const Team& team, const Params&, C) {
        const C peak = team.join(largest, -infinity<C>(), [](C a, C b) { return fmax(a, b); });
        const C weight = peak > largest ? exp(largest - peak) : 1;
        sum = team.join(sum * weight, C(0), [](C a, C b) { return a + b; });
        factor = IS_LOG ? log(sum) : weight / sum;
        if (IS_LOG) largest = peak;
    }

    INLINE C result(C x) const { return IS_LOG ? x - largest - factor : x * factor; }
};

using Softmax = Exponentials<false>;
using LogSoftmax = Exponentials<true>;

struct Layer {
    using Moments = Spread<C>::Partial;
    Moments moments = {};
    C scale;

    INLINE C prepared(C x) const { return x; }

    template <int N> INLINE void add(const Batch<C, N>& held) {
        moments = Spread<C>::join(moments, Spread<C>::gather(held, {}));
    }

    // Plain sums are much shorter work than joins of moments. Measuring from an element keeps equal ones exact.
    INLINE void share(const Team& team, const Params& p, C origin) {
        auto plus = [](C a, C b) { return a + b; };
        if (moments.count == 0) moments = {origin};
        const C mean = origin + team.join(moments.count * (moments.mean - origin), C(0), plus) / C(p.length);
        const C gap = moments.mean - mean, own = moments.spread + moments.count * gap * gap;
        scale = 1 / sqrt(team.join(own, C(0), plus) / C(p.length) + C(p.epsilon)), moments.mean = mean;
    }

    INLINE C result(C x) const { return (x - moments.mean) * scale; }
};

constexpr bool IS_LAYER = is_same<NORMALISATION, Layer>;

// Calls `visit` with the columns of the head and the tail that fall to this thread.
template <class Visit> INLINE void each_edge(const Line& line, const Team& team, Visit visit) {
#pragma unroll 1
    for (Index slot = team.rank; RAGGED && slot < line.length - line.packs * LANES; slot += team.size) {
        visit(slot < line.head ? slot : slot + line.packs * LANES);
    }
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) reduce_normalise(const Params p) {
    await_earlier_work();
    Team team(p.threads);
    Line line(p, team.number);
    Index first = team.rank, stride = team.size * UNROLL;
    Batch<C, UNROLL * LANES> held;
    auto load = [&] {
        Elements elements[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) elements[u] = line.load(first + u * team.size, cast<T>(-infinity<C>()));
#pragma unroll
        for (int i = 0; i < UNROLL * LANES; i++) {
            held.x[i] = cast<C>(elements[i / LANES].at[i % LANES]);
            // The filler adds nothing to a softmax.
            held.has[i] = !IS_LAYER || first + i / LANES * team.size < line.packs;
        }
    };

    // Asked for first if there is room, so that they arrive with the line.
    const bool is_affine = IS_LAYER && p.weight;
    Elements weight = {}, bias = {};
    auto load_affine = [&](Index pack) {
        if (!is_affine || pack >= line.packs) return;
        weight = load_pack<!RAGGED>(p.weight + line.column(pack)), bias = load_pack<!RAGGED>(p.bias + line.column(pack));
    };
    if (UNROLL == 1) load_affine(first);

    const C origin = IS_LAYER && line.length > 0 ? cast<C>(line.x[0]) : 0;
    NORMALISATION statistics;
    each_edge(line, team, [&](Index at) {
        Batch<C, 1> edge = {{cast<C>(line.x[at])}, {}, {}, {true}};
        statistics.add(edge);
    });
#pragma unroll 1
    for (;; first += stride) {
        load();
        statistics.add(held);
        if (first + stride >= line.packs) break;
    }
    statistics.share(team, p, origin);

    auto result = [&](C prepared, T weight, T bias) {
        C value = statistics.result(prepared);
        return cast<T>(is_affine ? value * cast<C>(weight) + cast<C>(bias) : value);
    };
#pragma unroll 1
    for (;;) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            Index pack = first + u * team.size;
            if (pack >= line.packs) continue;
            if (UNROLL > 1) load_affine(pack);
            Elements results;
#pragma unroll
            for (int i = 0; i < LANES; i++) results.at[i] = result(held.x[u * LANES + i], weight.at[i], bias.at[i]);
            line.store(pack, results);
        }
        if (first < stride) break;
        first -= stride, load();
#pragma unroll
        for (int i = 0; i < UNROLL * LANES; i++) held.x[i] = statistics.prepared(held.x[i]);
    }
    each_edge(line, team, [&](Index at) {
        const C x = statistics.prepared(cast<C>(line.x[at]));
        line.result[at] = result(x, is_affine ? p.weight[at] : T{}, is_affine ? p.bias[at] : T{});
    });
}
