// One warp multiplies the diagonal of an LU factorization, with a change of sign for each swap. Declared in front: T.
#include "determinant/product.cuh"

extern "C" __global__ void __launch_bounds__(WARP) determinant_diagonal(const Params p) {
    Product product = {one<Wide>(), 0};
    for (u64 k = threadIdx.x; k < p.side; k += WARP) {
        Wide pivot = cast<Wide>(p.matrices[k * p.side + k]);
        product = product.times(p.pivots[k] == i64(k) + 1 ? pivot : -pivot);
    }
    for (int gap = 1; gap < WARP; gap *= 2) {
        Wide fraction = shuffle_xor(product.fraction, gap);
        product = product.times(fraction, shuffle_xor(product.exponent, gap));
    }
    if (threadIdx.x == 0) *p.results = product.value();
}
