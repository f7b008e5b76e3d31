// Random fills by Philox-4x32-10. Block n of the generator gives elements n * PER_BLOCK and after, whatever the launch.
// src/backend/host/random.rs draws the same stream. Declared in front: T, WIDE (64 bits an element), F (the type to
// compute in), THREADS, LANES (a block's elements, or half of them), UNROLL, ROUNDS (of a shuffle), and one of the
// macros tested below. With a RESULT_PACK, pointwise steps follow, by which the target perhaps IS_OVERWRITTEN.
#include "common/direction.cuh"
#include "common/overlap.cuh"
#ifdef RESULT_PACK
#include "pointwise/attached.cuh"
#endif

struct Block {
    u32 word[4];

    INLINE u64 joined(int lane) const { return word[2 * lane] | u64(word[2 * lane + 1]) << 32; }
    // In [0, 1).
    INLINE F unit(int lane) const {
        if constexpr (WIDE) return F(joined(lane) >> 11) * F(0x1p-53);
        else return F(word[lane] >> 8) * F(0x1p-24);
    }
    // In (0, 1], with the fine steps near 0 that the tail of a logarithm needs.
    INLINE F positive(int lane) const {
        if constexpr (WIDE) return unit(lane) + F(0x1p-53);
        else return (F(word[lane]) + F(0.5)) * F(0x1p-32);
    }
};

INLINE Block philox(const Params& p, u64 number) {
    Block block = {{u32(number), u32(number >> 32), u32(p.fills), u32(p.fills >> 32)}};
#pragma unroll
    for (u32 round = 0; round < 10; round++) {
        u32 key0 = u32(p.seed) + round * 0x9E3779B9u, key1 = u32(p.seed >> 32) + round * 0xBB67AE85u;
        u64 first = u64(block.word[0]) * 0xD2511F53u, second = u64(block.word[2]) * 0xCD9E8D57u;
        block = {{u32(second >> 32) ^ block.word[1] ^ key0, u32(second),
                  u32(first >> 32) ^ block.word[3] ^ key1, u32(first)}};
    }
    return block;
}

// (cos, sin) of a fraction of a turn between -1/2 and 1/2, where the hardware's own are good to 2^-21.
INLINE c32 direction(f32 turn) { return {__cosf(6.283185307f * turn), __sinf(6.283185307f * turn)}; }
INLINE c64 direction(f64 turn) { c64 unit; sincospi(2 * turn, &unit.im, &unit.re); return unit; }

// sqrt(-2 ln u). The hardware's logarithm has an absolute error, so near 1 a series takes over.
INLINE f32 radius(f32 u) {
    f32 gap = 1 - u;
    f32 square = gap < 0.01f ? fmaf(fmaf(gap, 2.f / 3, 1.f), gap, 2.f) * gap : -1.386294361f * __log2f(u);
    return square * rsqrtf(fmaxf(square, 1e-30f));
}
INLINE f64 radius(f64 u) { return sqrt(-2 * log(u)); }

// Box and Muller's method, once for each pair of lanes: the compiler does not merge two calls in double precision.
struct Normals {
    F at[LANES];

    INLINE Normals(const Block& block) {
#if defined(NORMAL) || defined(LOG_NORMAL)
#pragma unroll
        for (int lane = 0; lane < LANES; lane += 2) {
            Complex<F> pair = direction(block.unit(lane + 1) - F(0.5)) * radius(block.positive(lane));
            at[lane] = pair.re, at[lane + 1] = pair.im;
        }
#endif
    }
};

INLINE u32 scramble(u32 word) {
    word = (word ^ word >> 16) * 0x85EBCA6Bu;
    return (word ^ word >> 13) * 0xC2B2AE35u;
}

INLINE auto value(const Params& p, const Block& block, const Normals& normals, int lane, u64 position) {
#if defined(UNIFORM)
    return fmin(block.unit(lane) * p.scale + p.shift, p.cap);
#elif defined(NORMAL)
    return fma(normals.at[lane], p.scale, p.shift);
#elif defined(LOG_NORMAL)
    return exp(fma(normals.at[lane], p.scale, p.shift));
#elif defined(EXPONENTIAL)
    return fabs(log(block.positive(lane))) * p.scale;
#elif defined(CAUCHY)
    return fma(tan(F(3.14159265358979323846) * (block.unit(lane) - F(0.5))), p.scale, p.shift);
#elif defined(GEOMETRIC)
    return trunc(log(block.positive(lane)) / p.scale) + 1;
#elif defined(BERNOULLI)
    return i32(block.word[lane] < p.threshold);
#elif defined(INTEGERS)
    return i64(p.low + (p.choices == 0 ? block.joined(lane) : __umul64hi(block.joined(lane), p.choices)));
#elif defined(PERMUTATION)
    // See `Shuffle`. From outside the range the cipher might never come back into it.
    if (position >= p.count) return i64(0);
    u32 low = position & ((1u << p.shuffle.low_bits) - 1), high = position >> p.shuffle.low_bits;
    do {
#pragma unroll
        for (int round = 0; round < ROUNDS; round += 2) {
            low ^= scramble(high ^ p.shuffle.keys[round]) >> (32 - p.shuffle.low_bits);
            high ^= scramble(low ^ p.shuffle.keys[round + 1]) >> (32 - p.shuffle.high_bits);
        }
        position = u64(high) << p.shuffle.low_bits | low;
    } while (position >= p.count);
    return i64(position + 1);
#endif
}

using Whole = Pack<T, LANES>;

INLINE Whole pack_from(const Params& p, u64 first) {
    Block block = philox(p, first / PER_BLOCK);
    if (LANES < PER_BLOCK && first % PER_BLOCK != 0) block = {{block.word[2], block.word[3]}};
    Normals normals(block);
    Whole pack;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) pack.at[lane] = cast<T>(value(p, block, normals, lane, first + lane));
    return pack;
}

extern "C" __global__ void __launch_bounds__(THREADS) random_fill(const Params p) {
    await_earlier_work();
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const u64 first = ((u64(block_number(p.is_backwards)) * UNROLL + u) * THREADS + threadIdx.x) * LANES;
        if (first >= p.count) return;
#ifdef RESULT_PACK
        Item item;
        begin_item(p.after, item, 0, first);
        store_pack<!IS_OVERWRITTEN>(p.target + first, item.RESULT_PACK = pack_from(p, first));
        finish_item(p.after, item, 0, first);
#else
        const Whole pack = pack_from(p, first);
        if (first + LANES <= p.count && is_aligned<Whole>(p.target)) {
            *reinterpret_cast<Whole*>(p.target + first) = pack;
            continue;
        }
#pragma unroll
        for (int lane = 0; lane < LANES; lane++) {
            if (first + lane < p.count) p.target[first + lane] = pack.at[lane];
        }
#endif
    }
}
