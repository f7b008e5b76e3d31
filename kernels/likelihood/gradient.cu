// Writes the whole gradient, zeros too. Also declared in front: UNROLL, and LANES classes of one sample to a pack.
#include "likelihood/shared.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) likelihood_gradient(const Params p) {
    await_earlier_work();
    using Elements = Pack<T, LANES>;
    const Samples& samples = p.samples;
    Tally total = p.total ? *p.total : tally_part(samples, p.targets, 0, 1);
    total.report_if_bad(p.fault, samples);
    C scale = !p.is_averaged ? 1 : total.weight == 0 ? 0 : 1 / C(total.weight);

    auto start = [](int u) { return ((Index(blockIdx.x) * UNROLL + u) * THREADS + threadIdx.x) * LANES; };
    Elements x[UNROLL] = {};
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (p.through_softmax && start(u) < p.count) x[u] = *reinterpret_cast<const Elements*>(samples.x + start(u));
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (start(u) >= p.count) return;
        Index outer = start(u), position = samples.plane.take_remainder(outer);
        Index first_class = samples.classes.take_remainder(outer) + 1;
        i64 target = cast<i64>(samples.targets[outer * samples.plane.divisor + position]);
        Elements results = {};
        if (!total.is_bad() && target != samples.ignored) {
            C weight = scale * weight_of(samples, target);
#pragma unroll
            for (int i = 0; i < LANES; i++) {
                C chance = p.through_softmax ? exp(cast<C>(x[u].at[i])) : 0;
                results.at[i] = cast<T>(weight * (chance - C(first_class + i == Index(target))));
            }
        }
        *reinterpret_cast<Elements*>(p.result + start(u)) = results;
    }
}
