"""The shift, of up to half its length, at which each trace best matches their mean."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sidelock.attacks.power.cleaning import batches, offsets
from sidelock.attacks.power.statistics import ratio
from sidelock.captures.traces.traceset import Array

SHIFT = np.dtype("<i4")
COST = 16
"""Of a sample here, against one in a plain pass."""
_REFINEMENTS = 3
_USUAL_SHARE = 0.95  # of a trace's samples; the rest may be spikes
_HEADROOM = 2.0  # over those samples' height, for the peaks of the pattern
_STRAY_SHARE = 0.02  # of traces; fewer out of line are only wild ones


def shifted(traces: Array, shifts: Array, columns: range) -> Array:
    """Those columns of the shifted traces. Their end samples stand for any beyond."""
    margin = int(np.abs(shifts).max(initial=0))
    padded = np.pad(traces, ((0, 0), (margin, margin)), "edge") if len(traces) else traces
    stretches = sliding_window_view(padded, len(columns), axis=1)
    return np.asarray(stretches[np.arange(len(traces)), shifts + margin + columns.start])


def _levelled(traces: Array, height: float) -> Array:
    """In units of `height`, and cut off there, so that a spike cannot lead the match."""
    values = np.asarray(traces, float)
    values = ((values - offsets(values)) / height).clip(-1, 1).astype(np.float32)
    return np.asarray(values - values.mean(axis=1, keepdims=True))


class Aligner(NamedTuple):
    reference: Array
    height: float

    @classmethod
    def of(cls, sample: Array) -> tuple["Aligner", bool]:
        """From some of the traces; and whether they share a pattern that is out of line.

        Tall peaks count as spikes, unless the traces have no other pattern.
        """
        values = np.asarray(sample, float)
        sizes = np.quantile(np.abs(values - offsets(values)), [_USUAL_SHARE, 1], axis=1)
        for height in _HEADROOM * np.median(sizes, axis=1):
            trial = cls._fitted(sample[::2], float(height) or 1.0)
            shifts, scores = trial._match(sample[1::2] if len(sample) > 1 else sample)
            # The best of so many lags scores less than this, in white noise.
            if has_pattern := np.median(scores) > math.sqrt(2 * math.log(sample.shape[1])):
                break
        strays = 1 - np.unique(shifts, return_counts=True)[1].max() / len(shifts)
        return cls._fitted(sample, trial.height), bool(has_pattern and strays > _STRAY_SHARE)

    @classmethod
    def _fitted(cls, sample: Array, height: float) -> "Aligner":
        """The mean starts as the trace of median energy, which is neither faint nor wild."""
        levelled = _levelled(sample, height)
        aligner = cls(levelled[np.argsort(levelled.std(axis=1))[len(sample) // 2]], height)
        for _ in range(_REFINEMENTS):
            shifts = aligner.shifts(sample)
            moved = shifted(levelled, shifts - int(np.median(shifts)), range(sample.shape[1]))
            aligner = cls(moved.mean(axis=0), height)
        return aligner

    def _match(self, traces: Array) -> tuple[Array, Array]:
        """Each trace's shift, and its match there in standard deviations of white noise's."""
        samples = len(self.reference)
        size, steps = 1 << (samples * 3 // 2).bit_length(), np.arange(samples // 2 * 2 + 1)
        lags = ((steps + 1) // 2 * (1 - steps % 2 * 2)).astype(SHIFT)  # the least wins a tie
        spectrum = np.fft.rfft(self.reference, size).conj()
        shifts, scores = np.zeros(len(traces), SHIFT), np.zeros(len(traces))
        for rows in batches(traces):
            levelled = _levelled(traces[rows], self.height)
            matches = np.fft.irfft(np.fft.rfft(levelled, size) * spectrum, size).take(lags, axis=1)
            shifts[rows] = lags[matches.argmax(axis=1)]
            noise = levelled.std(axis=1) * np.linalg.norm(self.reference)
            scores[rows] = ratio(matches.max(axis=1), noise)
        return shifts, scores

    def shifts(self, traces: Array) -> Array:
        return self._match(traces)[0]
