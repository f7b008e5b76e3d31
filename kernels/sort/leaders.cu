// The leader of each group of 2^group_bits neighbours in a slice: the value, or modulus, that sorts first.
// A group is RUN elements from each of up to 32 lanes.
#include "sort/shared.cuh"

constexpr int RUN = 4;

extern "C" __global__ void __launch_bounds__(THREADS) sort_leaders(const Params p) {
    await_earlier_work();
    u64 number = u64(blockIdx.x) * WARPS + threadIdx.x / WARP, part = p.warps_per_slice.take_remainder(number);
    if (number >= p.job.slices.divisor) return;
    Slice slice = slice_of(p.job, number);
    u32 lane = threadIdx.x % WARP, team = (1 << p.job.group_bits) / RUN;
    Index start = part * WARP * ITEMS + lane * RUN;

    Key best[ITEMS / RUN];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        Key key = load(p.job, slice, start + i / RUN * WARP * RUN + i % RUN).key;
        best[i / RUN] = i % RUN == 0 ? key : min(key, best[i / RUN]);
    }
    for (u32 mask = 1; mask < team; mask *= 2) {
#pragma unroll
        for (int i = 0; i < ITEMS / RUN; i++) best[i] = min(best[i], shuffle_xor(best[i], mask));
    }
    if (lane & (team - 1)) return;
#pragma unroll
    for (int i = 0; i < ITEMS / RUN; i++) {
        Index group = (start + i * WARP * RUN) >> p.job.group_bits;
        if (group < p.groups) p.leaders[number * p.groups + group] = value_of(best[i] ^ flip(p.job));
    }
}
