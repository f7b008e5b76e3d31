// Batch normalisation and its gradient. A block goes through its part of a channel for the sums, and back again for
// the results, which finds the last packs in registers and those before them in the cache. Where channels are too few
// to fill the card they have several parts: then one launch GATHERS, and a second joins the parts' sums and APPLIES.
// Also declared in front: T, P (the type of the vectors), BACKWARD, LANES, UNROLL, MAX_THREADS and MAX_ACROSS.
#include "common/overlap.cuh"
#include "reduce/folds.cuh"

using C = Compute<T>;
using Elements = Pack<T, LANES>;
using Held = Batch<C, UNROLL * LANES>;

INLINE C entry(const P* vector, Index channel, C otherwise) { return vector ? cast<C>(vector[channel]) : otherwise; }

INLINE void update(P* vector, Index channel, C kept, C term) {
    if (vector) vector[channel] = cast<P>(kept * cast<C>(vector[channel]) + term);
}

INLINE C inverse_deviation(C variance, const Operands& p) {
    C padded = variance + C(p.epsilon);
    return padded == 0 ? 0 : 1 / sqrt(padded);
}

struct Forward {
    using Sums = Spread<C>::Partial;
    C mean, inverse, scale, bias;

    INLINE Forward(const Operands& p, Index channel) {
        mean = p.is_training ? 0 : cast<C>(p.mean[channel]);
        inverse = p.is_training ? 0 : inverse_deviation(cast<C>(p.spread[channel]), p);
        scale = entry(p.weight, channel, 1), bias = entry(p.bias, channel, 0);
    }

    static INLINE Sums join(Sums a, Sums b) { return Spread<C>::join(a, b); }
    INLINE Sums gather(const Held& held) const { return Spread<C>::gather(held, {}); }

    INLINE void finish(const Operands& p, Index channel, Sums sums, u64 count, bool is_leader) {
        if (p.is_training) mean = sums.mean, inverse = inverse_deviation(sums.spread / C(count), p);
        scale *= inverse;
        if (!p.is_training || !is_leader) return;
        p.saved_mean[channel] = cast<P>(mean), p.saved_inverse[channel] = cast<P>(inverse);
        update(p.first_updated, channel, C(1 - p.factor), C(p.factor) * mean);
        update(p.second_updated, channel, C(1 - p.factor), C(p.factor) * sums.spread / C(count - 1));
    }

    INLINE C result(const Operands&, C x, C) const { return (x - mean) * scale + bias; }
};

struct Backward {
    // Of the gradient, and of the gradient times the distance from the mean.
    struct Sums { C plain, centred; };
    C mean, inverse, scale, shift, slope;

    INLINE Backward(const Operands& p, Index channel) {
        mean = cast<C>(p.mean[channel]), inverse = cast<C>(p.spread[channel]);
        if (!p.is_training) inverse = inverse_deviation(inverse, p);
        scale = entry(p.weight, channel, 1) * inverse;
    }

    static INLINE Sums join(Sums a, Sums b) { return {a.plain + b.plain, a.centred + b.centred}; }
    INLINE Sums gather(const Held& held) const {
        return {add_terms<C>(held, [&](int i) { return held.y[i]; }),
                add_terms<C>(held, [&](int i) { return held.y[i] * (held.x[i] - mean); })};
    }

    INLINE void finish(const Operands& p, Index channel, Sums sums, u64 count, bool is_leader) {
        shift = sums.plain / C(count), slope = sums.centred * inverse * inverse / C(count);
        if (!is_leader) return;
        update(p.first_updated, channel, 1, C(p.factor) * sums.centred * inverse);
        update(p.second_updated, channel, 1, C(p.factor) * sums.plain);
    }

    INLINE C result(const Operands& p, C x, C gradient) const {
        return (p.is_training ? gradient - shift - (x - mean) * slope : gradient) * scale;
    }
};

using Pass = Conditional<BACKWARD, Backward, Forward>;
using Sums = Pass::Sums;
struct Partial { Sums sums; };
static_assert(sizeof(Partial) <= 3 * sizeof(C));

// Gives each thread the same bits for its channel. Threads take turns among `across` neighbouring channels.
INLINE Sums join_in_block(Sums sums, u32 across) {
    __shared__ Sums of_warp[MAX_THREADS / WARP][MAX_ACROSS];
    u32 lane = threadIdx.x % WARP, column = lane & (across - 1);
    auto join_in_warp = [&] {
        for (u32 gap = across; gap < WARP; gap *= 2) sums = Pass::join(sums, shuffle_xor(sums, gap));
    };
    join_in_warp();
    if (lane < across) of_warp[threadIdx.x / WARP][lane] = sums;
    __syncthreads();
    sums = {};
    for (u32 warp = lane / across; warp < blockDim.x / WARP; warp += WARP / across) {
        sums = Pass::join(sums, of_warp[warp][column]);
    }
    join_in_warp();
    return shuffle_from(sums, column);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 2) batch_norm_channels(const Params p) {
    await_earlier_work();
    const Operands& operands = p.operands;
    u32 rank = threadIdx.x / p.across, ranks = blockDim.x / p.across;
    // The second launch starts with what the first one read last.
    Index part = GATHERS ? blockIdx.y : gridDim.y - 1 - blockIdx.y;
    Index wanted = Index(blockIdx.x) * p.across + threadIdx.x % p.across, channel = min(wanted, p.channels - 1);
    bool is_real = wanted < p.channels;
    Index start = part * p.share + rank, end = is_real ? min(p.packs, (part + 1) * p.share) : 0, stride = ranks * UNROLL;

    auto offset = [&](Index pack) {
        Index along = p.packs_per_plane.take_remainder(pack);
        return ((pack * p.channels + channel) * p.packs_per_plane.divisor + along) * LANES;
    };
    Elements x[UNROLL] = {}, gradient[UNROLL] = {};
    auto load = [&](Index first) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (first + u * ranks >= end) continue;
            Index at = offset(first + u * ranks);
            x[u] = *reinterpret_cast<const Elements*>(operands.x + at);
            if (BACKWARD) gradient[u] = *reinterpret_cast<const Elements*>(operands.gradient + at);
        }
    };

    Pass pass(operands, channel);
    Sums sums = {};
    Index first = start;
    if constexpr (GATHERS) {
#pragma unroll 1
        for (;; first += stride) {
            load(first);
            Held held;
#pragma unroll
            for (int i = 0; i < UNROLL * LANES; i++) {
                held.x[i] = cast<C>(x[i / LANES].at[i % LANES]), held.y[i] = cast<C>(gradient[i / LANES].at[i % LANES]);
                held.has[i] = first + i / LANES * ranks < end;
            }
            sums = Pass::join(sums, pass.gather(held));
            if (first + stride >= end) break;
        }
    } else {
        if (start < end) first += (end - 1 - start) / stride * stride;
        if (operands.result) load(first);
        for (Index other = rank; p.partials && other < p.parts; other += ranks) {
            sums = Pass::join(sums, p.partials[channel * p.parts + other].sums);
        }
    }
    if (GATHERS || p.partials) sums = join_in_block(sums, p.across);
    if constexpr (!APPLIES) {
        if (is_real && rank == 0) p.partials[channel * p.parts + part].sums = sums;
        return;
    }

    pass.finish(operands, channel, sums, p.count, is_real && rank == 0 && part == 0);
    if (!operands.result) return;
#pragma unroll 1
    for (;; first -= stride, load(first)) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (first + u * ranks >= end) continue;
            Elements results;
#pragma unroll
            for (int i = 0; i < LANES; i++) {
                results.at[i] = cast<T>(pass.result(operands, cast<C>(x[u].at[i]), cast<C>(gradient[u].at[i])));
            }
            *reinterpret_cast<Elements*>(operands.result + offset(first + u * ranks)) = results;
        }
        if (first == start) break;
    }
}
