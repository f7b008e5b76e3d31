// The first longest run of equal keys in each sorted slice. A team of lanes takes a part of a slice; when there are
// several parts, a second launch chooses among their runs.
#include "sort/shared.cuh"

struct Run { u64 length, end; };
static_assert(sizeof(Run) == RUN_BYTES);

INLINE Run better(Run a, Run b) { return a.length > b.length || (a.length == b.length && a.end < b.end) ? a : b; }

// The run that ends here, or none. Its start is found by doubling steps and then halving them.
INLINE Run run_ending_at(const T* x, Index end, Index length) {
    Key key = key_of(x[end]);
    if (end + 1 < length && key_of(x[end + 1]) == key) return {0, 0};
    Index start = end, step = 1;
    auto reaches = [&] { return step <= start && key_of(x[start - step]) == key; };
    for (; reaches(); step *= 2) start -= step;
    for (step /= 2; step > 0; step /= 2) start -= reaches() ? step : 0;
    return {end - start + 1, end};
}

extern "C" __global__ void __launch_bounds__(THREADS) sort_runs(const Params p) {
    await_earlier_work();
    u32 team = 1 << p.team_bits, member = threadIdx.x & (team - 1);
    u64 unit = (u64(blockIdx.x) * THREADS + threadIdx.x) >> p.team_bits;
    u64 number = unit, part = p.parts.take_remainder(number);
    bool exists = number < p.job.slices.divisor;
    Slice slice = slice_of(p.job, exists ? number : 0);

    Run best = {0, 0};
    u64 end = exists ? min(u64(p.job.length), (part + 1) * p.span) : 0;
    for (u64 i = part * p.span + member; i < end; i += team) {
        best = better(best, p.reads_runs ? p.runs[number * p.span + i] : run_ending_at(slice.x, i, p.job.length));
    }
    for (u32 mask = 1; mask < team; mask *= 2) best = better(best, shuffle_xor(best, mask));
    if (!exists || member != 0) return;
    if (p.parts.divisor > 1) {
        p.runs[unit] = best;
    } else {
        *slice.values = slice.x[best.end];
        *slice.indices = p.origins[slice.x - p.job.origin.x + best.end];
    }
}
