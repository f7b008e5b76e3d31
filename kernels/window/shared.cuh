// Where windows lie along an axis, by the rules of src/backend/nn/window.rs, and how a thread goes through them.
// Declared in front: T, Index, Params, Axis, and the constants of `WindowKernel`.
#pragma once
#include "common/overlap.cuh"

using A = Compute<T>;
// What a thread reads and writes at once. Offsets count these.
using Values = Pack<T, LANES>;
using Indices = Pack<i64, LANES>;
using Signed = Conditional<sizeof(Index) == 4, i32, i64>;

INLINE Index ceiling(const Divider<Index>& by, Index n) { return by.quotient(n + by.divisor - 1); }

// The taps of a window that meet the input.
struct Span {
    Index first, count = 1, skipped = 0, divisor = 1;
    // The weight of a linear window's second tap.
    A fraction = 0;

    INLINE Span(const Axis& axis, Index position, A sample = 0) {
        Index scaled = position * axis.rise.divisor;
        Signed start = Signed(position - axis.padding), last = Signed(axis.input - 1);
        if constexpr (RULE == Sliding) {
            Index before = axis.padding - min(scaled, axis.padding), room = axis.input + axis.padding - scaled;
            skipped = DILATED ? ceiling(axis.dilation, before) : before;
            count = max(skipped, min(axis.size, DILATED ? ceiling(axis.dilation, room) : room)) - skipped;
            first = scaled + (DILATED ? skipped * axis.dilation.divisor : skipped) - axis.padding;
            if (COMBINE == PaddedMean) divisor = min(axis.size, room + axis.padding);
        } else if constexpr (RULE == Adaptive) {
            first = axis.run.quotient(scaled);
            count = ceiling(axis.run, scaled + axis.input) - first;
        } else if constexpr (RULE == Fractional) {
            Index room = axis.input - axis.size;
            A pace = A(room) / A(axis.output - 1);
            i64 shifted = cast<i64>(trunc((A(position) + sample) * pace) - trunc(sample * pace));
            first = position + 1 == axis.output ? room : Index(min(max(shifted, i64(0)), i64(room)));
            count = axis.size;
        } else if constexpr (RULE == Nearest) {
            first = axis.run.quotient(scaled);
        } else if constexpr (RULE == Linear) {
            first = position * (axis.input - 1);
            Index rest = axis.run.take_remainder(first);
            fraction = A(rest) / A(axis.run.divisor);
            count += rest > 0;
        } else if constexpr (RULE == Zeros) {
            first = start, count = first < axis.input;
        } else if constexpr (RULE == Replicate) {
            first = min(max(start, Signed(0)), last);
        } else {
            first = start > last ? 2 * last - start : max(start, -start);
        }
        if (COMBINE == Mean) divisor = count;
    }
};

// One of the elements that a thread combines, along one axis. A tap that is not real has position 0.
struct Tap {
    Index position, number;
    bool is_real;
    A weight;
};

// A pack of the tensor that is written, in each of PLANES planes that lie `p.groups` apart.
struct Place {
    Index feature, at[3], plane[PLANES];
    bool exists[PLANES];

    INLINE Place(const Params& p, Index number) {
        feature = p.features.take_remainder(number);
#pragma unroll
        for (int d = 2; d >= 0; d--) at[d] = d < 3 - RANK ? 0 : p.sizes[d].take_remainder(number);
#pragma unroll
        for (int u = 0; u < PLANES; u++) {
            exists[u] = number + u * p.groups < p.planes;
            plane[u] = exists[u] ? number + u * p.groups : number;
        }
    }
};

// Where the number of taps has a small bound the loop is unrolled, so that all of a window's loads are in flight at
// once. Taps that are not real are then visited too.
template <int D, class Taps, class Visit> INLINE void each_tap(const Taps& taps, Visit visit) {
    constexpr int BOUND = BOUNDS[D];
    if constexpr (D < 3 - RANK) {
        visit(Tap{0, 0, true, 1});
    } else if constexpr (BOUND > 0) {
#pragma unroll
        for (int k = 0; k < BOUND; k++) {
            Tap tap = taps.at(k);
            tap.is_real &= k < taps.count;
            if (!tap.is_real) tap.position = 0;
            visit(tap);
        }
    } else {
        for (Index k = 0; k < taps.count; k++) {
            Tap tap = taps.at(k);
            if (tap.is_real) visit(tap);
        }
    }
}

// Visits the taps of all axes together, in row-major order. Positions are then in a plane of these sizes.
template <class Taps, class Visit>
INLINE void each_tap(const Taps (&taps)[3], Index height, Index width, Visit visit) {
    each_tap<0>(taps[0], [&](Tap z) {
        each_tap<1>(taps[1], [&](Tap y) {
            each_tap<2>(taps[2], [&](Tap x) {
                Index number = (z.number | y.number << 8 | x.number << 16) >> (RANK == 3 ? 0 : 8);
                visit(Tap{(z.position * height + y.position) * width + x.position, RANK == 1 ? x.number : number,
                          z.is_real && y.is_real && x.is_real, z.weight * y.weight * x.weight});
            });
        });
    });
}
