// The filter's gradient, where each plane of the response comes from one of the image. A block takes a part of a
// plane's positions, with a sum for each tap, and the last of its blocks joins theirs in a fixed order.
// Declared in front: T, THREADS, and the kernel's sizes DEPTH, HEIGHT and WIDTH.
#include "common/overlap.cuh"
#include "reduce/teams.cuh"

using C = Compute<T>;
constexpr int TAPS = DEPTH * HEIGHT * WIDTH;

extern "C" __global__ void __launch_bounds__(THREADS) convolution_depthwise(const Params p) {
    await_earlier_work();
    Index plane = blockIdx.x;
    const Index part = p.parts.take_remainder(plane), parts = p.parts.divisor;
    const Index positions = p.sizes[0].divisor * p.sizes[1].divisor * p.sizes[2].divisor;
    const Index source = p.per_source.quotient(plane), volume = p.axes[0].size * p.axes[1].size * p.axes[2].size;

    C sums[TAPS] = {};
    for (Index number = part * THREADS + threadIdx.x; number < p.count; number += parts * THREADS) {
        Index sample = number, corner[3];
#pragma unroll
        for (int d = 2; d >= 0; d--) corner[d] = p.sizes[d].take_remainder(sample) * p.axes[d].stride - p.axes[d].padding;
        const C gradient = cast<C>(p.response[(sample * (p.planes - 1) + plane) * positions + number]);
        const T* image = p.image + (sample * p.sources + source) * volume;
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const int steps[3] = {tap / WIDTH / HEIGHT, tap / WIDTH % HEIGHT, tap % WIDTH};
            Index at = 0;
            bool is_inside = true;
#pragma unroll
            for (int d = 0; d < 3; d++) {
                // In the padding before the image, this wraps round to a large number.
                const Index place = corner[d] + steps[d] * p.axes[d].dilation;
                at = at * p.axes[d].size + place, is_inside &= place < p.axes[d].size;
            }
            sums[tap] += gradient * (is_inside ? cast<C>(image[at]) : C(0));
        }
    }

    const Team team(THREADS);
    C* partials = reinterpret_cast<C*>(p.partials) + plane * parts * TAPS;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
        const C sum = team.join(sums[tap], C(0), [](C a, C b) { return a + b; });
        if (team.rank == 0) partials[part * TAPS + tap] = sum;
    }
    __syncthreads();
    if ((parts > 1 && !is_last_part(p.counters + plane, parts)) || team.rank >= TAPS) return;
    C total = 0;
    for (Index other = 0; other < parts; other++) total += partials[other * TAPS + team.rank];
    p.result[plane * TAPS + team.rank] = cast<T>(total);
}
