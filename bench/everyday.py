"""Times PyTorch eager on the cases of everyday.lua. Prints `size/name<TAB>microseconds`.

usage: everyday.py [PATTERN]
"""
import re
import sys
from collections.abc import Callable

import timing
import torch
import torch.nn.functional as F

PATTERN = sys.argv[1] if len(sys.argv) > 1 else ""
torch.set_grad_enabled(False)


def normal(*size: int) -> torch.Tensor:
    return torch.randn(*size, device="cuda")


def cases(size: str, side: int, order: int) -> None:
    """`side` is that of most operands, and `order` that of a matrix that is factorized."""

    def case(name: str, run: Callable[[], object]) -> None:
        if re.search(PATTERN, f"{size}/{name}"):
            timing.report(f"{size}/{name}", run, warm_ups=2, seconds=0.04)

    x, y, axis = normal(side, side), normal(side, side), normal(side)
    mask, twin, ordered = x > 0, x.clone(), normal(side * 16).sort().values
    labels = torch.randint(0, 99, (side * side,), device="cuda")
    rows, indices = axis > 0, torch.randperm(side, device="cuda")
    weights, image = x.flatten(), x[None]

    case("where", lambda: torch.where(mask, x, y))
    case("isnan", lambda: x.isnan())
    case("isfinite", lambda: x.isfinite())
    case("allclose", lambda: x.allclose(twin))
    case("argmax", lambda: x.argmax().item())
    case("argmin rows", lambda: x.argmin(1))
    case("logsumexp", lambda: x.logsumexp(1))
    cube = x.view(16, side, side // 16)
    case("sum of two dims", lambda: cube.sum((0, 2)))
    case("unique", lambda: x.unique())
    case("unique counts", lambda: labels.unique(return_counts=True))
    case("bincount", lambda: labels.bincount())
    case("bincount weights", lambda: labels.bincount(weights))
    case("searchsorted", lambda: torch.searchsorted(ordered, x))
    case("quantile", lambda: x.quantile(0.3).item())
    case("quantile rows", lambda: x.quantile(0.3, 1))

    case("stack", lambda: torch.stack([x, y]))
    case("unsqueeze", lambda: x.unsqueeze(0))
    case("flatten", lambda: x.flatten())
    case("flip", lambda: x.flip(1))
    case("roll", lambda: x.roll((1, 1), (0, 1)))
    case("pad", lambda: F.pad(x, (1, 1, 1, 1)))
    case("pad reflect", lambda: F.pad(image, (1, 1, 1, 1), "reflect"))
    case("diff", lambda: x.diff())
    case("meshgrid", lambda: [grid.contiguous() for grid in torch.meshgrid(axis, axis, indexing="xy")])
    case("meshgrid views", lambda: torch.meshgrid(axis, axis, indexing="xy"))
    case("fftfreq", lambda: torch.fft.fftfreq(side * side, device="cuda"))

    case("x ^ 2", lambda: x**2)
    case("1 over x", lambda: 1 / x)
    case("1i * x", lambda: 1j * x)
    case("rows by mask", lambda: x[rows])
    case("rows by indices", lambda: x[indices])

    square, tall, batch = normal(order, order), normal(2 * order, order), normal(side * 4, 8, 8)
    left, right = normal(8, 1, order, order), normal(4, order, order)
    case("det", lambda: square.det().item())
    case("det batch", lambda: batch.det())
    case("pinv", lambda: torch.linalg.pinv(tall))
    case("pinv batch", lambda: torch.linalg.pinv(batch))
    case("matmul", lambda: left @ right)


cases("small", 64, 16)
cases("large", 4096, 512)
