// A block eliminates a matrix in shared memory, along rows with the columns pivoted, as the host does. A step only
// reads its own row, so it needs one barrier. Declared in front: T and MAX_THREADS.
#include "determinant/product.cuh"

// The first of the largest elements of a row from `first` on, with NaN the largest. Each warp finds it for itself.
INLINE u32 pivot_of(const T* row, u32 first, const Params& p) {
    Part<T> largest = -1;
    u32 place = p.side;
    for (u32 column = first + (threadIdx.x & (p.lanes - 1)); column < p.side; column += p.lanes) {
        if (before(largest, extent(row[column]))) largest = extent(row[column]), place = column;
    }
    for (u32 gap = 1; gap < p.lanes; gap *= 2) {
        Part<T> other = shuffle_xor(largest, gap);
        u32 other_place = shuffle_xor(place, gap);
        bool is_better = before(largest, other) || (!before(other, largest) && other_place < place);
        if (is_better) largest = other, place = other_place;
    }
    return place;
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) determinant_block(const Params p) {
    extern __shared__ Pack<u32, 4> shared[];
    T* matrix = reinterpret_cast<T*>(shared);
    u32 side = p.side, lane = threadIdx.x & (p.lanes - 1), team = threadIdx.x / p.lanes, teams = blockDim.x / p.lanes;
    for (u64 number = blockIdx.x; number < p.count; number += gridDim.x) {
        const T* source = p.matrices + number * side * side;
        for (u32 at = threadIdx.x; at < side * side; at += blockDim.x) matrix[at] = source[at];
        __syncthreads();
        Product product = {one<Wide>(), 0};
        for (u32 own = 0; own < side; own++) {
            const T* above = matrix + own * side;
            u32 place = pivot_of(above, own, p);
            T pivot = above[place];
            if (is_zero(pivot)) {
                product = {};
                break;
            }
            if (threadIdx.x == 0) product = product.times(cast<Wide>(place == own ? pivot : -pivot));
            for (u32 first = own + 1; first < side; first += teams) {
                bool has_row = first + team < side;
                T* row = matrix + (has_row ? first + team : own) * side;
                T factor = quotient(row[place], pivot);
                // Another lane is about to overwrite what the factor came from.
                __syncwarp();
                for (u32 column = own + 1 + lane; has_row && column < side; column += p.lanes) {
                    u32 from = column == place ? own : column;
                    row[column] = row[from] - factor * above[from];
                }
            }
            __syncthreads();
        }
        if (threadIdx.x == 0) p.results[number] = product.value();
        __syncthreads();
    }
}
