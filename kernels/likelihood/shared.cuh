// What the kernels of the negative log-likelihood share. Declared in front: T, Target and THREADS.
#pragma once
#include "common/overlap.cuh"

using C = Compute<T>;

// A target out of range leaves itself as the loss, under a weight of minus infinity.
struct alignas(16) Tally {
    f64 loss, weight;

    INLINE bool is_bad() const { return weight == -infinity<f64>(); }
};

INLINE C weight_of(const Samples& samples, i64 target) {
    return samples.weights ? cast<C>(samples.weights[target - 1]) : 1;
}
