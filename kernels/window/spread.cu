// Each thread sums a position's gradient, in several planes or features, over the windows that hold it.
// For a maximum it may take ROWS positions, one below the other, which most of those windows share.
#include "window/shared.cuh"

// The positions of the output whose windows hold a position of the input. For a maximum there may be more.
struct Holders {
    const Axis& axis;
    Index position, first, count;

    INLINE Holders(const Axis& axis, Index position, Index rows = 1) : axis(axis), position(position) {
        const Divider<Index>& rise = axis.rise;
        Index run = axis.run.divisor, padded = position + axis.padding, end;
        if constexpr (RULE == Sliding) {
            Index extent = (axis.size - 1) * axis.dilation.divisor + 1;
            first = padded < extent ? 0 : rise.quotient(padded - extent) + 1;
            end = rise.quotient(padded + rows - 1) + 1;
        } else if constexpr (RULE == Adaptive || RULE == Nearest) {
            first = RULE == Adaptive ? rise.quotient(position * run) : ceiling(rise, position * run);
            end = ceiling(rise, (position + 1) * run);
        } else if constexpr (RULE == Fractional) {
            // Whatever the sample, a window starts within 1 of its share of the way, and a little more by rounding.
            Index slack = axis.input * run >> SLACK_BITS, lowest = (position - min(position, axis.size)) * run;
            // A lone window lies at the end instead.
            first = axis.output == 1 ? 0 : ceiling(rise, lowest - min(lowest, slack));
            end = rise.quotient((position + 1) * run + slack) + 1;
        } else if constexpr (RULE == Linear) {
            first = position == 0 ? 0 : rise.quotient((position - 1) * run) + 1;
            end = axis.input == 1 ? axis.output : ceiling(rise, (position + 1) * run);
        } else {
            bool repeats = RULE == Replicate;
            first = repeats && position == 0 ? 0 : max(Signed(padded), Signed(0));
            end = repeats && position + 1 == axis.input ? axis.output : max(Signed(padded + 1), Signed(0));
        }
        count = RULE == Reflect ? 3 : max(first, min(end, axis.output)) - first;
    }

    INLINE Tap at(Index k) const {
        Tap tap = {first + k, 0, true, 1};
        if constexpr (RULE == Reflect) {
            // The element itself, and its images in the two edges.
            Index edge = k == 1 ? 0 : axis.input - 1;
            tap.position = axis.padding + (k == 0 ? position : 2 * edge - position);
            tap.is_real = tap.position < axis.output && (k == 0 || position != edge);
        } else if constexpr (RULE == Sliding) {
            tap.number = position + axis.padding - tap.position * axis.rise.divisor;
            if (DILATED && ROWS == 1) tap.is_real = axis.dilation.take_remainder(tap.number) == 0;
        }
        if constexpr (RULE == Linear) {
            Span span(axis, tap.position);
            tap.weight = span.first == position ? 1 - span.fraction : span.fraction;
        } else if constexpr (COMBINE == Mean || COMBINE == PaddedMean) {
            tap.weight = 1 / A(Span(axis, tap.position).divisor);
        }
        return tap;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) window_spread(const Params p) {
    await_earlier_work();
    Index number = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (number >= p.units) return;
    const Place place(p, number);
    Index y = place.at[1] * ROWS, height = p.axes[1].input, width = p.axes[2].input;
    const Holders holders[3] = {{p.axes[0], place.at[0]}, {p.axes[1], y, ROWS}, {p.axes[2], place.at[2]}};
    Index own = (place.at[0] * height + y) * width + place.at[2];

    A total[PLANES][ROWS][LANES] = {};
    each_tap(holders, p.axes[1].output, p.axes[2].output, [&](Tap tap) {
#pragma unroll
        for (int u = 0; u < PLANES; u++) {
            Index from = place.plane[u] * p.source_plane + tap.position * p.features.divisor + place.feature;
            const Values values = reinterpret_cast<const Values*>(p.source)[from];
            Indices indices;
            if constexpr (COMBINE == Max) indices = reinterpret_cast<const Indices*>(p.indices)[from];
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) {
                A value = cast<A>(values.at[lane]);
                if constexpr (COMBINE == Max) {
                    // Indices are only compared, so their low halves do where those can tell all elements apart.
                    Index index = Conditional<NUMBERS_TAPS, u32, Index>(indices.at[lane]);
#pragma unroll
                    for (int r = 0; r < ROWS; r++) {
                        bool won = index == (NUMBERS_TAPS ? tap.number : own + r * width + 1);
                        total[u][r][lane] += tap.is_real & won ? value : A(0);
                    }
                } else {
                    total[u][0][lane] += tap.is_real ? tap.weight * value : A(0);
                }
            }
        }
    });
#pragma unroll
    for (int u = 0; u < PLANES; u++) {
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            Values values;
#pragma unroll
            for (int lane = 0; lane < LANES; lane++) values.at[lane] = cast<T>(total[u][r][lane]);
            Index into = place.plane[u] * p.target_plane + (own + r * width) * p.features.divisor + place.feature;
            if (place.exists[u] && (r == 0 || y + r < height)) reinterpret_cast<Values*>(p.target)[into] = values;
        }
    }
}
