// Element i is start + i * rise / run, or 10 to that power. Declared in front: T, THREADS, LANES, IS_EXPONENT.

INLINE T element(u64 start, u64 rise, f64, u64 i) { return cast<T>(i64(start + i * rise)); }

INLINE T element(c64 start, c64 rise, f64 run, u64 i) {
    c64 gain = rise * f64(i);
    c64 term = start + (run == 1 ? gain : gain / run);
    if (IS_EXPONENT && is_complex<T>) {
        f64 angle = term.im * 2.302585092994046;
        term = c64{cos(angle), sin(angle)} * pow(10.0, term.re);
    } else if (IS_EXPONENT) {
        term.re = pow(10.0, term.re);
    }
    return cast<T>(term);
}

extern "C" __global__ void __launch_bounds__(THREADS) construct_sequence(const Params p) {
    u64 first = (u64(blockIdx.x) * THREADS + threadIdx.x) * LANES;
    Pack<T, LANES> pack;
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) pack.at[lane] = element(p.start, p.rise, p.run, first + lane);
    if (first + LANES <= p.count) {
        *reinterpret_cast<Pack<T, LANES>*>(p.result + first) = pack;
        return;
    }
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        if (first + lane < p.count) p.result[first + lane] = pack.at[lane];
    }
}
