// Keeps a stream busy for a number of clock cycles.

extern "C" __global__ void common_sleep(const Params p) {
    const i64 start = clock64();
    while (clock64() - start < p.cycles) {}
}
