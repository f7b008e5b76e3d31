// Softmax and layer normalisation. A team goes through its line once for the statistics and back again for the
// results. The last UNROLL packs of each thread stay in registers, so a line that fits there is read once.
// Also declared in front: RANK (of the axes between lines), and NORMALISATION, one of the structs below.
#include "folds.cuh"
#include "lines.cuh"
#include "teams.cuh"

using C = Compute<T>;
using Held = Batch<C, UNROLL * LANES>;

struct Params {
    T* result;
    const T *x, *weight, *bias;  // the last two are null together
    f64 epsilon;
    Index lines, length, step[2];  // in the result and in x
    Index threads;
    Offsets<Index, RANK, 2> outer;
};

template <bool IS_LOG> struct Exponentials {
    // The sum of exp(x - largest).
    C largest = -infinity<C>(), sum = 0;

    INLINE void raise_largest(C other) {
        if (other > largest) sum *= exp(largest - other), largest = other;
    }

    INLINE void add(const Held& held) {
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

    INLINE void add(const Held& held) { moments = Spread<C>::join(moments, Spread<C>::gather(held, {})); }

    INLINE void share(const Team& team, const Params& p) {
        moments = team.join(moments, Moments{}, [](Moments a, Moments b) { return Spread<C>::join(a, b); });
        scale = 1 / sqrt(moments.spread / C(p.length) + C(p.epsilon));
    }

    INLINE C result(C x) const { return (x - moments.mean) * scale; }
};

extern "C" __global__ void __launch_bounds__(1024) normalise(const Params p) {
    Team team(p.threads);
    Index offset[2];
    p.outer.locate(team.number, offset);
    T* result = p.result + offset[0];
    Line line(result, team.number < p.lines ? p.length : 0);
    Index first = team.rank, stride = team.size * UNROLL;
    Elements elements[UNROLL];
    auto load = [&] {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) elements[u] = line.load(p.x + offset[1], p.step[1], first + u * team.size);
    };

    NORMALISATION statistics;
    for (;; first += stride) {
        load();
        Held held;
#pragma unroll
        for (int i = 0; i < UNROLL * LANES; i++) {
            held.x[i] = cast<C>(elements[i / LANES].at[i % LANES]);
            held.has[i] = line.has(first + i / LANES * team.size, i % LANES);
        }
        statistics.add(held);
        if (line.column(first + stride) >= line.length) break;
    }
    statistics.share(team, p);

    for (;; first -= stride, load()) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            Index pack = first + u * team.size;
            bool is_affine = is_same<NORMALISATION, Layer> && p.weight;
            Elements weight = {}, bias = {};
            if (is_affine) weight = line.load(p.weight, 1, pack), bias = line.load(p.bias, 1, pack);
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                C value = statistics.result(cast<C>(elements[u].at[lane]));
                elements[u].at[lane] = cast<T>(is_affine ? value * cast<C>(weight.at[lane]) + cast<C>(bias.at[lane]) : value);
            }
            line.store(result, p.step[0], pack, elements[u]);
        }
        if (first < stride) break;
    }
}
