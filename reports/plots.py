"""Plots, as images to embed in a page."""

import base64
import io
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from sidelock.harness.jobs import Json


def data_url(figure: Figure) -> str:
    """As an image, a plot can run no script, whatever text it holds."""
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def new_plot(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def time_against_observations(curves: Sequence[Json]) -> str:
    figure, axes = new_plot("Observations", "Median CPU seconds")
    solved = [row for row in curves if row["seconds"]]
    for wires in dict.fromkeys(" ".join(row["wires"]) for row in solved):
        points = [
            (r["observations"], r["seconds"]) for r in solved if " ".join(r["wires"]) == wires
        ]
        axes.loglog(*zip(*points, strict=True), marker="o", label=wires)
    if solved:
        counts = sorted({row["observations"] for row in curves})
        axes.set_xticks(counts, map(str, counts))
        axes.set_xticks([], minor=True)
        axes.legend(frameon=False)
    return data_url(figure)


def named_lines(plot: Json) -> str:
    """`lines` of positive values at named `ticks`, on a logarithmic scale."""
    figure, axes = new_plot(plot["x"], plot["y"])
    for name, values in plot["lines"].items():
        axes.semilogy(plot["ticks"], values, marker="o", label=name.replace("$", r"\$"))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.set_yticks([], minor=True)
    figure.legend(frameon=False, loc="outside right upper")
    return data_url(figure)
