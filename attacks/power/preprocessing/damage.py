"""Samples that are no measurement: NaN, infinite, or an instrument's code for those."""

from dataclasses import dataclass

import numpy as np

from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.captures.traces.traceset import CHUNK_BYTES, TRACES, Array, TraceSet

_LARGEST = 9.8e37  # SCPI instruments write 9.9e37 for infinity and 9.91e37 for NaN


def is_valid(traces: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.abs(traces) < min(_LARGEST, float(np.finfo(traces.dtype).max)))


def is_usable(valid: Array, window: range) -> Array:
    """For each trace, whether at least half of its window is valid."""
    return np.asarray(2 * valid[:, window.start : window.stop].sum(axis=1) >= len(window))


def tally(traces: TraceSet, window: range, rows: range) -> tuple[Array, Array, int]:
    """For each sample the sum and the number of its valid values, and the unusable traces."""
    stored = traces.arrays[TRACES]
    sums, counts, broken = np.zeros(traces.samples), np.zeros(traces.samples), 0
    step = max(1, CHUNK_BYTES // (traces.samples * stored.dtype.itemsize))
    for start in range(rows.start, rows.stop, step):
        block = stored[start : min(start + step, rows.stop)]
        valid = is_valid(block)
        sums += block.sum(axis=0, where=valid, dtype=float)
        counts += valid.sum(axis=0)
        broken += int((~is_usable(valid, window)).sum())
    return sums, counts, broken


@dataclass(frozen=True)
class Damage:
    """Invalid samples take their mean. A trace with mostly such is left out."""

    samples: int = 0
    traces: int = 0
    means: Array | None = None

    @classmethod
    def of(cls, traces: int, window: range, sums: Array, counts: Array, broken: int) -> "Damage":
        if counts.sum() == traces * len(counts):
            return cls()
        missing = traces * len(window) - counts[window.start : window.stop].sum()
        return cls(int(missing), broken, ratio(sums, counts))

    def mended(self, traces: Array) -> Array:
        return traces if self.means is None else np.where(is_valid(traces), traces, self.means)
