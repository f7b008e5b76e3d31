// A block takes a matrix that is not wider than tall into shared memory, above an identity, and rotates pairs of
// columns until those of the matrix are orthogonal (Hestenes' method). Then they are U S, and below them is V.
// Declared in front: T, the type Wide that it computes in, and MAX_THREADS.
#include "common/scaling.cuh"

constexpr int MAX_SWEEPS = 60;

// Beside a largest element of about 1, a column of this squared length is only rounding, and might shrink forever.
constexpr f64 NEGLIGIBLE = 1e-40;

INLINE f64 squared(f64 x) { return x * x; }
INLINE f64 squared(c64 z) { return z.re * z.re + z.im * z.im; }

// The lanes that share a column, or a pair of them.
struct Teams {
    u32 lanes, lane, own, count;

    template <class V> INLINE V sum(V value) const {
        for (u32 gap = 1; gap < lanes; gap *= 2) value = value + shuffle_xor(value, gap);
        return value;
    }
};

// Sets each column's measure to its squared length, or to its largest extent, and returns the largest of those.
template <bool IS_LENGTH> INLINE f64 measure(f64* measures, const Wide* columns, const Teams& teams, const Params& p) {
    auto join = [](f64 a, f64 b) { return IS_LENGTH ? a + b : fmax(a, b); };
    for (u32 first = 0; first < p.columns; first += teams.count) {
        u32 column = first + teams.own;
        f64 value = 0;
        for (u32 row = teams.lane; column < p.columns && row < p.rows; row += teams.lanes) {
            Wide element = columns[column * (p.rows + p.columns) + row];
            value = join(value, IS_LENGTH ? squared(element) : extent(element * 0.5));
        }
        for (u32 gap = 1; gap < teams.lanes; gap *= 2) value = join(value, shuffle_xor(value, gap));
        if (column < p.columns && teams.lane == 0) measures[column] = value;
    }
    __syncthreads();
    f64 largest = 0;
    for (u32 column = 0; column < p.columns; column++) largest = fmax(largest, measures[column]);
    __syncthreads();
    return largest;
}

// Makes two columns orthogonal, and tells whether they were not. A team without a pair still takes part in the sums.
INLINE bool rotate(Wide* a, Wide* b, bool has_pair, const Teams& teams, const Params& p) {
    f64 alpha = 0, beta = 0;
    Wide gamma = {};
    for (u32 row = teams.lane; has_pair && row < p.rows; row += teams.lanes) {
        alpha += squared(a[row]), beta += squared(b[row]), gamma = gamma + conj(a[row]) * b[row];
    }
    alpha = teams.sum(alpha), beta = teams.sum(beta), gamma = teams.sum(gamma);
    if (fmin(alpha, beta) < NEGLIGIBLE || squared(gamma) <= 0x1p-104 * p.rows * alpha * beta) return false;
    f64 overlap = sqrt(squared(gamma)), zeta = (beta - alpha) / (2 * overlap);
    f64 tangent = (zeta < 0 ? -1 : 1) / (fabs(zeta) + sqrt(1 + zeta * zeta)), cosine = 1 / sqrt(1 + tangent * tangent);
    Wide phase = conj(gamma) / overlap;
    for (u32 row = teams.lane; row < p.rows + p.columns; row += teams.lanes) {
        Wide x = a[row], y = b[row] * phase;
        a[row] = (x - y * tangent) * cosine, b[row] = (x * tangent + y) * cosine;
    }
    return true;
}

// In a sweep every column meets every other, as the players of a tournament do.
INLINE bool sweep(Wide* columns, const Teams& teams, const Params& p) {
    u32 pairs = (p.columns + 1) / 2, rounds = 2 * pairs - 1, height = p.rows + p.columns;
    bool has_rotated = false;
    for (u32 round = 0; round < rounds; round++) {
        for (u32 first = 0; first < pairs; first += teams.count) {
            u32 pair = first + teams.own;
            u32 left = (round + pair) % rounds, right = pair == 0 ? rounds : (round + rounds - pair) % rounds;
            bool has_pair = pair < pairs && right < p.columns;
            has_rotated |= rotate(columns + left * height, columns + right * height, has_pair, teams, p);
        }
        __syncthreads();
    }
    return __syncthreads_or(has_rotated);
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) jacobi_pseudo_inverse(const Params p) {
    extern __shared__ Pack<u32, 4> shared[];
    u32 height = p.rows + p.columns;
    Wide* columns = reinterpret_cast<Wide*>(shared);
    f64* measures = reinterpret_cast<f64*>(columns + height * p.columns);
    Teams teams = {p.lanes, threadIdx.x & (p.lanes - 1), threadIdx.x / p.lanes, blockDim.x / p.lanes};
    for (u64 number = blockIdx.x; number < p.count; number += gridDim.x) {
        const T* matrix = p.matrices + number * p.steps[0];
        for (u32 at = threadIdx.x; at < height * p.columns; at += blockDim.x) {
            u32 row = at % height, column = at / height;
            columns[at] = row < p.rows ? cast<Wide>(matrix[row * p.steps[1] + column * p.steps[2]])
                                       : cast<Wide>(row - p.rows == column ? 1 : 0);
        }
        __syncthreads();
        int exponent;
        frexp(measure<false>(measures, columns, teams, p), &exponent);
        for (u32 at = threadIdx.x; at < height * p.columns; at += blockDim.x) {
            if (at % height < p.rows) columns[at] = scaled(columns[at], -exponent);
        }
        __syncthreads();
        for (int sweeps = 0; sweeps < MAX_SWEEPS && sweep(columns, teams, p); sweeps++) {}

        f64 least = measure<true>(measures, columns, teams, p) * p.cutoff * p.cutoff;
        for (u32 column = threadIdx.x; column < p.columns; column += blockDim.x) {
            measures[column] = measures[column] > least ? 1 / measures[column] : 0;
        }
        __syncthreads();
        T* result = p.results + number * p.result_steps[0];
        for (u32 at = threadIdx.x; at < p.rows * p.columns; at += blockDim.x) {
            u32 row = at / p.rows, column = at % p.rows;
            Wide sum = {};
            for (u32 k = 0; k < p.columns; k++) {
                sum = sum + columns[k * height + p.rows + row] * conj(columns[k * height + column]) * measures[k];
            }
            result[row * p.result_steps[1] + column * p.result_steps[2]] = cast<T>(scaled(sum, -exponent));
        }
        __syncthreads();
    }
}
