// The gradient of a softmax, from its output. A team goes through its line for one sum and back again for the results,
// so a line that fits the registers is read once. Also declared in front: T, IS_LOG, LANES, UNROLL and MAX_THREADS.
#include "common/overlap.cuh"
#include "reduce/teams.cuh"

using C = Compute<T>;
using Elements = Pack<T, LANES>;

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1) reduce_softmax_gradient(const Params p) {
    await_earlier_work();
    Team team(p.threads);
    Index packs = team.number < p.lines ? p.length / LANES : 0, outer = team.number;
    Index position = p.plane.take_remainder(outer), origin = outer * p.length * p.plane.divisor + position;
    auto offset = [&](Index pack) { return origin + pack * LANES * p.plane.divisor; };

    Index first = team.rank, stride = team.size * UNROLL;
    Elements y[UNROLL], gradient[UNROLL];
    auto load = [&](bool with_output) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            Index pack = first + u * team.size;
            y[u] = gradient[u] = {};
            if (pack < packs) gradient[u] = *reinterpret_cast<const Elements*>(p.gradient + offset(pack));
            if (pack < packs && with_output) y[u] = *reinterpret_cast<const Elements*>(p.output + offset(pack));
        }
    };

    C sum = 0;
#pragma unroll 1
    for (;; first += stride) {
        bool is_last = first + stride >= packs;
        load(!IS_LOG || is_last);
        C batch = 0;
#pragma unroll
        for (int i = 0; i < UNROLL * LANES; i++) {
            batch += cast<C>(gradient[i / LANES].at[i % LANES]) * (IS_LOG ? 1 : cast<C>(y[i / LANES].at[i % LANES]));
        }
        sum += batch;
        if (is_last) break;
    }
    sum = team.join(sum, C(0), [](C a, C b) { return a + b; });

#pragma unroll 1
    for (;; first -= stride, load(true)) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (first + u * team.size >= packs) continue;
            Elements results;
#pragma unroll
            for (int i = 0; i < LANES; i++) {
                C output = cast<C>(y[u].at[i]), incoming = cast<C>(gradient[u].at[i]);
                results.at[i] = cast<T>(IS_LOG ? incoming - exp(output) * sum : output * (incoming - sum));
            }
            *reinterpret_cast<Elements*>(p.result + offset(first + u * team.size)) = results;
        }
        if (first < stride) break;
    }
}
