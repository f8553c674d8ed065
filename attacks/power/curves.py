"""What the reports plot, thinned to a size that a page can hold."""

import numpy as np

from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.results import Curve
from sidelock.captures.traces.traceset import Array

_POINTS = 600  # about one for each pixel across
_SHOWN_TRACES = 5
_INFINITE = 1e30  # JSON has no infinity


def number(value: float) -> float:
    return float(f"{min(max(value, -_INFINITE), _INFINITE):.5g}")


def curve(values: Array, first: int = 0) -> Curve:
    """The least and the greatest value of each stretch, so that no peak is lost."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), _POINTS // 2))
    kept = sorted({int(s[pick(values[s])]) for s in stretches for pick in (np.argmin, np.argmax)})
    return {"x": [first + at for at in kept], "y": [number(float(values[at])) for at in kept]}


def first_traces(leakage: Leakage) -> list[Curve]:
    blocks = leakage.first_order().blocks(rows=range(min(len(leakage.traces), 16 * _SHOWN_TRACES)))
    traces = next((block for block, _ in blocks), np.empty((0, 0)))[:_SHOWN_TRACES]
    return [curve(trace.astype(float), leakage.window.start) for trace in traces]
