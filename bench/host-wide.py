"""Times NumPy on the cases of host-wide.lua that it has. Prints `group/name<TAB>microseconds` of CPU time.

usage: OPENBLAS_NUM_THREADS=1 host-wide.py [PATTERN [SECONDS]]    SECONDS is the length of a batch (default 0.02)
"""
import re
import sys
import time
from collections.abc import Callable

import numpy as np

PATTERN = sys.argv[1] if len(sys.argv) > 1 else ""
SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 0.02
F = np.float32
rng = np.random.default_rng(1)


def rand(*sizes: int) -> np.ndarray:
    return (rng.random(sizes) + 0.5).astype(F)


def case(name: str, run: Callable[[], object]) -> None:
    """Least CPU time of a call over three batches."""
    def batch(count: int) -> float:
        start = time.process_time()
        for _ in range(count):
            run()
        return (time.process_time() - start) / count

    if not re.search(PATTERN, name):
        return
    run()
    count, best = 1, batch(1)
    while best * count < SECONDS:
        count *= 3
        best = batch(count)
    print(f"{name}\t{min(best, batch(count), batch(count)) * 1e6:.3f}", flush=True)


def small_calls() -> None:
    v, w, m, n, M, k = rand(4), rand(4), rand(4, 4), rand(4, 4), rand(100, 100), rand(1000)
    t4, t44, tM, tk = v.tolist(), m.tolist(), M.tolist(), k.tolist()
    d, at = np.empty(4), np.array([1, 0])
    case("table/from 4", lambda: np.array(t4, F))
    case("table/from 4x4", lambda: np.array(t44, F))
    case("table/from 1000", lambda: np.array(tk, F))
    case("table/from 100x100", lambda: np.array(tM, F))
    case("table/to 4", lambda: v.tolist())
    case("table/to 1000", lambda: k.tolist())
    case("table/to 100x100", lambda: M.tolist())
    case("print/4x4", lambda: str(m))
    case("tiny/new 4x4", lambda: np.empty((4, 4), F))
    case("tiny/zeros", lambda: np.zeros(4, F))
    case("tiny/view", lambda: m.reshape(16))
    case("tiny/narrow", lambda: m[1:3])
    case("tiny/select", lambda: m[:, 1])
    case("tiny/t", lambda: m.T)
    case("tiny/clone", lambda: m.copy())
    case("tiny/copy", lambda: np.copyto(n, m, "unsafe"))
    case("tiny/copy to double", lambda: np.copyto(d, v, "unsafe"))
    case("tiny/double", lambda: v.astype("d"))
    case("tiny/fill", lambda: n.fill(1))
    case("tiny/gt", lambda: m > 1)
    case("tiny/size()", lambda: m.shape)
    case("tiny/sum", lambda: m.sum())
    case("tiny/sum dim", lambda: m.sum(0))
    case("tiny/cat", lambda: np.concatenate((v, w)))
    case("tiny/range", lambda: np.arange(4, dtype=F))
    case("tiny/trace", lambda: m.trace())
    case("tiny/index", lambda: m.take(at, 0))


def elementwise() -> None:
    A, B, C = rand(512, 512), rand(512, 512), rand(512, 512)
    a, b, c = A.ravel(), B.ravel(), C.ravel()
    H, X, U, D = A.astype("e"), (A * 100).astype("i"), (A * 100).astype("B"), A.astype("d")
    L, Y, V, G, E, small = X.astype("l"), X.copy(), U.copy(), H.copy(), D.copy(), X[:64, :64].copy()
    picture, planar = np.ones((256, 256, 3), "B").transpose(2, 0, 1), np.empty((3, 256, 256), F)
    case("half/from float", lambda: np.copyto(H, A))
    case("half/to float", lambda: np.copyto(C, H))
    case("half/add", lambda: np.add(H, H, G))
    case("half/sum", lambda: H.sum(dtype=F))
    case("integer/add", lambda: np.add(X, X, Y))
    case("integer/div", lambda: np.floor_divide(X, 7, Y))
    case("integer/cdiv", lambda: np.floor_divide(X, X, Y))
    case("integer/remainder", lambda: np.remainder(X, 7, Y))
    case("integer/bitand", lambda: np.bitwise_and(X, 7, Y))
    case("integer/byte add", lambda: np.add(U, U, V))
    case("integer/byte sum", lambda: U.sum())
    case("integer/byte max", lambda: U.max())
    case("integer/long max", lambda: L.max())
    case("integer/byte to float", lambda: np.copyto(C, U))
    case("integer/float to byte", lambda: np.copyto(V, A, "unsafe"))
    case("integer/float to int", lambda: np.copyto(Y, A, "unsafe"))
    case("integer/float to long", lambda: np.copyto(L, A, "unsafe"))
    case("integer/mm 64", lambda: small @ small)
    case("integer/HWC bytes to CHW floats", lambda: np.copyto(planar, picture, "unsafe"))
    case("float/log", lambda: np.log(a, c))
    case("float/sin", lambda: np.sin(a, c))
    case("float/sqrt", lambda: np.sqrt(a, c))
    case("float/floor", lambda: np.floor(a, c))
    case("float/round", lambda: np.rint(a, c))
    case("float/pow 2", lambda: np.square(a, c))
    case("float/pow 1.7", lambda: np.power(a, 1.7, c))
    case("float/fmod", lambda: np.fmod(a, 0.3, c))
    case("float/clamp", lambda: np.clip(a, 0.7, 1.2, c))
    case("float/cmax", lambda: np.maximum(a, b, out=c))
    case("float/double exp", lambda: np.exp(D, E))
    case("float/double tanh", lambda: np.tanh(D, E))
    case("float/range", lambda: np.arange(262144, dtype=F))


def selecting(size: str, X: np.ndarray, x: np.ndarray) -> None:
    Y, mask, out = X.copy(), X > 1, X > 1
    picks, flat = rng.integers(0, len(X), X.shape), rng.integers(0, len(x), len(x))
    case(f"stat/histc {size}", lambda: np.histogram(X, 100))
    case(f"stat/median rows {size}", lambda: np.argpartition(X, len(X) // 2, 1))
    case(f"stat/median flat {size}", lambda: np.argpartition(x, len(x) // 2))
    case(f"stat/topk rows {size}", lambda: np.argpartition(X, -3, 1))
    case(f"stat/topk flat {size}", lambda: np.argpartition(x, -3))
    case(f"stat/sort flat {size}", lambda: x[x.argsort()])
    case(f"stat/cumsum rows {size}", lambda: X.cumsum(1, out=Y))
    case(f"stat/cumsum columns {size}", lambda: X.cumsum(0, out=Y))
    case(f"stat/var rows {size}", lambda: X.var(1))
    case(f"stat/norm 3 {size}", lambda: np.linalg.norm(X.ravel(), 3))
    case(f"random/uniform {size}", lambda: rng.random(dtype=F, out=Y))
    case(f"random/normal {size}", lambda: rng.standard_normal(dtype=F, out=Y))
    case(f"random/exponential {size}", lambda: rng.standard_exponential(dtype=F, out=Y))
    case(f"random/random {size}", lambda: rng.integers(1, 11, X.shape))
    case(f"random/randperm {size}", lambda: rng.permutation(len(x)))
    case(f"mask/gt {size}", lambda: np.greater(X, 1, out))
    case(f"mask/fill {size}", lambda: np.putmask(Y, mask, 1))
    case(f"mask/select {size}", lambda: X[mask])
    case(f"mask/nonzero {size}", lambda: mask.nonzero())
    case(f"mask/any {size}", lambda: mask.any())
    case(f"mask/all {size}", lambda: mask.all())
    case(f"mask/equal, unlike {size}", lambda: np.array_equal(X, Y))
    case(f"index/gather {size}", lambda: np.take_along_axis(X, picks, 1))
    case(f"index/scatter {size}", lambda: np.put_along_axis(Y, picks, X, 1))
    case(f"index/flat {size}", lambda: x.take(flat))


def algebra(side: int) -> None:
    X, Y, Z, x, y = rand(side, side), rand(side, side), rand(side, side), rand(side), rand(side)
    P, Q, R = rand(16, side, side), rand(16, side, side), rand(16, side, side)
    D = X.astype("d") @ X.T.astype("d") + np.eye(side)
    case(f"blas/mm {side}", lambda: np.dot(X, Y, Z))
    case(f"blas/mv {side}", lambda: np.dot(X, x, y))
    case(f"blas/dot {side}", lambda: x.dot(x))
    case(f"blas/bmm 16 of {side}", lambda: np.matmul(P, Q, R))
    case(f"lapack/svd {side}", lambda: np.linalg.svd(D))
    case(f"lapack/symeig {side}", lambda: np.linalg.eigh(D))
    case(f"lapack/eig {side}", lambda: np.linalg.eigvals(X))
    case(f"lapack/inverse {side}", lambda: np.linalg.inv(D))
    case(f"lapack/gesv {side}", lambda: np.linalg.solve(D, D))
    case(f"lapack/potrf {side}", lambda: np.linalg.cholesky(D))
    case(f"lapack/qr {side}", lambda: np.linalg.qr(D))


def fourier(length: int) -> None:
    z = np.ones(length, "F")
    case(f"fft/{length}", lambda: np.fft.fft(z))


small_calls()
elementwise()
selecting("4x4", rand(4, 4), rand(4))
selecting("512x512", rand(512, 512), rand(512 * 512))
for side in (4, 32, 128):
    algebra(side)
for length in (16, 1000, 65536, 65537):
    fourier(length)
