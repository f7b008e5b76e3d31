// Copies a window on a tensor that goes on past its borders. A thread takes LANES units of one row, spread evenly, so
// that a warp's accesses are neighbours wherever the row starts. Declared in front: Unit, Index, THREADS, LANES, RANK,
// IS_PERIODIC and HAS_CONSTANT.
#include "common/overlap.cuh"

// The offset in the source of a position along one side of the result.
INLINE Index offset_of(const Rule& rule, Index position, bool& is_inside) {
    if (IS_PERIODIC) {
        Index turns = position + rule.shift, phase = rule.period.take_remainder(turns);
        return (phase < rule.length ? phase : rule.mirror - phase) * rule.stride;
    }
    Index from = position - rule.shift;
    is_inside &= from < rule.length;
    return (from < rule.length ? from : position < rule.shift ? 0 : rule.length - 1) * rule.stride;
}

extern "C" __global__ void __launch_bounds__(THREADS) remap_rows(const Params p) {
    await_earlier_work();
    Index row = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (row >= p.count) return;
    const Rule& inner = p.rules[RANK - 1];
    Index first = p.spread.take_remainder(row), start = row * inner.size.divisor, origin = 0;
    bool is_row_inside = true;
#pragma unroll
    for (int d = RANK - 2; d >= 0; d--) {
        origin += offset_of(p.rules[d], d == 0 ? row : p.rules[d].size.take_remainder(row), is_row_inside);
    }
    Unit units[LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        // Every position reads within the source, even one past the end of the row.
        bool is_inside = is_row_inside;
        Index offset = origin + offset_of(inner, first + lane * p.spread.divisor, is_inside);
        units[lane] = p.source[offset];
#if HAS_CONSTANT
        if (!is_inside) units[lane] = p.constant;
#endif
    }
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        Index column = first + lane * p.spread.divisor;
        if (column < inner.size.divisor) p.result[start + column] = units[lane];
    }
}
