// Pointwise work where some inputs lie the other way round from the result. A block takes a tile and turns those
// inputs in shared memory, so that every access to device memory is coalesced.
// Also declared in front: THREADS, RANK (of the axes outside a tile), and TILE_WIDTH and TILE_HEIGHT, which are powers of two.
#include "pointwise/shared.cuh"

constexpr int PER_THREAD = TILE_WIDTH * TILE_HEIGHT / THREADS;

// A thread's i-th cell when cells are dealt out along a side of this length. Split so that `i` folds to constants.
template <int SIDE> INLINE Index along(int i) { return threadIdx.x % SIDE + i * THREADS % SIDE; }
template <int SIDE> INLINE Index beside(int i) { return threadIdx.x / SIDE + i * THREADS / SIDE; }

// The cell of an operand that is not stored is const.
template <bool STORED, class Cell, class T> INLINE void store_if(Cell& cell, T value) {
    if constexpr (STORED) cell = value;
}

extern "C" __global__ void __launch_bounds__(THREADS) pointwise_tiles(const Params p) {
    await_earlier_work();
    Index batch = blockIdx.x, origin[OPERANDS] = {};
    const Index left = p.tiles.across.take_remainder(batch) * TILE_WIDTH;
    const Index top = p.tiles.down.take_remainder(batch) * TILE_HEIGHT;
    const Index width = p.tiles.columns - left, height = p.tiles.rows - top;
#if RANK > 0
    p.outer.locate(batch, origin);
#endif

#define OFFSET(k, x, y) (x * p.tiles.column_step[k] + y * p.tiles.row_step[k])
#define X(k, T, LOADED, STORED, ACCESS)                                           \
    auto* const corner##k = p.operands.base##k + (origin[k] + OFFSET(k, left, top)); \
    __shared__ T turned##k[ACCESS == Transposed ? TILE_WIDTH : 1][ACCESS == Transposed ? TILE_HEIGHT + 1 : 1];
    EACH_OPERAND(X)
#undef X
#define CELL(k, x, y) corner##k[OFFSET(k, x, y)]

    Item item[PER_THREAD] = {};
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#define X(k, T, LOADED, STORED, ACCESS)                                                   \
    if (LOADED) {                                                                         \
        Index x = ACCESS == Transposed ? beside<TILE_HEIGHT>(i) : along<TILE_WIDTH>(i); \
        Index y = ACCESS == Transposed ? along<TILE_HEIGHT>(i) : beside<TILE_WIDTH>(i); \
        if (x < width && y < height) item[i].pack##k.at[0] = CELL(k, x, y);               \
    }
        EACH_OPERAND(X)
#undef X
    }
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#define X(k, T, LOADED, STORED, ACCESS) \
    if (ACCESS == Transposed) turned##k[beside<TILE_HEIGHT>(i)][along<TILE_HEIGHT>(i)] = item[i].pack##k.at[0];
        EACH_OPERAND(X)
#undef X
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
        const Index x = along<TILE_WIDTH>(i), y = beside<TILE_WIDTH>(i);
#define X(k, T, LOADED, STORED, ACCESS) \
    if (ACCESS == Transposed) item[i].pack##k.at[0] = turned##k[x][y];
        EACH_OPERAND(X)
#undef X
        run_program(p, item[i], [&](int) { return x < width && y < height; });
#define X(k, T, LOADED, STORED, ACCESS) \
    if (x < width && y < height) store_if<STORED>(CELL(k, x, y), item[i].pack##k.at[0]);
        EACH_OPERAND(X)
#undef X
    }
}
