// One stable counting pass over a block's tile of entries. Each warp holds a stretch of the tile in registers, as
// `rows` rows of one entry per lane. Also declared in front: DIGIT_BITS, TILE_BYTES.
#pragma once
#include "sort/shared.cuh"

constexpr int DIGITS = 1 << DIGIT_BITS;
constexpr int TILE = THREADS * ITEMS;
constexpr int RESIDENT = 1024 / THREADS;  // blocks on a multiprocessor, which leaves 64 registers a thread
constexpr int DIGITS_PER_THREAD = THREADS < DIGITS ? DIGITS / THREADS : 1;

INLINE u32 digit_of(Key key, int shift) { return u32(key >> shift) % DIGITS; }

// Where in the tile a thread's entry lies.
INLINE u32 tile_slot(int row, int rows) { return (threadIdx.x / WARP * rows + row) * WARP + threadIdx.x % WARP; }

// The lanes that have the same digit. `__match_any_sync` takes longer, the more digits differ.
INLINE u32 lanes_with(u32 digit) {
    u32 lanes = ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
#ifdef __CUDA_ARCH__
        // From C, the compiler tests each bit twice.
        u32 alike;
        asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1;"
                     "@!p not.b32 %0, %0; }" : "=r"(alike) : "r"(digit), "r"(1 << bit));
        lanes &= alike;
#else
        u32 is_set = digit >> bit & 1;
        lanes &= __ballot_sync(ALL_LANES, is_set) ^ (is_set - 1);
#endif
    }
    return lanes;
}

// Where the entries with one digit lie in the sorted tile.
struct Stretch { u32 start, count; };

// Lives in dynamic shared memory.
struct Tile {
    EntryArray<TILE> sorted;
    u32 next[WARPS][DIGITS];  // the slot for each warp's next entry with each digit
    u32 warp_sums[8];

    // Sets `next`. With at least DIGITS threads, each of the first gets the stretch of the digit of its number.
    INLINE Stretch count(const Entry (&own)[ITEMS], int rows, int shift) {
        u32* counts = next[threadIdx.x / WARP];
#pragma unroll
        for (int digit = 0; digit < DIGITS; digit += WARP) counts[digit + threadIdx.x % WARP] = 0;
        __syncwarp();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (i < rows) atomicAdd(&counts[digit_of(own[i].key, shift)], 1);
        }
        __syncthreads();

        u32 first = threadIdx.x * DIGITS_PER_THREAD, total = 0;
        if (first < DIGITS) {
#pragma unroll
            for (int i = 0; i < DIGITS_PER_THREAD * WARPS; i++) total += next[i % WARPS][first + i / WARPS];
        }
        u32 start = sum_before(total, warp_sums), slot = start;
        if (first < DIGITS) {
#pragma unroll
            for (int i = 0; i < DIGITS_PER_THREAD * WARPS; i++) {
                u32& cell = next[i % WARPS][first + i / WARPS];
                u32 entries = cell;
                cell = slot;
                slot += entries;
            }
        }
        return {start, total};
    }

    // Fills `sorted`, after `count`. It may be read after a barrier.
    INLINE void scatter(const Entry (&own)[ITEMS], int rows, int shift) {
        __syncthreads();
        // Otherwise the compiler keeps every digit from `count`, and runs out of registers.
        shift = __shfl_sync(ALL_LANES, shift, 0);
        u32* slots = next[threadIdx.x / WARP];
        u32 earlier_lanes = (1u << threadIdx.x % WARP) - 1;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (i >= rows) break;
            u32 digit = digit_of(own[i].key, shift), peers = lanes_with(digit);
            u32 slot = slots[digit] + __popc(peers & earlier_lanes);
            __syncwarp();
            if (peers >> threadIdx.x % WARP == 1) slots[digit] = slot + 1;
            __syncwarp();
            sorted.set(slot, own[i]);
        }
    }
};
static_assert(sizeof(Tile) == TILE_BYTES);

INLINE Tile& shared_tile() {
    extern __shared__ u64 dynamic_shared[];
    return *reinterpret_cast<Tile*>(dynamic_shared);
}

// Adds the bits that any lane has to `all`.
INLINE void gather_bits(Key own, u64* all) {
#pragma unroll
    for (int mask = WARP / 2; mask > 0; mask /= 2) own |= shuffle_xor(own, mask);
    if (threadIdx.x % WARP == 0) atomicOr(all, u64(own));
}
