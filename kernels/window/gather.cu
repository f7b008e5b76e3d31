// Each thread combines the window of one position of the output, in several planes or features.
#include "window/shared.cuh"

struct Sources : Span {
    Index step;

    INLINE Sources(const Params& p, const Place& place, int d)
        : Span(p.axes[d], place.at[d], sample(p, place, d)), step(DILATED ? p.axes[d].dilation.divisor : 1) {}

    static INLINE A sample(const Params& p, const Place& place, int d) {
        return RULE == Fractional && d >= 3 - RANK ? cast<A>(p.samples[u64(place.plane[0]) * RANK + 2 - d]) : A(0);
    }

    INLINE Tap at(Index k) const {
        return {first + k * step, skipped + k, true, RULE != Linear ? A(1) : k == 0 ? 1 - fraction : fraction};
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) window_gather(const Params p) {
    await_earlier_work();
    Index number = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (number >= p.units) return;
    const Place place(p, number);
    const Sources sources[3] = {{p, place, 0}, {p, place, 1}, {p, place, 2}};

    constexpr int RESULTS = PLANES * LANES;
    A result[RESULTS];
    Index index[RESULTS] = {};
#pragma unroll
    for (int k = 0; k < RESULTS; k++) result[k] = COMBINE == Max ? -infinity<A>() : A(0);
    const Values* source = reinterpret_cast<const Values*>(p.source);
    bool is_first = true;
    each_tap(sources, p.axes[1].input, p.axes[2].input, [&](Tap tap) {
        const Values* from = source + (tap.position * p.features.divisor + place.feature);
#pragma unroll
        for (int u = 0; u < PLANES; u++) {
            const Values values = from[place.plane[u] * p.source_plane];
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                const int k = u * LANES + lane;
                A value = cast<A>(values.at[lane]);
                if constexpr (COMBINE == Max) {
                    bool wins = tap.is_real & (is_first | (!(value <= result[k]) & !is_nan(result[k])));
                    result[k] = wins ? value : result[k];
                    index[k] = !wins ? index[k] : NUMBERS_TAPS ? tap.number : tap.position + 1;
                } else {
                    result[k] += tap.is_real ? tap.weight * value : A(0);
                }
            }
        }
        is_first &= !tap.is_real;
    });

    A divisor = 1;
#pragma unroll
    for (int d = 3 - RANK; d < 3; d++) divisor *= A(sources[d].divisor);
#pragma unroll
    for (int u = 0; u < PLANES; u++) {
        if (!place.exists[u]) break;
        Values values;
        Indices found;
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            const int k = u * LANES + lane;
            values.at[lane] = cast<T>(COMBINE == Mean || COMBINE == PaddedMean ? result[k] / divisor : result[k]);
            found.at[lane] = index[k];
        }
        reinterpret_cast<Values*>(p.target)[number + u * p.units] = values;
        if (COMBINE == Max && p.found) reinterpret_cast<Indices*>(p.found)[number + u * p.units] = found;
    }
}
