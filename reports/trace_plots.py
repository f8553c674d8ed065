"""Plots of power traces and their statistics. A curve is {"x": […], "y": […]}."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sidelock.harness.records import Json
from sidelock.reports.plots import BLUE, GREY, RED, new_plot

_LEGEND: Json = {"loc": "outside upper right", "ncols": 3}
_T_RANGE = 1000  # times the threshold; a t can be infinite


def _add_family(axes: Axes, curves: Sequence[Json], label: str) -> None:
    for at, curve in enumerate(curves):
        colour = colormaps["plasma"](0.75 * at / len(curves))  # its last quarter is too pale
        axes.plot(curve["x"], curve["y"], linewidth=0.7, color=colour, label=None if at else label)


def traces(curves: Sequence[Json]) -> Figure:
    figure, axes = new_plot("Sample", "Power")
    for curve in curves:
        axes.plot(curve["x"], curve["y"], linewidth=0.7)
    return figure


def correlations(curves: Json, order: int, measure: str) -> Figure:
    figure, axes = new_plot("Sample" if order == 1 else "Pair of samples", measure)
    x, others = curves["others"]["x"], np.array(curves["others"]["y"])
    axes.fill_between(x, -others, others, color=GREY, label="All other guesses")
    _add_family(axes, curves["guesses"], "One line a subkey")
    figure.legend(**_LEGEND)
    return figure


def ranks(curve: Json) -> Figure:
    figure, axes = new_plot("Traces", "Rank of the right subkeys, log2")
    axes.plot(curve["x"], curve["y"], marker="o", markersize=5, color=BLUE, clip_on=False)
    axes.set(xlim=0, ylim=(0, max(8, 1.05 * max(curve["y"]))))
    return figure


def t_values(curve: Json, order: int, threshold: float) -> Figure:
    figure, axes = new_plot("Sample", f"t, order {order}")
    values = np.clip(curve["y"], -_T_RANGE * threshold, _T_RANGE * threshold)
    axes.plot(curve["x"], values, linewidth=0.8, color=BLUE)
    axes.axhline(threshold, color=RED, linestyle="--", label=f"Threshold, ±{threshold:.3g}")
    axes.axhline(-threshold, color=RED, linestyle="--")
    figure.legend(**_LEGEND)
    return figure


def signal_to_noise(curves: Sequence[Json], floor: float) -> Figure:
    figure, axes = new_plot("Sample", "Signal-to-noise ratio")
    _add_family(axes, curves, "One line a byte")
    axes.axhline(floor, color="black", linestyle="--", label="Expected of noise alone")
    figure.legend(**_LEGEND)
    return figure
