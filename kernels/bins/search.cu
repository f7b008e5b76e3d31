// Binary searches, UNROLL at a time to a thread, so that their loads overlap.
// If all look through one row, their first LEVELS steps go down a copy of the top of its tree in shared memory.
// Also declared in front: T, Index, THREADS, AFTER_EQUALS.
#include "common/overlap.cuh"

INLINE bool goes_past(T value, T element) { return AFTER_EQUALS ? !before(value, element) : before(element, value); }

// The elements that a search has yet to look among.
struct Range {
    Index low, length;

    INLINE Index middle() const { return low + length / 2; }
    INLINE void halve(bool is_past) {
        if (is_past) low = middle() + 1;
        length = (length - is_past) / 2;
    }
};

// Node 1 is the root, and each further bit of a node's number says whether a search went past the one above.
INLINE void copy_tree(const Params& p, T* tree) {
    for (u32 node = threadIdx.x + 1; node < 1 << LEVELS; node += THREADS) {
        Range range = {0, p.length};
        for (int bit = 30 - __clz(node); bit >= 0 && range.length > 0; bit--) range.halve(node >> bit & 1);
        if (range.length > 0) tree[node] = p.sorted[range.middle()];
    }
    __syncthreads();
}

INLINE void search(const Params& p, const T* tree, Index first) {
    T values[UNROLL];
    Index row[UNROLL], longest = p.length;
    Range range[UNROLL];
    u32 node[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const Index own = first + u * THREADS < p.count ? first + u * THREADS : first;
        values[u] = p.values[own], row[u] = p.per_row.quotient(own) * p.length, range[u] = {row[u], p.length}, node[u] = 1;
    }
    for (int level = 0; level < LEVELS && longest > 0; level++, longest /= 2) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            const bool is_past = range[u].length > 0 && goes_past(values[u], tree[node[u]]);
            node[u] = 2 * node[u] + is_past, range[u].halve(is_past);
        }
    }
    for (; longest > 0; longest /= 2) {
        T middle[UNROLL] = {};
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (range[u].length > 0) middle[u] = p.sorted[range[u].middle()];
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) range[u].halve(range[u].length > 0 && goes_past(values[u], middle[u]));
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (first + u * THREADS < p.count) p.places[first + u * THREADS] = i64(range[u].low - row[u]) + 1;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) bins_search(const Params p) {
    await_earlier_work();
    __shared__ T tree[1 << LEVELS];
    if (LEVELS > 0) copy_tree(p, tree);
    const Index round = Index(gridDim.x) * UNROLL * THREADS;
    for (Index first = Index(blockIdx.x) * UNROLL * THREADS + threadIdx.x; first < p.count; first += round) {
        search(p, tree, first);
    }
}
