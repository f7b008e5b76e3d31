"""Turns what bench/run measured into the GPU tables and the chart of docs/performance.md. Needs matplotlib.

usage: report.py FOLDER
"""
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

SIDE, ODD_SIDE = 8192, 6001
DOCS = Path(__file__).resolve().parent.parent / "docs"

# What each case must read and write at the least, in SIDE x SIDE matrices of floats.
TRAFFIC: dict[str, dict[str, float]] = {
    "stream": {"fill": 1, "copy": 2, "a+b": 3, "a*2": 2, "-a": 2, "addcmul": 4, "addcdiv": 4, "tanh": 2,
               "half a+b": 1.5, "to half": 1.5},
    "strided": {"transpose": 2, "a+b:t()": 3, "broadcast row": 2, "narrowed add": 3, "permute": 2},
    "reduce": {"sum": 1, "sum rows": 1, "sum columns": 1, "sum thin rows": 1.125, "max rows": 1, "var rows": 1,
               "norm": 1, "cumsum flat": 2, "cumsum rows": 2, "cumsum columns": 2},
    "sort": {"flat": 1, "rows": 1, "topk 50": 50257 / 16 / SIDE},
    "index": {"index": 1, "indexCopy": 1, "indexFill": 0.5, "indexAdd": 1.5, "gather": 4, "maskedSelect": 1.75,
              "cat 2": 4, "cat 64 columns": 2},
    "random": {"uniform": 1, "normal": 1},
    "blas": {"mv": 1},
    "complex": {"cmul": 1.5, "exp": 1, "abs": 0.75, "fft2": 1},
    "chain": {"adam": 8, "a*2+b-a/3": 7, "a*2+b-a/3 by fuse": 3},
}
ENDS_WITH_WAIT = ("small/sum to number", "chain/lstm gates")

Times = dict[str, float]


def read(path: Path) -> Times:
    rows = (line.split("\t") for line in path.read_text().splitlines() if "\t" in line)
    return {name: float(value) for name, value in rows}


def floor_of(case: str, floors: Times) -> float | None:
    """Microseconds. Cases that are bound by arithmetic, or made of many launches, have none."""
    group, name = case.split("/", 1)
    if case in ENDS_WITH_WAIT:
        return floors["floor/launch and wait us"]
    if group == "small" or case == "index/cat 1000 small":
        return floors["floor/launch us"]
    if group == "io":
        return 4 * SIDE**2 / floors["floor/link bytes per us"]
    matrices = TRAFFIC.get(group, {}).get(name)
    return matrices and matrices * 4 * SIDE**2 / floors["floor/copy bytes per us"]


def by_group(speed_ups: Times) -> dict[str, list[float]]:
    groups: dict[str, list[float]] = {}
    for case, ratio in speed_ups.items():
        groups.setdefault(case.split("/")[0], []).append(ratio)
    return groups


def draw(groups: dict[str, list[float]], title: str) -> None:
    names = sorted(groups, key=lambda name: geometric_mean(groups[name]))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rcutorch"})
    figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
    bars = axes.barh(names, [geometric_mean(groups[name]) for name in names], color="#2a6fb0")
    axes.bar_label(bars, fmt="%.2f×", padding=4)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(title=title, xlabel="Speed-up over PyTorch eager (geometric mean of each group)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None})


def main(folder: Path) -> None:
    floors, machine = read(folder / "floors.tsv"), (folder / "machine.txt").read_text().splitlines()
    ours, odd_ours = (read(folder / f"rcutorch-{side}.tsv") for side in (SIDE, ODD_SIDE))
    peer, odd_peer = (read(folder / f"pytorch-{side}.tsv") for side in (SIDE, ODD_SIDE))
    speed_ups = {case: us / ours[case] for case, us in peer.items()}
    odd_speed_ups = {case: us / odd_ours[case] for case, us in odd_peer.items()}
    groups, odd_groups = by_group(speed_ups), by_group(odd_speed_ups)

    lines = ["; ".join(machine) + ".", ""]
    lines += [f"| Group | Speed-up | Worst case | Speed-up at side {ODD_SIDE} | Worst case |", "|---|--:|--:|--:|--:|"]
    for name in groups:
        cells = [f"{geometric_mean(ratios):.2f}× | {min(ratios):.2f}×" if ratios else " | "
                 for ratios in (groups[name], odd_groups.get(name))]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    measured_floors = (
        f"Floors: device copy {floors['floor/copy bytes per us'] / 1e3:,.0f} GB/s, "
        f"pinned upload {floors['floor/link bytes per us'] / 1e3:.0f} GB/s, "
        f"empty launch {floors['floor/launch us']:.1f} µs, with a wait {floors['floor/launch and wait us']:.1f} µs."
    )
    lines += [
        "",
        measured_floors,
        "",
        f"| Case | rcutorch, µs | PyTorch, µs | Speed-up | Share of floor | Speed-up at side {ODD_SIDE} |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for case, ratio in speed_ups.items():
        floor = floor_of(case, floors)
        share = f"{floor / ours[case]:.0%}" if floor else ""
        odd = f"{odd_speed_ups[case]:.2f}×" if case in odd_speed_ups else ""
        lines.append(f"| `{case}` | {ours[case]:,.1f} | {peer[case]:,.1f} | {ratio:.2f}× | {share} | {odd} |")

    page, tables = DOCS / "performance.md", "\n".join(lines)
    between_marks = re.compile(r"(?<=<!-- written by bench/report.py -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(between_marks.sub(lambda _: tables + "\n", page.read_text()))
    draw(groups, machine[0].split(",")[0])
    print(tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
