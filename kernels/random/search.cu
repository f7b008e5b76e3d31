// Binary search, a thread for each value. See `Random::search`.

extern "C" __global__ void random_search(const Params p) {
    u64 position = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (position >= p.count) return;
    const i64* ladder = p.ladders + p.per_row.quotient(position) * p.steps;
    i64 value = p.values[position];
    u64 low = 0, high = p.steps;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (ladder[middle] <= value) low = middle + 1;
        else high = middle;
    }
    p.values[position] = low;
}
