// Adds up the weighted losses and the weights, in a fixed order. The last block to finish joins the blocks' sums.
#include "likelihood/shared.cuh"
#include "reduce/teams.cuh"

INLINE Tally join(Tally a, Tally b) {
    return a.is_bad() ? a : b.is_bad() ? b : Tally{a.loss + b.loss, a.weight + b.weight};
}

extern "C" __global__ void __launch_bounds__(THREADS) likelihood_tally(const Params p) {
    await_earlier_work();
    const Samples& samples = p.samples;
    Tally tally = {};
    for (Index number = Index(blockIdx.x) * THREADS + threadIdx.x; number < p.count; number += gridDim.x * THREADS) {
        i64 target = cast<i64>(samples.targets[number]);
        if (target == samples.ignored) continue;
        if (target < 1 || target > i64(samples.classes.divisor)) {
            tally = {f64(target), -infinity<f64>()};
            break;
        }
        Index outer = number, position = samples.plane.take_remainder(outer);
        Index at = (outer * samples.classes.divisor + Index(target - 1)) * samples.plane.divisor + position;
        f64 weight = weight_of(samples, target);
        tally.loss -= weight * cast<f64>(samples.x[at]), tally.weight += weight;
    }

    Team team(THREADS);
    auto join_in_block = [&] { tally = team.join(tally, Tally{}, [](Tally a, Tally b) { return join(a, b); }); };
    join_in_block();
    if (gridDim.x > 1) {
        if (threadIdx.x == 0) p.partials[blockIdx.x] = tally;
        if (!is_last_part(p.counter, gridDim.x)) return;
        tally = threadIdx.x < gridDim.x ? p.partials[threadIdx.x] : Tally{};
        join_in_block();
    }
    if (threadIdx.x == 0) *p.total = tally;
}
