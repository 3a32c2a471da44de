"""The sweep's chart and worst cases in the docs."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.peers.report import HOLDS, MISSES, ROOT, hardware, milliseconds, replace_figures
from benchmarks.peers.timing import Result

SMALL_SECONDS = 2e-5
WORST = 10


def _summary(label: str, results: list[Result]) -> str:
    deciles = np.quantile([result.speedup for result in results], [0.1, 0.5, 0.9]).round(1)
    held, slower = sum(r.holds for r in results), sum(r.speedup < 1 for r in results)
    return f"| {' | '.join(map(str, [label, len(results), held, slower, *deciles]))} |"


def _worst(results: list[Result]) -> list[str]:
    return [
        f"| {r.name.partition(' ')[2]} | {milliseconds(r.ours)} | {r.rival} | {r.speedup:.2f} |"
        for r in results
    ]


def _chart(results: list[Result]) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    plot = figure.subplots()
    for holds, colour, label in (True, HOLDS, "2x, or 1.25 floors"), (False, MISSES, "neither"):
        some = [result for result in results if result.holds == holds]
        plot.plot(
            [r.ours * 1e3 for r in some], [r.speedup for r in some], ".", c=colour, label=label
        )
    plot.set(xscale="log", yscale="log", xlabel="milliseconds", ylabel="speed-up over the peer")
    plot.axhline(1, color="black", linewidth=0.8)
    plot.grid(alpha=0.3)
    plot.legend()
    return figure


def write(results: list[Result], seed: int) -> None:
    """`results` are in order, from the worst."""
    small = [result for result in results if result.ours < SMALL_SECONDS]
    large = [result for result in results if result.ours >= SMALL_SECONDS]
    lines = [
        f"Seed {seed}, on {hardware()}. The last three columns are percentiles of the speed-up.\n",
        "| Calls | Count | At 2x or 1.25 floors | Slower than the peer | 10th | 50th | 90th |",
        "|---|--:|--:|--:|--:|--:|--:|",
        _summary("All", results),
        _summary("Under 0.02 ms", small),
        _summary("Longer", large),
        "\nThe worst of the longer calls, and then of the short ones:\n",
        "| Workload | Milliseconds | Peer | Speed-up |",
        "|---|--:|---|--:|",
        *_worst(large[:WORST] + small[: WORST // 2]),
    ]
    replace_figures(ROOT / "docs/performance.md", "\n".join(lines), "sweep")
    _chart(results).savefig(ROOT / "docs/sweep.png", dpi=90)
