// What the convolution kernels share. Declared in front: T, Index, THREADS, ROWS.
#pragma once
#include "common/overlap.cuh"

// Small integers add up in a register's width, and all integers wrap.
using Sum = Conditional<is_integer<T>, Conditional<sizeof(T) == 8, u64, u32>, T>;

// A column of ROWS results, from (z, y, x) down.
struct Unit {
    Index plane, z, y, x;

    INLINE Unit(const Params& p, Index number) {
        x = p.width.take_remainder(number);
        y = p.bands.take_remainder(number) * ROWS;
        z = p.depth.take_remainder(number);
        plane = number;
    }

    INLINE T* result(const Params& p) const {
        return p.result + (((plane * p.depth.divisor + z) * p.result_height + y) * p.width.divisor + x);
    }

    // Where the input under a tap lies. This wraps round if the tap hangs over an edge.
    INLINE Index input_at(const Params& p, Index channel, Index kz, Index ky, Index kx) const {
        Index row = (channel * p.input_size[0] + z + kz - p.overhang[0]) * p.input_size[1] + y + ky - p.overhang[1];
        return plane * p.input_step + row * p.input_size[2] + x + kx - p.overhang[2];
    }

    INLINE Index weight_at(const Params& p, Index channel, Index kz, Index ky, Index kx) const {
        Index volume = p.kernel_size[0] * p.kernel_size[1] * p.kernel_size[2];
        Index tap = (kz * p.kernel_size[1] + ky) * p.kernel_size[2] + kx;
        return (plane * p.channels + channel) * volume + (p.flipped ? volume - 1 - tap : tap);
    }
};

// The kernel's positions along an axis that meet the input, at one position of the result.
struct Taps {
    Index begin, end;

    INLINE Taps(const Params& p, int axis, Index position) {
        begin = p.overhang[axis] - min(position, p.overhang[axis]);
        end = min(p.kernel_size[axis], p.input_size[axis] + p.overhang[axis] - position);
    }
};
