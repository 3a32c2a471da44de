"""The chart and the tables in the docs, written from a run of the comparison."""

import re
from importlib.metadata import distributions, version
from itertools import groupby
from pathlib import Path

from asv.machine import Machine
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

import pyx_ops
from benchmarks.peers.timing import Result, resize_speedup
from pyx_ops import _kernels

ROOT = Path(__file__).parents[2]
HOLDS, MISSES = "#2a78b5", "#e08a2e"


def hardware() -> str:
    cpu = Machine.get_defaults()["cpu"]
    return f"{pyx_ops.get_num_threads()} threads of an {cpu} with {_kernels.LEVEL.upper()}"


def _headline(results: list[Result]) -> str:
    def span(group: str) -> str:
        speedups = [result.speedup for result in results if result.group == group]
        return f"{min(speedups):.1f} to {max(speedups):.1f}x"

    by_name = {result.name: result.speedup for result in results}
    scipy = [
        r.peers["SciPy"] / r.ours for r in results if r.group == "resize" and "SciPy" in r.peers
    ]
    return (
        f"On {hardware()}, against the fastest other library for each workload:\n\n"
        f"- Trilinear resize: **{resize_speedup(results):.1f}x** as a geometric mean, and "
        f"{min(scipy):.0f} to {max(scipy):.0f}x SciPy's `zoom`. "
        f"Its gradient: {span('resize backward')}.\n"
        f"- Segmentations: {by_name['argmax of 32 smooth classes']:.0f}x for class scores, "
        f"{by_name['32 labels']:.0f}x for labels.\n"
        f"- Max pooling with indices: {span('pool with indices')}.\n"
        f"- Through PyTorch's autograd, forward plus backward: {span('autograd')}.\n"
        f"- {sum(result.holds for result in results)} of {len(results)} workloads "
        "[reach their target, or run near the memory floor](docs/performance.md#method)."
    )


def _tables(results: list[Result]) -> str:
    peers = [
        "torch",
        "onnxruntime",
        "openvino",
        "volresample",
        "opencv-python-headless",
        "dask-image",
        "scipy",
        "numpy",
    ]
    versions = ", ".join(f"{p} {version(p)}" for p in peers if any(distributions(name=p)))
    lines = [f"Measured on {hardware()}, with {versions}. Times are in milliseconds."]
    for group, members in groupby(results, lambda result: result.group):
        lines += [
            f"\n### {group.capitalize()}\n",
            "| Workload | pyx_ops | Fastest peer | Speed-up | Target | x floor | Holds | Others |",
            "|---|--:|---|--:|--:|--:|---|---|",
        ]
        for r in members:
            others = ", ".join(f"{k} {milliseconds(v)}" for k, v in r.peers.items() if k != r.rival)
            floor = "" if group == "tiny" else f"{r.ours / r.floor:.2f}"
            target = "" if group == "dask" else f"{r.target:g}"
            lines.append(
                f"| {r.name} | {milliseconds(r.ours)} | {r.rival} {milliseconds(r.peers[r.rival])} "
                f"| {r.speedup:.2f} | {target} | {floor} | {'yes' if r.holds else '**no**'} "
                f"| {others} |"
            )
    return "\n".join(lines)


def milliseconds(seconds: float) -> str:
    return f"{float(f'{seconds * 1e3:.3g}'):g}"


def _bars(plot: Axes, results: list[Result], rows: int) -> None:
    for row, result in enumerate(results):
        plot.barh(row, result.speedup - 1, left=1, color=HOLDS if result.holds else MISSES)
        label, beside = f"{result.speedup:.1f}x", plot.get_yaxis_transform()
        plot.annotate(label, (1.01, row), xycoords=beside, va="center", fontsize=9)
        if result.group != "tiny":
            plot.plot(result.peers[result.rival] / result.floor, row, "k|", markeredgewidth=2)
    plot.set_yticks(range(len(results)), [f"{r.group}: {r.name}" for r in results], fontsize=9)
    plot.set(xscale="log", xlim=(0.5, 100), ylim=(rows - 0.4, -0.6))
    plot.set_xlabel("speed-up over the fastest peer")
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    plot.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    plot.axvline(1, color="black", linewidth=0.8)
    plot.grid(axis="x", alpha=0.3)


def _chart(results: list[Result]) -> Figure:
    rows = -(-len(results) // 2)
    figure = Figure(figsize=(16, 0.2 * rows + 1.3), layout="constrained")
    for plot, some in zip(figure.subplots(1, 2), (results[:rows], results[rows:]), strict=True):
        _bars(plot, some, rows)
    keys = [
        Patch(color=HOLDS, label="meets its target"),
        Patch(color=MISSES, label="misses it"),
        Line2D([], [], color="k", marker="|", markeredgewidth=2, ls="", label="the memory floor"),
    ]
    figure.legend(handles=keys, loc="outside upper right", ncols=3, frameon=False)
    return figure


def replace_figures(page: Path, text: str, mark: str = "figures") -> None:
    marked = re.compile(rf"(?<=<!-- {mark} -->\n).*(?=<!-- /{mark} -->)", re.DOTALL)
    written, count = marked.subn(lambda _: f"{text}\n", page.read_text())
    if count != 1:
        raise ValueError(f"{page} has no place marked for figures")
    page.write_text(written)


def write(results: list[Result]) -> None:
    replace_figures(ROOT / "README.md", _headline(results))
    replace_figures(ROOT / "docs/performance.md", _tables(results))
    _chart(results).savefig(ROOT / "docs/speedup.png", dpi=90)
