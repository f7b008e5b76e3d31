// A cross product per thread. Declared in front: T, Index, THREADS.

// Small integers would overflow as `int`, and large ones must wrap.
using Number = Conditional<is_integer<T>, Conditional<sizeof(T) == 8, u64, u32>, T>;

extern "C" __global__ void __launch_bounds__(THREADS) construct_cross(const Params p) {
    Index position = Index(blockIdx.x) * THREADS + threadIdx.x, at[3];
    if (position >= p.count) return;
    p.walk.locate(position, at);
    Number x[3], y[3];
#pragma unroll
    for (int i = 0; i < 3; i++) x[i] = p.x[at[1] + i * p.along[1]], y[i] = p.y[at[2] + i * p.along[2]];
#pragma unroll
    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3, last = (i + 2) % 3;
        p.result[at[0] + i * p.along[0]] = T(x[next] * y[last] - x[last] * y[next]);
    }
}
