"""Turns what bench/run measured into the GPU tables and the charts of docs/performance.md. Needs matplotlib.

usage: report.py FOLDER
A case, mode or scale that was not measured is left blank, and out of the means.
A section with no measurements stays as it is.
"""
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

SIDE, ODD_SIDE = 8192, 6001
WIDE_SCALES = (1, 0.37)
MODES = ("eager", "graph", "compile")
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
    rows = (line.split("\t") for line in (path.read_text() if path.exists() else "").splitlines() if "\t" in line)
    return {name: float(value) for name, value in rows}


def speed_ups_of(ours: Times, peer: Times) -> Times:
    return {case: us / ours[case] for case, us in peer.items() if case in ours}


def shown(value: float | None, form: str = "{:.2f}×") -> str:
    return "" if value is None else form.format(value)


def table(heads: list[str], rows: list[list[str]]) -> list[str]:
    """Numbers, in every column but the first, are set to the right."""
    head, *body = ("| " + " | ".join(cells) + " |" for cells in [heads, *rows])
    return [head, "|---|" + "--:|" * (len(heads) - 1), *body, ""]


def floor_of(case: str, floors: Times) -> float | None:
    """Microseconds. Cases that are bound by arithmetic, or made of many launches, have none."""
    group, name = case.split("/", 1)
    if not floors:
        return None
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


def summary(ratios: list[float] | None) -> list[str]:
    return [shown(geometric_mean(ratios)), shown(min(ratios))] if ratios else ["", ""]


def new_chart(height: float, title: str, label: str) -> Axes:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rcutorch"})
    _, axes = plt.subplots(figsize=(7, height), layout="constrained")
    axes.axvline(1, color="black", linewidth=1)
    axes.set(title=title, xlabel=label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def draw_groups(groups: dict[str, list[float]], title: str) -> None:
    names = sorted(groups, key=lambda name: geometric_mean(groups[name]))
    axes = new_chart(3.8, title, "Speed-up over PyTorch eager (geometric mean of each group)")
    bars = axes.barh(names, [geometric_mean(groups[name]) for name in names], color="#2a6fb0")
    axes.bar_label(bars, fmt="%.2f×", padding=4)
    plt.savefig(DOCS / "performance.svg", metadata={"Date": None})


def draw_networks(times: dict[str, Times], title: str) -> None:
    ours = speed_ups_of(times["rcutorch"], times["eager"])
    axes = new_chart(5, title, "Speed-up of a step over PyTorch eager")
    bars = axes.barh(list(ours), list(ours.values()), color="#9cc3e6", label="rcutorch, script unchanged")
    axes.secondary_yaxis("right").set_ticks(range(len(bars)), [f"{ratio:.1f}×" for ratio in ours.values()])
    axes.set_xscale("log")
    axes.set_xticks([1, 2, 5, 10, 20], ["1×", "2×", "5×", "10×", "20×"])
    for mode, marker in (("graph", "o"), ("compile", "x")):
        tuned = {case: ratio for case, ratio in speed_ups_of(times[mode], times["eager"]).items() if case in ours}
        if tuned:
            axes.scatter(list(tuned.values()), list(tuned), marker=marker, color="#b3470b", label=f"PyTorch, {mode}")
    axes.invert_yaxis()
    axes.legend(loc="lower right", frameon=False)
    plt.savefig(DOCS / "networks.svg", metadata={"Date": None})


def networks(folder: Path, card: str) -> list[str]:
    """The largest scale is drawn, and comes first."""
    scales = sorted((path.stem.split("-")[-1] for path in folder.glob("models-rcutorch-*.tsv")), key=float)[::-1]
    chart: list[str] = []
    means: list[list[str]] = []
    details: list[str] = []
    for scale in scales:
        times = {side: read(folder / f"models-{side}-{scale}.tsv") for side in ("rcutorch", *MODES)}
        ratios = [speed_ups_of(times["rcutorch"], times[mode]) for mode in MODES]
        if ratios[0].keys() == times["rcutorch"].keys() and not chart:
            draw_networks(times, card)
            chart = ["![Speed-up over PyTorch eager, by network](networks.svg)", ""]
        for group in by_group(times["rcutorch"]):
            cells = [cell for over in ratios for cell in summary(by_group(over).get(group))]
            if any(cells):
                means.append([f"`{group}/` at scale {scale}", *cells])
        rows = [
            [f"`{case}`", *(shown(side.get(case), "{:,.0f}") for side in times.values()),
             *(shown(over.get(case)) for over in ratios)]
            for case in times["rcutorch"]
        ]
        details += table([f"Scale {scale}", *(f"{side}, µs" for side in times), *(f"Over {m}" for m in MODES)], rows)
    heads = ["Group", *(head for mode in MODES for head in (f"Over {mode}", "Worst case"))]
    return chart + (table(heads, means) if means else []) + details


def varying(folder: Path, _card: str) -> list[str]:
    on, off = read(folder / "varying-on.tsv"), read(folder / "varying-off.tsv")
    ratios = speed_ups_of(on, off)
    rows = [[f"`{case}`", f"{on[case]:,.0f}", f"{off[case]:,.0f}", shown(ratio)] for case, ratio in ratios.items()]
    return table(["Case", "With replay, µs", "Without, µs", "Speed-up"], rows) if rows else []


def resnet50(folder: Path, _card: str) -> list[str]:
    cold, warm = read(folder / "resnet50-cold.tsv"), read(folder / "resnet50-warm.tsv")
    notes = folder / "resnet50-pytorch.txt"
    peer = re.search(r"heavy/resnet50: .* first step in ([\d.]+) s", notes.read_text() if notes.exists() else "")
    figures = {
        "first step with an empty kernel cache, s": cold.get("resnet50/first step, s"),
        "PyTorch's first step, s": float(peer[1]) if peer else None,
        **{name.split("/")[1]: value for name, value in warm.items()},
    }
    rows = [[name.replace(name[0], name[0].upper(), 1), f"{value:,.2f}"] for name, value in figures.items()
            if value is not None]
    return table(["ResNet-50, batches of 64", "Value"], rows) if rows else []


def ops(folder: Path, card: str) -> list[str]:
    floors = read(folder / "floors.tsv")
    ours, odd_ours = (read(folder / f"rcutorch-{side}.tsv") for side in (SIDE, ODD_SIDE))
    peer, odd_peer = (read(folder / f"pytorch-{side}.tsv") for side in (SIDE, ODD_SIDE))
    speed_ups, odd_speed_ups = speed_ups_of(ours, peer), speed_ups_of(odd_ours, odd_peer)
    groups, odd_groups, at_odd_side = by_group(speed_ups), by_group(odd_speed_ups), f"Speed-up at side {ODD_SIDE}"
    if not groups:
        return []
    draw_groups(groups, card)
    means = [[name, *summary(groups[name]), *summary(odd_groups.get(name))] for name in groups]
    lines = table(["Group", "Speed-up", "Worst case", at_odd_side, "Worst case"], means)
    if floors:
        lines.append(
            f"Floors: device copy {floors['floor/copy bytes per us'] / 1e3:,.0f} GB/s, "
            f"pinned upload {floors['floor/link bytes per us'] / 1e3:.0f} GB/s, empty launch "
            f"{floors['floor/launch us']:.1f} µs, with a wait {floors['floor/launch and wait us']:.1f} µs.\n"
        )
    rows = []
    for case, ratio in speed_ups.items():
        floor = floor_of(case, floors)
        share, odd = shown(floor and floor / ours[case], "{:.0%}"), shown(odd_speed_ups.get(case))
        rows.append([f"`{case}`", f"{ours[case]:,.1f}", f"{peer[case]:,.1f}", shown(ratio), share, odd])
    return lines + table(["Case", "rcutorch, µs", "PyTorch, µs", "Speed-up", "Share of floor", at_odd_side], rows)


def digest(head: str, runs: dict[str, Times], limit: float) -> list[str]:
    """Each group's mean and worst speed-up in each run, and then the cases that are under the limit in any."""
    groups = [by_group(ratios) for ratios in runs.values()]
    if not groups[0]:
        return []
    means = [[name, str(len(cases)), *(cell for run in groups for cell in summary(run.get(name)))]
             for name, cases in groups[0].items()]
    every = [cell for ratios in runs.values() for cell in summary(list(ratios.values()))]
    means.append(["All", str(sum(map(len, groups[0].values()))), *every])
    losers = dict.fromkeys(case for ratios in runs.values() for case, ratio in ratios.items() if ratio < limit)
    rows = [[f"`{case}`", *(shown(ratios.get(case)) for ratios in runs.values())] for case in losers]
    heads = [head, "Cases", *(cell for run in runs for cell in (run, "Worst case"))]
    return table(heads, means) + (table([f"Under {limit}×", *runs], rows) if rows else [])


def pair(folder: Path, pattern: str) -> Times:
    return speed_ups_of(*(read(folder / pattern.format(side)) for side in ("rcutorch", "pytorch")))


def wide(folder: Path, _card: str) -> list[str]:
    return digest("Family", {f"At scale {scale}": pair(folder, f"wide-{{}}-{scale}.tsv") for scale in WIDE_SCALES}, 0.9)


def everyday(folder: Path, _card: str) -> list[str]:
    return digest("Size", {"Speed-up": pair(folder, "everyday-{}.tsv")}, 0.95)


def main(folder: Path) -> None:
    machine, page = (folder / "machine.txt").read_text().splitlines(), DOCS / "performance.md"
    for section in (networks, varying, resnet50, ops, wide, everyday):
        if lines := section(folder, machine[0].split(",")[0]):
            tables = "\n".join(["; ".join(machine) + ".", "", *lines])
            mark = f"<!-- {section.__name__}, written by bench/report.py -->\n"
            before, rest = page.read_text().split(mark)
            page.write_text(before + mark + tables + rest[rest.index("<!-- end -->"):])
            print(tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
