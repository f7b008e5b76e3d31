// Many results: a thread sums ROWS of them, one above another. It slides down each column of the kernel with a window
// of the input in registers, so two loads serve ROWS products.
#include "convolution/shared.cuh"

// Unless INSIDE, rows of the window may lie above or below the input, and take no part.
template <bool INSIDE>
INLINE void add_column(const Params& p, const Unit& unit, Index input, Index weight, Sum (&sums)[ROWS]) {
    Index pitch = p.input_size[2], weight_step = p.flipped ? 0 - p.kernel_size[2] : p.kernel_size[2];
    auto exists = [&](Index row) { return INSIDE || unit.y + row - p.overhang[1] < p.input_size[1]; };
    auto load = [&](Index row) { return exists(row) ? Sum(p.input[input + row * pitch]) : Sum{}; };
    Sum window[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS - 1; r++) window[r] = load(r);
    for (Index top = 0; top < p.kernel_size[1]; top += ROWS) {
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            Index ky = top + i;
            if (ky >= p.kernel_size[1]) break;
            window[(i + ROWS - 1) % ROWS] = load(ky + ROWS - 1);
            Sum factor = Sum(p.kernel[weight + ky * weight_step]);
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                if (exists(ky + r)) sums[r] = sums[r] + window[(i + r) % ROWS] * factor;
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) convolution_columns(const Params p) {
    await_earlier_work();
    Index number = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (number >= p.units) return;
    Unit unit(p, number);
    Taps deep(p, 0, unit.z), across(p, 2, unit.x);
    bool is_inside = unit.y >= p.overhang[1] && unit.y + ROWS + p.overhang[1] <= p.result_height;
    Sum totals[ROWS] = {};
    for (Index channel = 0; channel < p.channels; channel++) {
        for (Index kz = deep.begin; kz < deep.end; kz++) {
            for (Index kx = across.begin; kx < across.end; kx++) {
                Index input = unit.input_at(p, channel, kz, 0, kx), weight = unit.weight_at(p, channel, kz, 0, kx);
                if (is_inside) add_column<true>(p, unit, input, weight, totals);
                else add_column<false>(p, unit, input, weight, totals);
            }
        }
    }
    T* result = unit.result(p);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (unit.y + r < p.result_height) result[r * p.width.divisor] = T(totals[r]);
    }
}
