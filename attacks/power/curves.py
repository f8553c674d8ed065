"""What the reports plot, thinned to a size that a page can hold."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sidelock.attacks.power.dpa.scores import Scan
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.attacks.recovery.methods.ranked.ranking import Ranking
from sidelock.captures.traces.traceset import Array
from sidelock.harness.records import Json

_POINTS = 600
_SHOWN_TRACES = 5
_CHECKPOINTS = 10
_FEWEST_TRACES = 8
_INFINITE = 1e30  # JSON has no infinity


def number(value: float) -> float:
    return float(f"{min(max(value, -_INFINITE), _INFINITE):.5g}")


def curve(values: Array, first: int = 0) -> Json:
    """The least and the greatest value of each stretch, so that no peak is lost."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), _POINTS // 2))
    kept = sorted({int(s[pick(values[s])]) for s in stretches for pick in (np.argmin, np.argmax)})
    return {"x": [first + at for at in kept], "y": [number(float(values[at])) for at in kept]}


def first_traces(leakage: Leakage) -> list[Json]:
    blocks = leakage.first_order().blocks(rows=range(min(len(leakage.traces), 16 * _SHOWN_TRACES)))
    traces = next((block for block, _ in blocks), np.empty((0, 0)))[:_SHOWN_TRACES]
    return [curve(trace.astype(float), leakage.window.start) for trace in traces]


def stretch(scan: Scan, guesses: Sequence[int], points: range) -> Array:
    """At these points: each target's given guess, and last the strongest of all other guesses."""
    chosen, others = [], []
    targets = np.arange(len(guesses))
    for _, _, sums, values in scan.correlations([len(scan.leakage.traces)], points):
        given = values[targets, guesses]
        values[targets, guesses] = 0
        rest = np.abs(values).max(axis=1)
        if scan.deviations is not None:
            spreads = np.sqrt(sums.spreads()[targets, guesses] / sums.traces)[:, None]
            given, rest = (ratio(each * scan.deviations.max(), spreads) for each in (given, rest))
        chosen.append(given)
        others.append(rest.max(axis=0))
    return np.vstack([np.hstack(chosen), np.hstack(others)])


def correlations(scan: Scan, guesses: Sequence[int]) -> Json:
    parts = scan.by_points("curves", {"guesses": guesses}, partial(stretch, scan, guesses))
    first = scan.leakage.window.start if scan.leakage.order == 1 else 0
    *chosen, others = (curve(row, first) for row in np.hstack(list(parts)))
    return {"guesses": chosen, "others": others}


def ranks(scan: Scan, guesses: Sequence[int], shared: bool) -> Json:
    """The log2 of the rank of these guesses, taken together, against the number of traces."""
    total = len(scan.leakage.traces)
    stops = np.geomspace(min(max(_FEWEST_TRACES, total / 50), total), total, _CHECKPOINTS)
    views = [each[shared] for each in scan.scores(sorted(set(np.rint(stops).astype(int).tolist())))]
    # That leak is linear, so a key and its complement are one candidate.
    alike = [guesses, [guess ^ 0xFF for guess in guesses]] if scan.leakage.next_block else [guesses]
    log2_ranks = (min(map(Ranking(list(view.log_likelihoods)).log2_rank, alike)) for view in views)
    return {"x": [view.traces for view in views], "y": list(map(number, log2_ranks))}
