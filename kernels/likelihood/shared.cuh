// What the kernels of losses of classes share. Declared in front: T, Target and THREADS.
#pragma once
#include "common/overlap.cuh"
#include "reduce/teams.cuh"

using C = Compute<T>;

// A target out of range leaves itself as the loss, under a weight of minus infinity.
struct alignas(16) Tally {
    f64 loss, weight;

    INLINE bool is_bad() const { return weight == -infinity<f64>(); }

    // Once for the grid.
    INLINE void report_if_bad(const Fault& fault, const Samples& samples) const {
        if (is_bad() && blockIdx.x == 0 && threadIdx.x == 0) fault.report(i64(loss), samples.classes.divisor);
    }
};

INLINE C weight_of(const Samples& samples, i64 target) {
    return samples.weights ? cast<C>(samples.weights[target - 1]) : 1;
}

// Every thread of the block must call it, and each gets the result.
INLINE Tally join_in_block(Tally own) {
    return Team(THREADS).join(own, Tally{}, [](Tally a, Tally b) {
        return a.is_bad() ? a : b.is_bad() ? b : Tally{a.loss + b.loss, a.weight + b.weight};
    });
}

// As `join_in_block`, of one of `parts` shares of the `count` targets.
INLINE Tally tally_part(const Samples& samples, Index count, u32 part, u32 parts) {
    Tally tally = {};
    for (Index number = Index(part) * THREADS + threadIdx.x; number < count; number += parts * THREADS) {
        i64 target = cast<i64>(samples.targets[number]);
        if (target == samples.ignored) continue;
        if (target < 1 || target > i64(samples.classes.divisor)) {
            tally = {f64(target), -infinity<f64>()};
            break;
        }
        if (samples.has_lists) continue;
        Index outer = number, position = samples.plane.take_remainder(outer);
        Index at = (outer * samples.classes.divisor + Index(target - 1)) * samples.plane.divisor + position;
        f64 weight = weight_of(samples, target);
        tally.loss -= weight * cast<f64>(samples.x[at]), tally.weight += weight;
    }
    return join_in_block(tally);
}
