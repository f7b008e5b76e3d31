"""How the benchmarks time a case in PyTorch, as timing.lua does. BENCH_SECONDS sets the length of each timed batch."""
import os
import statistics
import time
from collections.abc import Callable

import torch

BATCHES = 5


def batch(run: Callable[[], object], count: int) -> float:
    """Seconds per call, with the device drained at both ends."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        run()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


def report(name: str, run: Callable[[], object], warm_ups: int, seconds: float) -> None:
    """Prints `name<TAB>microseconds`, the median of five batches of about `seconds`."""
    batch(run, warm_ups)
    count = max(1, int(float(os.environ.get("BENCH_SECONDS", seconds)) / batch(run, 3)))
    print(f"{name}\t{statistics.median(batch(run, count) for _ in range(BATCHES)) * 1e6:.2f}", flush=True)
