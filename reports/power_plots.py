"""Plots of power traces and their statistics. A curve is {"x": […], "y": […]}."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps

from sidelock.harness.jobs import Json
from sidelock.reports.plots import data_url, new_plot

_BLUE, _RED, _GREY = "#2456a6", "#b3261e", "#b9c0ca"
_LEGEND: Json = {"frameon": False, "loc": "outside upper right", "ncols": 3}
_T_RANGE = 1000  # times the threshold; a t can be infinite


def _traces(curves: Sequence[Json]) -> str:
    figure, axes = new_plot("Sample", "Power")
    for curve in curves:
        axes.plot(curve["x"], curve["y"], linewidth=0.7)
    return data_url(figure)


def _correlations(curves: Json, order: int, means: bool) -> str:
    x_label = "Sample" if order == 1 else "Pair of samples"
    figure, axes = new_plot(x_label, "Difference of means" if means else "Correlation")
    others = np.array(curves["others"]["y"])
    axes.fill_between(
        curves["others"]["x"], -others, others, color=_GREY, label="All other guesses"
    )
    for at, curve in enumerate(curves["guesses"]):
        colour = colormaps["turbo"](at / len(curves["guesses"]))
        label = None if at else "One line a subkey"
        axes.plot(curve["x"], curve["y"], linewidth=0.7, color=colour, label=label)
    figure.legend(**_LEGEND)
    return data_url(figure)


def _ranks(curve: Json) -> str:
    figure, axes = new_plot("Traces", "Rank of the right subkeys, log2")
    axes.plot(curve["x"], curve["y"], marker="o", color=_BLUE, clip_on=False)
    axes.set(xlim=0, ylim=(0, max(8, 1.05 * max(curve["y"]))))
    return data_url(figure)


def of_attack(details: Json, means: bool) -> Json:
    return {
        "traces": _traces(details["traces"]),
        "correlations": _correlations(details["correlations"], details["order"], means),
        "ranks": details["ranks"] and _ranks(details["ranks"]),
    }


def _t_values(curve: Json, order: int, threshold: float) -> str:
    figure, axes = new_plot("Sample", f"t, order {order}")
    values = np.clip(curve["y"], -_T_RANGE * threshold, _T_RANGE * threshold)
    axes.plot(curve["x"], values, linewidth=0.8, color=_BLUE)
    axes.axhline(threshold, color=_RED, linestyle="--", label=f"Threshold, ±{threshold:.3g}")
    axes.axhline(-threshold, color=_RED, linestyle="--")
    figure.legend(**_LEGEND)
    return data_url(figure)


def of_t_test(details: Json, threshold: float) -> Json:
    plots = [_t_values(curve, order, threshold) for order, curve in enumerate(details["t"], 1)]
    return {"traces": _traces(details["traces"]), "t": plots}


def of_snr(details: Json, rows: Sequence[Json]) -> Json:
    figure, axes = new_plot("Sample", "Signal-to-noise ratio")
    for at, curve in enumerate(details["snr"]):
        colour, label = colormaps["turbo"](at / len(rows)), None if at else "One line a byte"
        axes.plot(curve["x"], curve["y"], linewidth=0.7, color=colour, label=label)
    floor = max(row["noise_floor"] for row in rows)
    axes.axhline(floor, color="black", linestyle="--", label="Expected of noise alone")
    figure.legend(**_LEGEND)
    return {"traces": _traces(details["traces"]), "snr": data_url(figure)}
