"""Traces without what would swamp a leak: blank rows, wild values, and an offset in each trace.

Nothing here sees a text or a group, so it cannot make a leak where there is none.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.captures.traces.traceset import TRACES, Array, TraceSet

TRIMMED_AT = 3.0
"""In standard deviations. It costs a test of normal noise under 1% of its power."""
_MAD_TO_DEVIATION = 1.4826  # for normal noise
_OFFSET_SAMPLES = 63  # their median is within a sixth of the noise of the offset
_CACHED_VALUES = 1 << 17  # so that one step finds the last one's result in the cache
_LIVELY_CHANGES = 8  # if a usual trace has so many, one in thousands has none by chance
_FEWEST_SAMPLES = 4  # fewer are often equal by chance
_PROBE_ROWS = 64


def batches(block: Array, fewest: int = 1) -> Iterator[slice]:
    """Its rows, a few at a time."""
    step = max(fewest, _CACHED_VALUES // block.shape[1])
    return (slice(start, start + step) for start in range(0, len(block), step))


def is_flat(traces: Array) -> Array:
    """For each trace, whether all of its samples are equal."""
    first = traces[:, 0]
    flat = (first == traces[:, -1]) & (first == traces[:, traces.shape[1] // 2])
    flat[flat] = (traces[flat] == first[flat, None]).all(axis=1)
    return np.asarray(flat)


def flat_means_blank(traces: TraceSet) -> bool:
    """Whether the other traces vary so much that a flat one was never recorded."""
    if traces.samples < _FEWEST_SAMPLES:
        return False
    for chunk in traces.chunks([TRACES]):
        if len(rows := np.flatnonzero(~is_flat(chunk[TRACES]))[:_PROBE_ROWS]):
            lively = chunk[TRACES][rows]
            changes = np.median((lively[:, 1:] != lively[:, :-1]).sum(axis=1))
            return bool(changes >= min(_LIVELY_CHANGES, traces.samples - 1))
    return False


def offsets(traces: Array) -> Array:
    """A column with each trace's median, from a few of its samples."""
    some = np.sort(traces[:, :: max(1, traces.shape[1] // _OFFSET_SAMPLES)], axis=1)
    return some[:, some.shape[1] // 2, None]


class Bounds(NamedTuple):
    """Each column's median and spread, which a minority of wild values cannot move."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, sample: Array) -> "Bounds":
        real, count = np.result_type(sample.dtype, np.float32), len(sample)
        columns = np.sort(np.ascontiguousarray(sample.T, real))
        centre = columns[:, count // 2].copy()
        distances = np.sort(np.abs(columns - centre[:, None]))
        # Coarse steps leave most values at the median: only the others show the spread.
        middle = np.minimum((count + (distances == 0).sum(axis=1)) // 2, count - 1)
        spread = _MAD_TO_DEVIATION * distances[np.arange(len(centre)), middle]
        usual = np.median(spread[spread > 0]) if spread.any() else 1
        return cls(centre, np.where(spread > 0, spread, usual).astype(real))

    def __call__(self, block: Array) -> Array:
        """In standard deviations from the median, trimmed. A spread of 0 silences its column."""
        with np.errstate(over="ignore"):
            values = block - self.centre
            values *= ratio(1, self.spread).astype(values.dtype)
        return np.asarray(values.clip(-TRIMMED_AT, TRIMMED_AT, out=values), np.float32)


class Cleaning(NamedTuple):
    """Trims each sample. With a `usual` trace, it first takes away each trace's offset from it."""

    bounds: Bounds
    usual: Array | None = None

    @classmethod
    def of(cls, sample: Array, levelled: bool) -> "Cleaning":
        bounds = Bounds.of(sample)
        if not levelled:
            return cls(bounds)
        return cls(Bounds.of(_levelled(sample, bounds.centre)), bounds.centre)

    def __call__(self, block: Array) -> Array:
        cleaned = np.empty(block.shape, np.float32)
        for rows in batches(block):
            part = block[rows] if self.usual is None else _levelled(block[rows], self.usual)
            cleaned[rows] = self.bounds(part)
        return cleaned


def _levelled(traces: Array, usual: Array) -> Array:
    deviations = traces - usual
    deviations -= offsets(deviations)
    return np.asarray(deviations)
