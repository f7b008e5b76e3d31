// A team takes a sample, and gives its margin loss or, if it IS_GRADIENT, its slopes. Also declared: Result and UNROLL.
#include "common/math.cuh"
#include "likelihood/shared.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) likelihood_margins(const Params p) {
    await_earlier_work();
    const Team team(p.threads);
    const Tally total = *p.total;
    total.report_if_bad(p.fault, p.samples);
    const bool exists = team.number < p.targets;
    const i64 given = exists ? cast<i64>(p.samples.targets[team.number]) : 0;
    const bool is_good = exists && !total.is_bad() && given != p.samples.ignored;
    const Index classes = exists ? p.samples.classes.divisor : 0, start = Index(team.number) * classes;
    const Index target = is_good ? Index(given) - 1 : 0;
    const T* x = p.samples.x + start;
    const C own = is_good ? cast<C>(x[target]) : 0, scale = is_good ? C(p.scale) * weight_of(p.samples, given) : 0;

    C sum = 0;
    for (Index first = team.rank; first < classes; first += UNROLL * team.size) {
        T scores[UNROLL] = {};
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (first + u * team.size < classes) scores[u] = x[first + u * team.size];
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            const Index at = first + u * team.size;
            if (at >= classes || at == target) continue;
            const C gap = is_good ? larger(cast<C>(scores[u]) - own + C(p.width), C(0)) : 0;
            const C term = scale * (!IS_GRADIENT ? (p.is_squared ? gap * gap : gap) : p.is_squared ? 2 * gap : sign(gap));
            if (IS_GRADIENT) p.result[start + at] = cast<Result>(term);
            sum += term;
        }
    }
    sum = team.join(sum, C(0), [](C a, C b) { return a + b; });
    if (!exists || team.rank != 0) return;
    p.result[IS_GRADIENT ? start + target : team.number] = cast<Result>(IS_GRADIENT ? -sum : sum);
}
