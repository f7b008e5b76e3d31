// Binary searches, UNROLL to a thread. All take the same number of steps, so that their loads overlap.
// Declared in front: T, Index, THREADS, UNROLL, AFTER_EQUALS.
#include "common/overlap.cuh"

INLINE bool goes_past(T value, T element) { return AFTER_EQUALS ? !before(value, element) : before(element, value); }

extern "C" __global__ void __launch_bounds__(THREADS) bins_search(const Params p) {
    await_earlier_work();
    Index first = Index(blockIdx.x) * UNROLL * THREADS + threadIdx.x, low[UNROLL];
    if (first >= p.count) return;
    T values[UNROLL];
    Index row[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const Index own = first + u * THREADS < p.count ? first + u * THREADS : first;
        values[u] = p.values[own], low[u] = row[u] = p.per_row.quotient(own) * p.length;
    }
    for (Index left = p.length; left > 1; left -= left / 2) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) low[u] += goes_past(values[u], p.sorted[low[u] + left / 2]) ? left / 2 : 0;
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) low[u] += goes_past(values[u], p.sorted[low[u]]);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (first + u * THREADS < p.count) p.places[first + u * THREADS] = i64(low[u] - row[u]) + 1;
    }
}
