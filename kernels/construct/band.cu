// Keeps a band of a contiguous matrix's diagonals, and zeroes the rest. Declared in front: Unit, Index, THREADS, LANES.

extern "C" __global__ void __launch_bounds__(THREADS) construct_band(const Params p) {
    using Whole = Pack<Unit, LANES>;
    Index first = (Index(blockIdx.x) * THREADS + threadIdx.x) * LANES, row = first;
    Index column = p.columns.take_remainder(row);
    u32 kept = 0;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        i64 diagonal = i64(column) - i64(row);
        kept |= u32(p.lowest <= diagonal && diagonal <= p.highest) << lane;
        if (++column == p.columns.divisor) column = 0, row++;
    }
    if (first + LANES > p.count) {
        for (Index i = first; i < p.count; i++) p.result[i] = kept >> (i - first) & 1 ? p.source[i] : Unit{};
        return;
    }
    Whole pack = kept != 0 ? *reinterpret_cast<const Whole*>(p.source + first) : Whole{};
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        if (!(kept >> lane & 1)) pack.at[lane] = Unit{};
    }
    *reinterpret_cast<Whole*>(p.result + first) = pack;
}
