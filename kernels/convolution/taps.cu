// Each thread adds up one position of a thin result, from what every position of the other array gives through every
// tap. Those products lie in a row for each tap and plane, so neighbouring threads read neighbours.
// Declared in front: Index, Params, Axis, THREADS, PLANES, and IS_RESPONSE: which of the two arrays is the result.
#include "common/overlap.cuh"

// Where a tap of a position of the result lies in the other array. It is `axis.size` or more if nowhere.
INLINE Index source(const Axis& axis, Index position, Index tap) {
    if (IS_RESPONSE) return position * axis.stride.divisor + tap * axis.dilation - axis.padding;
    if (position + axis.padding < tap * axis.dilation) return axis.size;
    Index steps = position + axis.padding - tap * axis.dilation;
    return axis.stride.take_remainder(steps) == 0 ? steps : axis.size;
}

extern "C" __global__ void __launch_bounds__(THREADS) convolution_taps(const Params p) {
    await_earlier_work();
    const Index number = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (number >= p.count) return;
    Index sample = number, at[3];
#pragma unroll
    for (int d = 2; d >= 0; d--) at[d] = p.sizes[d].take_remainder(sample);

    const Axis &deep = p.axes[0], &down = p.axes[1], &across = p.axes[2];
    f32 total[PLANES] = {};
    for (Index i = 0; i < deep.taps; i++) {
        const Index z = source(deep, at[0], i);
        if (z >= deep.size) continue;
        for (Index j = 0; j < down.taps; j++) {
            const Index y = source(down, at[1], j);
            if (y >= down.size) continue;
            const Index line = ((sample * deep.size + z) * down.size + y) * across.size;
            const f32* row = p.products + (line + (i * down.taps + j) * across.taps * p.tap_step);
#pragma unroll 4
            for (Index k = 0; k < across.taps; k++) {
                const Index x = source(across, at[2], k);
#pragma unroll
                for (int plane = 0; plane < PLANES; plane++) {
                    total[plane] += x < across.size ? row[k * p.tap_step + plane * p.plane_step + x] : 0.0f;
                }
            }
        }
    }
#pragma unroll
    for (int plane = 0; plane < PLANES; plane++) p.result[number * PLANES + plane] = total[plane];
}
