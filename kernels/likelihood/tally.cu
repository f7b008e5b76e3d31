// Adds up the weighted losses and the weights, in a fixed order. The last block to finish joins the blocks' sums.
#include "likelihood/shared.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) likelihood_tally(const Params p) {
    await_earlier_work();
    Tally tally = tally_part(p.samples, p.count, blockIdx.x, gridDim.x);
    if (gridDim.x > 1) {
        if (threadIdx.x == 0) p.partials[blockIdx.x] = tally;
        if (!is_last_part(p.counter, gridDim.x)) return;
        tally = join_in_block(threadIdx.x < gridDim.x ? p.partials[threadIdx.x] : Tally{});
    }
    if (threadIdx.x == 0) *p.total = tally;
}
