"""Draws the rows that have a `Point`: ours as solid curves and their peers as dashed ones."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from results import Result

# The title, the x axis, and whether y is logarithmic.
_FIGURES = {
    "emulation": ("Emulated products", "n", False),
    "roofline": ("Roofline of float64 products", "flops per byte", True),
    "scaling": ("Strong scaling", "cores", True),
    "traffic": ("Planned traffic per rank", "ranks", True),
}


def draw(results: list[Result], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, (title, x_label, logarithmic) in _FIGURES.items():
        curves = defaultdict(list)
        for result in results:
            if (point := result.row.point) and point.figure == name:
                curves[point.curve].append((point.x, result))
        if not curves:
            continue
        figure = Figure(figsize=(6, 3.6), layout="constrained")
        axes = figure.subplots()
        for curve, points in curves.items():
            points.sort(key=lambda pair: pair[0])
            xs, rows = [x for x, _ in points], [result.row for _, result in points]
            (line,) = axes.plot(xs, [row.ours for row in rows], "o-", label=f"{curve}: Tilewise")
            peer = [row.theirs or 0 for row in rows]
            axes.plot(xs, peer, "--", color=line.get_color(), label=f"{curve}: {rows[0].peer}")
        machine = "" if name == "traffic" else f", {points[0][1].machine}"
        axes.set(title=title + machine, xlabel=x_label, ylabel=rows[0].unit)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        if logarithmic:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
        figure.savefig(folder / f"{name}.png", dpi=100)
