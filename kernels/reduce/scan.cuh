// What the scan kernels share. The header in front declares:
//   T, Index, IS_PRODUCT
//   THREADS             the most in a block
//   TICKET_BYTES        the room for the counter that starts the chain
//   LANES, UNROLL       a thread holds UNROLL packs of LANES elements
//   CHAINED             whether a line is cut into tiles, each for one block
//
// Tiles form a tree with `radix` children per node. A tile publishes the total of the largest subtree that ends with
// it, and finds its start from the subtrees before it, at most radix - 1 per level. So one pass is enough, no tile
// waits for a chain of others, and the order of joining never depends on timing.
#pragma once
#include "common/math.cuh"
#include "common/overlap.cuh"

// Integers are unsigned, so that they wrap.
using Value = Conditional<is_integer<T>, Conditional<sizeof(T) == 8, u64, u32>, Compute<T>>;
template <int N> using Values = Pack<Value, N>;

INLINE Value identity() { return cast<Value>(IS_PRODUCT ? 1 : 0); }
INLINE Value join(Value a, Value b) { return IS_PRODUCT ? a * b : a + b; }

template <int N> INLINE Values<N> identities() {
    Values<N> values;
#pragma unroll
    for (int i = 0; i < N; i++) values.at[i] = identity();
    return values;
}

template <int N> INLINE Values<N> join(Values<N> a, Values<N> b) {
#pragma unroll
    for (int i = 0; i < N; i++) a.at[i] = join(a.at[i], b.at[i]);
    return a;
}

// Scans within each `width` lanes of a warp. Returns what comes before this lane, and leaves the total in `values`.
template <int N> INLINE Values<N> scan_lanes(Values<N>& values, u32 width) {
    u32 lane = threadIdx.x & (width - 1);
    for (u32 gap = 1; gap < width; gap *= 2) {
        Values<N> earlier = shuffle_up(values, gap, width);
        if (lane >= gap) values = join(earlier, values);
    }
    Values<N> before = shuffle_up(values, 1, width);
    values = shuffle_from(values, width - 1, width);
    return lane == 0 ? identities<N>() : before;
}

// Numbers the blocks in the order in which they start, so that none waits for one that is not running.
INLINE u32 block_number(const Params& p) {
    if (!CHAINED) return blockIdx.x;
    __shared__ u32 ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(reinterpret_cast<u32*>(p.chain), 1u);
    __syncthreads();
    return ticket;
}

// Asks for the cache line of this address, without waiting for it.
INLINE void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// A published total. Each 32 bits of it share a word with a flag, so that it needs no fence.
template <int N> struct Published {
    static constexpr int WORDS = sizeof(Values<N>) / 4;
    union Bits { Values<N> values; u32 word[WORDS]; };
    volatile u64 flagged[WORDS];

    INLINE void publish(Values<N> values) {
        Bits bits = {values};
#pragma unroll
        for (int i = 0; i < WORDS; i++) flagged[i] = 1ull << 32 | bits.word[i];
    }

    INLINE Values<N> await() const {
        Bits bits;
        for (u32 ready = 0; !ready;) {
            ready = 1;
#pragma unroll
            for (int i = 0; i < WORDS; i++) {
                u64 word = flagged[i];
                bits.word[i] = u32(word);
                ready &= u32(word >> 32);
            }
        }
        return bits.values;
    }
};

// One tile's place among those of its line, which publish `stride` entries apart. `radix` lanes of a warp use it
// together.
template <int N> struct Chain {
    Published<N>* entries;
    u64 stride;
    u32 tile, radix;

    INLINE Chain(const Params& p, u64 first, u64 stride, u32 tile, u32 radix)
        : entries(reinterpret_cast<Published<N>*>(p.chain + TICKET_BYTES / 8) + first), stride(stride), tile(tile),
          radix(radix) {}

    // How many bits of a tile's number lie below a level of the tree.
    INLINE int bits_below(int level) const { return level * (__ffs(radix) - 1); }

    // The total of the elder siblings of the subtree that holds this tile at a level.
    INLINE Values<N> siblings(int level) const {
        u32 own = tile >> bits_below(level), sibling = (own & ~(radix - 1)) + (threadIdx.x & (radix - 1));
        Values<N> values = identities<N>();
        if (sibling < own) values = entries[(((sibling + 1) << bits_below(level)) - 1) * stride].await();
        for (u32 gap = 1; gap < radix; gap *= 2) values = join(values, shuffle_xor(values, gap));
        return values;
    }

    INLINE void publish(Values<N> total) const {
        for (int level = 0; (~tile >> bits_below(level) & (radix - 1)) == 0; level++) {
            total = join(siblings(level), total);
        }
        if ((threadIdx.x & (radix - 1)) == 0) entries[tile * stride].publish(total);
    }

    // The total of all earlier tiles. It takes the oldest first, since they are the likeliest to be there.
    INLINE Values<N> before() const {
        int level = 0;
        while (u64(tile) >> bits_below(level + 1) != 0) level++;
        Values<N> total = siblings(level);
        while (level-- > 0) total = join(total, siblings(level));
        return total;
    }
};
