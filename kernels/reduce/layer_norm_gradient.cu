// The gradient of layer normalisation. A team goes through its row for the mean, for three more sums, and for the
// results, and finds it in the cache after the first time. Also declared in front: T, LANES and MAX_THREADS.
#include "common/overlap.cuh"
#include "reduce/teams.cuh"

using C = Compute<T>;
using Elements = Pack<T, LANES>;

// Over a row: the squared gaps from the mean, the weighted gradient, and that times the gap.
struct Sums {
    C spread, gradient, along;
};

// Shows `visit` each lane's gap from the mean, its gradient, and that times the weight.
template <class Visit>
INLINE void each_lane(const Elements* x, const Elements* gradient, const Elements* weight, Index pack, C mean, Visit visit) {
    const Elements elements = x[pack], incoming = gradient[pack], weights = weight ? weight[pack] : Elements{};
#pragma unroll
    for (int i = 0; i < LANES; i++) {
        const C g = cast<C>(incoming.at[i]);
        visit(i, cast<C>(elements.at[i]) - mean, g, weight ? g * cast<C>(weights.at[i]) : g);
    }
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) reduce_layer_norm_gradient(const Params p) {
    await_earlier_work();
    const Team team(p.threads);
    const Index packs = team.number < p.rows ? p.length / LANES : 0, start = packs > 0 ? Index(team.number) * packs : 0;
    const Elements* __restrict__ x = reinterpret_cast<const Elements*>(p.x) + start;
    const Elements* __restrict__ gradient = reinterpret_cast<const Elements*>(p.gradient) + start;
    const Elements* __restrict__ weight = reinterpret_cast<const Elements*>(p.weight);

    // Measuring from an element keeps the mean of equal ones exact.
    const C origin = cast<C>(x[0].at[0]), count = C(p.length);
    C sum = 0;
#pragma unroll 4
    for (Index pack = team.rank; pack < packs; pack += team.size) {
        const Elements elements = x[pack];
#pragma unroll
        for (int i = 0; i < LANES; i++) sum += cast<C>(elements.at[i]) - origin;
    }
    const C mean = origin + team.join(sum, C(0), [](C a, C b) { return a + b; }) / count;

    Sums sums = {};
#pragma unroll 2
    for (Index pack = team.rank; pack < packs; pack += team.size) {
        each_lane(x, gradient, weight, pack, mean, [&](int, C gap, C, C weighted) {
            sums.spread += gap * gap, sums.gradient += weighted, sums.along += weighted * gap;
        });
    }
    sums = team.join(sums, Sums{}, [](Sums a, Sums b) {
        return Sums{a.spread + b.spread, a.gradient + b.gradient, a.along + b.along};
    });
    const C scale = 1 / sqrt(sums.spread / count + C(p.epsilon));
    const C shift = sums.gradient / count, along = sums.along / count * scale;

#pragma unroll 2
    for (Index pack = team.rank; pack < packs; pack += team.size) {
        Elements slopes, terms;
        each_lane(x, gradient, weight, pack, mean, [&](int i, C gap, C g, C weighted) {
            slopes.at[i] = cast<T>((weighted - shift - gap * scale * along) * scale);
            terms.at[i] = cast<T>(g * (gap * scale));
        });
        if (p.of_input) reinterpret_cast<Elements*>(p.of_input)[start + pack] = slopes;
        if (p.terms) reinterpret_cast<Elements*>(p.terms)[start + pack] = terms;
    }
}
