// Few results from many products each: a block sums one. Warps take the kernel's rows, and lanes its columns.
#include "convolution/shared.cuh"

constexpr int WARPS = THREADS / WARP;

extern "C" __global__ void __launch_bounds__(THREADS) convolution_blocks(const Params p) {
    await_earlier_work();
    __shared__ Sum warp_sums[WARPS];
    Unit unit(p, blockIdx.x);
    Taps deep(p, 0, unit.z), down(p, 1, unit.y), across(p, 2, unit.x);
    Index depth = deep.end - deep.begin, height = down.end - down.begin;
    Sum total = {};
    for (Index row = threadIdx.x / WARP; row < p.channels * depth * height; row += WARPS) {
        Index channel = row / height / depth, kz = deep.begin + row / height % depth, ky = down.begin + row % height;
        Sum sum = {};
        for (Index kx = across.begin + threadIdx.x % WARP; kx < across.end; kx += WARP) {
            T input = p.input[unit.input_at(p, channel, kz, ky, kx)];
            sum = sum + Sum(input) * Sum(p.kernel[unit.weight_at(p, channel, kz, ky, kx)]);
        }
        total = total + sum;
    }
    for (int mask = WARP / 2; mask > 0; mask /= 2) total = total + shuffle_xor(total, mask);
    if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = total;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < WARPS; warp++) total = total + warp_sums[warp];
    *unit.result(p) = T(total);
}
