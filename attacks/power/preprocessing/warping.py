"""Alignment within a trace, for random delays and a clock that drifts.

Each sample of a reference is matched to the trace's sample some lag away. The Viterbi algorithm
finds the lags with the least squared error, where each change of lag has a price, so that the path
follows the pattern and not the noise.
"""

from typing import NamedTuple

import numpy as np

from sidelock.attacks.power.preprocessing.alignment import Aligner
from sidelock.attacks.power.preprocessing.cleaning import Bounds, batches
from sidelock.captures.traces.traceset import Array
from sidelock.harness.compiled import kernel

_REACH = 63  # samples either way; each lag costs time, and its number must fit a byte
_REFINEMENTS = 4
_FITTED_TRACES = 64  # their median has a sixth of one trace's noise
# In units of the noise's variance. Noise seldom gains so much by a change.
_STEP, _JUMP = 8.0, 24.0
_WORST_ERROR = 16.0  # of one sample; it may be a spike
_LEAST_NOISE = 1e-6  # as a variance, against the height of the pattern
_CALMER = 0.6  # of its spread, for a sample to have been out of line
_FEWEST_CALMED = 0.05  # of the samples, for warping to be worth a step


@kernel
def _paths(padded: Array, reference: Array, places: Array) -> None:
    """places[trace, sample]: the column of `padded` that matches. The noise's variance is 1."""
    samples = len(reference)
    lags = padded.shape[1] - samples + 1
    came_from = np.empty((samples, lags), np.uint8)
    costs, before = np.empty(lags + 2, np.float32), np.empty(lags + 2, np.float32)
    for row in range(len(padded)):
        costs[:], before[:] = np.inf, np.inf
        costs[1:-1] = _STEP
        costs[1 + lags // 2], best = 0, lags // 2
        for sample in range(samples):
            costs, before = before, costs
            lowest, least, source = before[best + 1], np.inf, best
            for lag in range(lags):
                cost, origin = before[lag + 1] - lowest, lag
                if before[lag] - lowest + _STEP < cost:
                    cost, origin = before[lag] - lowest + _STEP, lag - 1
                if before[lag + 2] - lowest + _STEP < cost:
                    cost, origin = before[lag + 2] - lowest + _STEP, lag + 1
                if cost > _JUMP:
                    cost, origin = _JUMP, source
                cost += min((padded[row, sample + lag] - reference[sample]) ** 2, _WORST_ERROR)
                costs[lag + 1], came_from[sample, lag] = cost, origin
                if cost < least:
                    least, best = cost, lag
        for sample in range(samples - 1, -1, -1):
            places[row, sample] = sample + best
            best = came_from[sample, best]


class Warper(NamedTuple):
    """It matches traces, as `aligner` levels them, to its reference. `noise` is a variance."""

    aligner: Aligner
    noise: float

    @classmethod
    def of(cls, sample: Array, height: float) -> "Warper | None":
        """From some traces, aligned as wholes. None if it would line them up no better."""
        sample = sample[:: max(1, len(sample) // _FITTED_TRACES)]
        aligner = Aligner(sample[0], height, by_slope=False)
        levelled = aligner.levelled(sample)
        before = Bounds.of(levelled)
        # A mean would be blurred where the traces are out of line, so start from the nearest one.
        nearest = np.abs(levelled - before.centre).sum(axis=1).argmin()
        calmest = np.quantile(before.spread, _FEWEST_CALMED)
        warper = cls(aligner._replace(reference=levelled[nearest]), float(calmest**2))
        for _ in range(_REFINEMENTS):
            after = Bounds.of(aligner.levelled(warper(sample)))
            noise = float(np.median(after.spread) ** 2)
            warper = cls(aligner._replace(reference=after.centre), noise)
        calmed = (after.spread < _CALMER * before.spread).mean()
        return warper if calmed > _FEWEST_CALMED else None

    def __call__(self, traces: Array) -> Array:
        samples, warped = traces.shape[1], np.empty_like(traces)
        reach, scale = min(_REACH, samples // 4), np.float32(max(self.noise, _LEAST_NOISE) ** -0.5)
        for rows in batches(traces):
            levelled = self.aligner.levelled(traces[rows]) * scale
            places = np.empty(levelled.shape, np.int32)
            padded = np.pad(levelled, ((0, 0), (reach, reach)), "edge")
            _paths(padded, self.aligner.reference * scale, places)
            warped[rows] = np.take_along_axis(
                traces[rows], (places - reach).clip(0, samples - 1), 1
            )
        return warped
