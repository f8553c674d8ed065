"""The shift, of up to half its length, at which each trace best matches their mean."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sidelock.attacks.power.preprocessing.cleaning import batches, offsets
from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.captures.traces.traceset import Array

SHIFT = np.dtype("<i4")
COST = 16
"""Of a sample here, against one in a plain pass."""
_REFINEMENTS = 3
_USUAL_SHARE = 0.95  # of a trace's samples; the rest may be spikes
_HEADROOM = 2.0  # over those samples' height, for the peaks of the pattern
_CLEARLY_BETTER = 0.5  # of the misfit; slopes alone can mistake one clock cycle for another
_STRAY_SHARE = 0.02  # of traces; fewer out of line are only wild ones


def shifted(traces: Array, shifts: Array, columns: range) -> Array:
    """Those columns of the shifted traces. Their end samples stand for any beyond."""
    margin = int(np.abs(shifts).max(initial=0))
    padded = np.pad(traces, ((0, 0), (margin, margin)), "edge") if len(traces) else traces
    stretches = sliding_window_view(padded, len(columns), axis=1)
    return np.asarray(stretches[np.arange(len(traces)), shifts + margin + columns.start])


def _centred(traces: Array, by_slope: bool) -> Array:
    values = np.asarray(traces, float)
    values = np.diff(values, prepend=values[:, :1]) if by_slope else values
    return np.asarray(values - offsets(values))


class Aligner(NamedTuple):
    """Traces are cut off at `height`, so that a spike cannot lead the match.

    Matching `by_slope` is for hum or a wandering baseline, where those outweigh the pattern.
    """

    reference: Array
    height: float
    by_slope: bool

    @classmethod
    def of(cls, sample: Array) -> "Survey":
        """From some of the traces. Its reference is of half of them: `fitted` makes it of all."""
        survey = cls._tried(sample, by_slope=False)
        if survey.is_jittered:
            other = cls._tried(sample, by_slope=True)
            if other.aligner._misfit(sample) < _CLEARLY_BETTER * survey.aligner._misfit(sample):
                return other
        return survey

    @classmethod
    def _tried(cls, sample: Array, by_slope: bool) -> "Survey":
        """Fitted on every other trace. Tall peaks count as spikes, unless nothing else is there."""
        sizes = np.quantile(np.abs(_centred(sample, by_slope)), [_USUAL_SHARE, 1], axis=1)
        usual, tallest = _HEADROOM * np.median(sizes, axis=1)
        for height in (usual, tallest) if tallest > _HEADROOM**2 * usual else (usual,):
            aligner = cls(sample[0], float(height) or 1.0, by_slope).fitted(sample[::2])
            shifts, scores = aligner._match(sample[1::2] if len(sample) > 1 else sample)
            # The best of so many lags scores less than this, in white noise.
            if has_pattern := np.median(scores) > math.sqrt(2 * math.log(sample.shape[1])):
                break
        strays = 1 - np.unique(shifts, return_counts=True)[1].max() / len(shifts)
        return Survey(aligner, bool(has_pattern), bool(has_pattern and strays > _STRAY_SHARE))

    def levelled(self, traces: Array) -> Array:
        values = (_centred(traces, self.by_slope) / self.height).clip(-1, 1).astype(np.float32)
        return np.asarray(values - values.mean(axis=1, keepdims=True))

    def fitted(self, sample: Array) -> "Aligner":
        """The mean starts as the trace of median energy, which is neither faint nor wild."""
        levelled = self.levelled(sample)
        usual = np.argsort(levelled.std(axis=1))[len(sample) // 2]
        aligner = self._replace(reference=levelled[usual])
        for _ in range(_REFINEMENTS):
            shifts = aligner.shifts(sample)
            moved = shifted(levelled, shifts - int(np.median(shifts)), range(sample.shape[1]))
            aligner = self._replace(reference=moved.mean(axis=0))
        return aligner

    def _misfit(self, sample: Array) -> float:
        """How far the slopes of the aligned traces lie from each other."""
        slopes = _centred(shifted(sample, self.shifts(sample), range(sample.shape[1])), True)
        return float(np.median(np.abs(slopes - np.median(slopes, axis=0))))

    def _match(self, traces: Array) -> tuple[Array, Array]:
        """Each trace's shift, and its match there in standard deviations of white noise's."""
        samples = len(self.reference)
        size, steps = 1 << (samples * 3 // 2).bit_length(), np.arange(samples // 2 * 2 + 1)
        lags = ((steps + 1) // 2 * (1 - steps % 2 * 2)).astype(SHIFT)  # the least wins a tie
        spectrum = np.fft.rfft(self.reference, size).conj()
        shifts, scores = np.zeros(len(traces), SHIFT), np.zeros(len(traces))
        for rows in batches(traces):
            levelled = self.levelled(traces[rows])
            matches = np.fft.irfft(np.fft.rfft(levelled, size) * spectrum, size).take(lags, axis=1)
            shifts[rows] = lags[matches.argmax(axis=1)]
            noise = levelled.std(axis=1) * np.linalg.norm(self.reference)
            scores[rows] = ratio(matches.max(axis=1), noise)
        return shifts, scores

    def shifts(self, traces: Array) -> Array:
        return self._match(traces)[0]


class Survey(NamedTuple):
    """Whether the traces share a pattern, and whether it comes at different times."""

    aligner: Aligner
    has_pattern: bool
    is_jittered: bool
