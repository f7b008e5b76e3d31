"""Times h5py's reads of the cases of hdf5.lua. It first writes FILE, of 300 MB, unless that is there.

usage: python bench/hdf5.py FILE    prints "hdf5/case<TAB>microseconds"
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

PICTURES, SIDE, LABELS, ROUNDS = 500, 256, 100_000, 7


def write(path: Path) -> None:
    rng = np.random.default_rng(1)
    pictures = rng.integers(-2, 3, (PICTURES, 3, SIDE, SIDE), np.int8).cumsum(3, np.int8).view(np.uint8)
    features = rng.normal(size=(2048, 4096)).astype(np.float32).clip(0).round(2)
    with h5py.File(path, "w") as file:
        file["pictures"] = pictures
        file.create_dataset("chunked", data=pictures, chunks=(1, 3, SIDE, SIDE))
        file.create_dataset("deflated", data=pictures[:100], chunks=(1, 3, SIDE, SIDE), compression="gzip")
        file.create_dataset("shuffled", data=features, chunks=True, compression="gzip", shuffle=True)
        file["big_endian"] = features.astype(">f4")
        file["labels"] = rng.integers(0, 10_000, (LABELS, 16), np.uint32)


def report(name: str, calls: int, read: Callable[[int], object]) -> None:
    """Prints the least time for a call, of several rounds."""
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for call in range(calls):
            read(call)
        times.append((time.perf_counter() - start) / calls)
    print(f"hdf5/{name}\t{min(times) * 1e6:.1f}", flush=True)


def measure(file: h5py.File, name: str) -> None:
    def native(array: np.ndarray) -> np.ndarray:
        """Tensors have the machine's byte order."""
        return array if array.dtype.isnative else array.byteswap(inplace=True)

    rows = len(file[name])
    report(f"{name}/all", 1, lambda _: native(file[name][...]))
    # Scripts look the data set up for each row.
    report(f"{name}/row", 100, lambda call: native(file[name][call * 7919 % rows]))
    held = file[name]
    report(f"{name}/held row", 100, lambda call: native(held[call * 7919 % rows]))


if __name__ == "__main__":
    if not (path := Path(sys.argv[1])).exists():
        write(path)
    with h5py.File(path, "r") as opened:
        for case in "pictures", "chunked", "deflated", "shuffled", "big_endian", "labels":
            measure(opened, case)
