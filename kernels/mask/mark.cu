// Turns a mask's bytes into bits and counts them by tile. The block that finishes last turns the counts into starts.
// Also declared in front: TILE.
#include "mask/shared.cuh"

// Each byte's top bit comes to say whether it is set, and a product gathers those four bits.
INLINE u32 bits_of(u32 flags) {
    return ((((flags & 0x7f7f7f7fu) + 0x7f7f7f7fu) | flags) & 0x80808080u) * 0x00204081u >> 28;
}

INLINE u32 word_of(const u8* flags, u64 left) {
    u32 word = 0;
    if (left >= 32 && is_aligned<Pack<u32, 8>>(flags)) {
        Pack<u32, 8> pack = *reinterpret_cast<const Pack<u32, 8>*>(flags);
#pragma unroll
        for (int i = 0; i < 8; i++) word |= bits_of(pack.at[i]) << 4 * i;
    } else {
#pragma unroll
        for (int i = 0; i < 32; i++) word |= u32(i < left && flags[i] != 0) << i;
    }
    return word;
}

INLINE void add_up_counts(const Params& p, u64 tiles) {
    constexpr int EACH = 16;
    volatile u64* starts = p.starts;
    u64 chosen = 0;
    for (u64 batch = 0; batch < tiles; batch += EACH * THREADS) {
        u64 first = batch + threadIdx.x * EACH;
        u32 counts[EACH], own = 0, total;
#pragma unroll
        for (int i = 0; i < EACH; i++) counts[i] = first + i < tiles ? starts[first + i] : 0;
#pragma unroll
        for (int i = 0; i < EACH; i++) own += counts[i];
        u64 start = chosen + sum_before(own, total);
#pragma unroll
        for (int i = 0; i < EACH; start += counts[i++]) {
            if (first + i < tiles) p.starts[first + i] = start;
        }
        chosen += total;
    }
    if (threadIdx.x == 0) *p.chosen = chosen, *p.finished = 0;
}

extern "C" __global__ void __launch_bounds__(THREADS) mask_mark(const Params p) {
    __shared__ bool is_last;
    u64 positions = p.positions, tiles = (positions + TILE - 1) / TILE;
    for (u64 tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        u64 first = tile * TILE + threadIdx.x * 32;
        u32 word = 0, total;
        if (first < positions) p.bits[first / 32] = word = word_of(p.flags + first, positions - first);
        sum_before(__popc(word), total);
        if (threadIdx.x == 0) p.starts[tile] = total;
    }
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicAdd(p.finished, 1u) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (is_last) add_up_counts(p, tiles);
}
