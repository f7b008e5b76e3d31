// Large products that cuBLAS has no routine for: a block makes a square tile of the result through shared memory.
// Expects: TILE, its side, and THREADS.
#include "blas/shared.cuh"

constexpr int SIDE = 16;             // a block is SIDE x SIDE threads,
constexpr int CELLS = TILE / SIDE;   // each with CELLS x CELLS sums,
constexpr int SLAB = 16;             // to which it adds SLAB terms at a time
static_assert(SIDE * SIDE == THREADS, "one thread per position");

using Slab = Sum[SLAB][TILE + 1];

// Loads `steps` terms of each of `lines` rows or columns, and zeros beyond them, in the order of memory.
INLINE void load(Slab& slab, const T* corner, Index line_stride, Index step_stride, Index lines, Index steps) {
#pragma unroll
    for (u32 i = threadIdx.x; i < SLAB * TILE; i += THREADS) {
        const bool along_steps = step_stride < line_stride;
        const u32 line = along_steps ? i / SLAB : i % TILE, step = along_steps ? i % SLAB : i / TILE;
        const bool exists = line < lines && step < steps;
        slab[step][line] = exists ? cast<Sum>(corner[line * line_stride + step * step_stride]) : Sum{};
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) blas_tiles(const Params p) {
    await_earlier_work();
    __shared__ Slab left, right;
    Index batch = blockIdx.x;
    const Index first_column = p.across.take_remainder(batch) * TILE;
    const Index first_row = p.down.take_remainder(batch) * TILE;
    const u32 x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

    Sum sums[CELLS][CELLS] = {};
    for (Index first = 0; first < p.depth; first += SLAB) {
        load(left, at(p.left, batch, first_row, first), p.left.stride[ROW], p.left.stride[COLUMN],
             p.rows - first_row, p.depth - first);
        load(right, at(p.right, batch, first, first_column), p.right.stride[COLUMN], p.right.stride[ROW],
             p.columns - first_column, p.depth - first);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < SLAB; step++) {
#pragma unroll
            for (int cell = 0; cell < CELLS * CELLS; cell++) {
                const int i = cell / CELLS, j = cell % CELLS;
                sums[i][j] = sums[i][j] + left[step][y + i * SIDE] * right[step][x + j * SIDE];
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int cell = 0; cell < CELLS * CELLS; cell++) {
        const int i = cell / CELLS, j = cell % CELLS;
        const Index row = first_row + y + i * SIDE, column = first_column + x + j * SIDE;
        if (row >= p.rows || column >= p.columns) continue;
        const Sum sum = sums[i][j];
        *at(p.result, batch, row, column) =
            has_addend(p) ? finish(p, sum, *at(p.addend, batch, row, column)) : finish(p, sum);
    }
}
