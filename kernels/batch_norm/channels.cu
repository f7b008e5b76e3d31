// Batch normalisation and its gradient. A block goes through its part of a channel for the sums, and back again for
// the results, which finds the last packs in registers and those before them in the cache. Where channels are too few
// to fill the card they have several parts: then one launch GATHERS, and a second joins the parts' sums and APPLIES.
// Also declared in front: T, P (the type of the vectors), BACKWARD, LANES, UNROLL, MAX_THREADS and MAX_ACROSS.
#include "batch_norm/passes.cuh"

using Elements = Pack<T, LANES>;
using Held = Batch<C, UNROLL * LANES>;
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
