// Pointwise work where some inputs lie the other way round from the result. A block takes a tile and turns those
// inputs in shared memory, so that every access to device memory is coalesced.
// Also declared in front: RANK (of the axes outside a tile), TILE_WIDTH and TILE_HEIGHT, which are powers of two.
#include "pointwise/shared.cuh"

constexpr int PER_THREAD = TILE_WIDTH * TILE_HEIGHT / THREADS;

struct Params {
    char* base[OPERANDS];
    Index width, height;
    Index across[OPERANDS], down[OPERANDS];
    Divider<Index> tiles_across, tiles_down;
#if RANK > 0
    Offsets<Index, RANK, OPERANDS> batches;
#endif
    SCALAR_FIELDS
};

// A thread's i-th cell when cells are dealt out along a side of this length. Split so that `i` folds to constants.
template <int SIDE> INLINE Index along(int i) { return threadIdx.x % SIDE + i * THREADS % SIDE; }
template <int SIDE> INLINE Index beside(int i) { return threadIdx.x / SIDE + i * THREADS / SIDE; }

extern "C" __global__ void __launch_bounds__(THREADS) pointwise_tiles(const Params p) {
    await_earlier_work();
    Index batch = blockIdx.x, origin[OPERANDS] = {};
    const Index left = p.tiles_across.take_remainder(batch) * TILE_WIDTH;
    const Index top = p.tiles_down.take_remainder(batch) * TILE_HEIGHT;
    const Index width = p.width - left, height = p.height - top;
#if RANK > 0
    p.batches.locate(batch, origin);
#endif

#define X(k, T, LOADED, STORED, ACCESS)                                                          \
    T* const corner##k = (T*)p.base[k] + (origin[k] + left * p.across[k] + top * p.down[k]); \
    __shared__ T turned##k[ACCESS == TRANSPOSED ? TILE_WIDTH : 1][ACCESS == TRANSPOSED ? TILE_HEIGHT + 1 : 1];
    EACH_OPERAND(X)
#undef X
#define CELL(k, x, y) corner##k[x * p.across[k] + y * p.down[k]]

    Item item[PER_THREAD] = {};
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#define X(k, T, LOADED, STORED, ACCESS)                                                   \
    if (LOADED) {                                                                         \
        Index x = ACCESS == TRANSPOSED ? beside<TILE_HEIGHT>(i) : along<TILE_WIDTH>(i); \
        Index y = ACCESS == TRANSPOSED ? along<TILE_HEIGHT>(i) : beside<TILE_WIDTH>(i); \
        if (x < width && y < height) item[i].pack##k.at[0] = CELL(k, x, y);               \
    }
        EACH_OPERAND(X)
#undef X
    }
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
#define X(k, T, LOADED, STORED, ACCESS) \
    if (ACCESS == TRANSPOSED) turned##k[beside<TILE_HEIGHT>(i)][along<TILE_HEIGHT>(i)] = item[i].pack##k.at[0];
        EACH_OPERAND(X)
#undef X
    }
    __syncthreads();

#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) {
        const Index x = along<TILE_WIDTH>(i), y = beside<TILE_WIDTH>(i);
#define X(k, T, LOADED, STORED, ACCESS) \
    if (ACCESS == TRANSPOSED) item[i].pack##k.at[0] = turned##k[x][y];
        EACH_OPERAND(X)
#undef X
        run_program(p, item[i]);
#define X(k, T, LOADED, STORED, ACCESS) \
    if (STORED && x < width && y < height) CELL(k, x, y) = item[i].pack##k.at[0];
        EACH_OPERAND(X)
#undef X
    }
}
