// Softmax and layer normalisation. A team goes through its line once for the statistics and back again for the
// results. The last UNROLL packs of each thread stay in registers, so a line that fits there is read once.
// Also declared in front: UNROLL, MAX_THREADS, and NORMALISATION, one of the structs below.
#include "reduce/folds.cuh"
#include "reduce/lines.cuh"
#include "common/overlap.cuh"
#include "reduce/teams.cuh"

using C = Compute<T>;

template <bool IS_LOG> struct Exponentials {
    // The sum of exp(x - largest).
    C largest = -infinity<C>(), sum = 0;

    INLINE void raise_largest(C other) {
        if (other > largest) sum *= exp(largest - other), largest = other;
    }

    template <int N> INLINE void add(const Batch<C, N>& held) {
        raise_largest(join_terms(held, largest, [&](int i) { return held.x[i]; }, [](C a, C b) { return fmax(a, b); }));
        // Masked elements add nothing, even while there are no others.
        C shift = largest == -infinity<C>() ? 0 : largest;
        sum += add_terms<C>(held, [&](int i) { return exp(held.x[i] - shift); });
    }

    // Leaves in `sum` what `result` needs of it.
    INLINE void share(const Team& team, const Params&) {
        raise_largest(team.join(largest, -infinity<C>(), [](C a, C b) { return fmax(a, b); }));
        sum = team.join(sum, C(0), [](C a, C b) { return a + b; });
        sum = IS_LOG ? log(sum) : 1 / sum;
    }

    INLINE C result(C x) const { return IS_LOG ? x - largest - sum : exp(x - largest) * sum; }
};

using Softmax = Exponentials<false>;
using LogSoftmax = Exponentials<true>;

struct Layer {
    using Moments = Spread<C>::Partial;
    Moments moments = {};
    C scale;

    template <int N> INLINE void add(const Batch<C, N>& held) {
        moments = Spread<C>::join(moments, Spread<C>::gather(held, {}));
    }

    INLINE void share(const Team& team, const Params& p) {
        moments = team.join(moments, Moments{}, [](Moments a, Moments b) { return Spread<C>::join(a, b); });
        scale = 1 / sqrt(moments.spread / C(p.length) + C(p.epsilon));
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
    Elements elements[UNROLL];
    auto load = [&] {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) elements[u] = line.load(first + u * team.size, cast<T>(-infinity<C>()));
    };

    NORMALISATION statistics;
#pragma unroll 1
    for (;; first += stride) {
        load();
        Batch<C, UNROLL * LANES> held;
#pragma unroll
        for (int i = 0; i < UNROLL * LANES; i++) {
            held.x[i] = cast<C>(elements[i / LANES].at[i % LANES]);
            // The filler adds nothing to a softmax.
            held.has[i] = !IS_LAYER || first + i / LANES * team.size < line.packs;
        }
        statistics.add(held);
        if (first + stride >= line.packs) break;
    }
    each_edge(line, team, [&](Index at) { statistics.add(Batch<C, 1>{{cast<C>(line.x[at])}, {}, {}, {true}}); });
    statistics.share(team, p);

    bool is_affine = IS_LAYER && p.weight;
    auto result = [&](T x, T weight, T bias) {
        C value = statistics.result(cast<C>(x));
        return cast<T>(is_affine ? value * cast<C>(weight) + cast<C>(bias) : value);
    };
#pragma unroll 1
    for (;; first -= stride, load()) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            Index pack = first + u * team.size;
            if (pack >= line.packs) continue;
            Elements weight = {}, bias = {}, results;
            if (is_affine) weight = load_pack<!RAGGED>(p.weight + line.column(pack));
            if (is_affine) bias = load_pack<!RAGGED>(p.bias + line.column(pack));
#pragma unroll
            for (int i = 0; i < LANES; i++) results.at[i] = result(elements[u].at[i], weight.at[i], bias.at[i]);
            line.store(pack, results);
        }
        if (first < stride) break;
    }
    each_edge(line, team, [&](Index at) {
        line.result[at] = result(line.x[at], is_affine ? p.weight[at] : T{}, is_affine ? p.bias[at] : T{});
    });
}
