// Local response normalisation across channels. A thread takes CHANNELS neighbouring channels at one position, and
// adds each window up afresh: a sliding sum would lose small values after large ones.
// Also declared in front: T, THREADS, CHANNELS and the PASS.
#include "common/overlap.cuh"

using C = Compute<T>;

// The channels of a window that one round of loads serves. Most windows have no more.
constexpr int SPAN = 5;

// Adds term(x) for the channels from `before` below to `after` above each of the thread's own.
template <class Stored, class Term>
INLINE void add_windows(C (&sums)[CHANNELS], const Params& p, const Stored* x, Index first, Index before, Index after,
                        Term term) {
#pragma unroll 1
    for (Index done = 0; done <= before + after; done += SPAN) {
        C terms[CHANNELS + SPAN - 1];
#pragma unroll
        for (int i = 0; i < CHANNELS + SPAN - 1; i++) {
            // Below the first channel this wraps round, to beyond the last.
            Index channel = first + done + i - before;
            terms[i] = channel < p.channels ? term(cast<C>(x[channel * p.plane.divisor])) : 0;
        }
#pragma unroll
        for (int shift = 0; shift < SPAN; shift++) {
#pragma unroll
            for (int i = 0; i < CHANNELS; i++) sums[i] += done + shift <= before + after ? terms[i + shift] : 0;
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) response_norm_windows(const Params p) {
    await_earlier_work();
    Index sample = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (sample >= p.threads) return;
    Index position = p.plane.take_remainder(sample), first = p.groups.take_remainder(sample) * CHANNELS;
    Index origin = sample * p.channels * p.plane.divisor + position;

    C squares[CHANNELS] = {}, ratios[CHANNELS] = {}, x[CHANNELS], gradient[CHANNELS] = {};
#pragma unroll
    for (int i = 0; i < CHANNELS; i++) {
        Index at = origin + min(first + i, p.channels - 1) * p.plane.divisor;
        x[i] = cast<C>(p.x[at]);
        if (PASS != Forward) gradient[i] = cast<C>(p.gradient[at]);
    }
    add_windows(squares, p, p.x + origin, first, p.before, p.after, [](C x) { return x * x; });
    if (PASS == Backward) add_windows(ratios, p, p.ratios + origin, first, p.after, p.before, [](C x) { return x; });

    C gain = C(p.gain), power = C(p.power), floor = C(p.floor);
#pragma unroll
    for (int i = 0; i < CHANNELS; i++) {
        if (first + i >= p.channels) break;
        Index at = origin + (first + i) * p.plane.divisor;
        C base = floor + gain * squares[i], factor = exp2(-power * log2(base));
        if (PASS == Forward) p.result[at] = cast<T>(x[i] * factor);
        if (PASS == Ratios) p.ratios[at] = gradient[i] * x[i] * factor / base;
        if (PASS == Backward) p.result[at] = cast<T>(gradient[i] * factor - 2 * gain * power * x[i] * ratios[i]);
    }
}
