// The arithmetic of one channel, forward and backward. Declared in front: T, and P, the type of the parameters.
#pragma once
#include "common/overlap.cuh"
#include "reduce/folds.cuh"

using C = Compute<T>;

INLINE C entry(const P* vector, Index channel, C otherwise) { return vector ? cast<C>(vector[channel]) : otherwise; }

// Both vectors are read before either is written, so that the thread waits for memory once.
INLINE void update(const Operands& p, Index channel, C kept, C first_term, C second_term) {
    const C first = entry(p.first_updated, channel, 0), second = entry(p.second_updated, channel, 0);
    if (p.first_updated) p.first_updated[channel] = cast<P>(kept * first + first_term);
    if (p.second_updated) p.second_updated[channel] = cast<P>(kept * second + second_term);
}

INLINE C inverse_deviation(C variance, const Operands& p) {
    C padded = variance + C(p.epsilon);
    return padded == 0 ? 0 : 1 / sqrt(padded);
}

struct Forward {
    using Sums = Spread<C>::Partial;
    C mean, inverse, scale, bias;

    INLINE Forward(const Operands& p, Index channel) {
        mean = p.is_training ? 0 : p.mean[channel];
        inverse = p.is_training ? 0 : inverse_deviation(p.spread[channel], p);
        scale = entry(p.weight, channel, 1), bias = entry(p.bias, channel, 0);
    }

    static INLINE Sums join(Sums a, Sums b) { return Spread<C>::join(a, b); }
    template <class Held> INLINE Sums gather(const Held& held) const { return Spread<C>::gather(held, {}); }

    INLINE void finish(const Operands& p, Index channel, Sums sums, u64 count, bool is_leader) {
        if (p.is_training) mean = sums.mean, inverse = inverse_deviation(sums.spread / C(count), p);
        scale *= inverse;
        if (!p.is_training || !is_leader) return;
        p.saved_mean[channel] = mean, p.saved_inverse[channel] = inverse;
        update(p, channel, C(1 - p.factor), C(p.factor) * mean, C(p.factor) * sums.spread / C(count - 1));
    }

    INLINE C result(const Operands&, C x, C) const { return (x - mean) * scale + bias; }
};

struct Backward {
    // Of the gradient, and of the gradient times the distance from the mean.
    struct Sums { C plain, centred; };
    C mean, inverse, scale, shift, slope;

    Backward() = default;
    INLINE Backward(const Operands& p, Index channel) {
        mean = p.mean[channel], inverse = p.spread[channel];
        if (!p.is_training) inverse = inverse_deviation(inverse, p);
        scale = entry(p.weight, channel, 1) * inverse;
    }

    static INLINE Sums join(Sums a, Sums b) { return {a.plain + b.plain, a.centred + b.centred}; }
    template <class Held> INLINE Sums gather(const Held& held) const {
        return {add_terms<C>(held, [&](int i) { return held.y[i]; }),
                add_terms<C>(held, [&](int i) { return held.y[i] * (held.x[i] - mean); })};
    }

    INLINE void finish(const Operands& p, Index channel, Sums sums, u64 count, bool is_leader) {
        shift = sums.plain / C(count), slope = sums.centred * inverse * inverse / C(count);
        if (is_leader) update(p, channel, 1, C(p.factor) * sums.centred * inverse, C(p.factor) * sums.plain);
    }

    INLINE C result(const Operands& p, C x, C gradient) const {
        return (p.is_training ? gradient - shift - (x - mean) * slope : gradient) * scale;
    }
};
