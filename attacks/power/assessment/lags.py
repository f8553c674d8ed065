"""Lags at which the traces might follow their groups, if a row was lost or doubled.

Features and their squares are correlated with the groups of other rows: of near rows in all
traces, and of far rows in one stretch of them, by FFT. That only proposes lags. Each must then pass
the t-tests.
"""

import numpy as np

from sidelock.attacks.power.assessment.features import Features
from sidelock.attacks.power.assessment.groups import around
from sidelock.attacks.power.assessment.significance import threshold
from sidelock.attacks.power.preprocessing.cleaning import Bounds, batches
from sidelock.attacks.power.preprocessing.leakage import ROW, Leakage
from sidelock.attacks.power.statistics.streaming import ratio
from sidelock.captures.traces.traceset import GROUP, Array, Rows

_REACH = 8  # of the near lags; each costs two products a feature
_MOST_SUMS = 1 << 22  # so very long traces get fewer near lags
_STRETCH_VALUES = 1 << 22
_STRETCH_ROWS = 1 << 14
_FEWEST_ROWS = 64  # in a stretch; fewer show nothing past the threshold
_WASTED_PASSES = 0.02  # the chance that noise proposes a lag
_OUTLYING = 6.0  # standard deviations, of one lag's mean square among all the lags'
_SIGNS = np.array([1, -1, 0], np.float32)


class NearLags:
    """For each lag, sums of the features and their squares, signed by the group at that lag."""

    def __init__(self, features: int) -> None:
        self._reach = max(1, min(_REACH, _MOST_SUMS // (4 * features)))
        self._lags = np.arange(-self._reach, self._reach + 1)
        # The first column is of a feature that is 1. The last two rows have no signs: they are
        # the plain sums, and those of the squares.
        self.sums = np.zeros((len(self._lags) + 2, 1 + 2 * features))

    def add(self, features: Array, rows: Array, groups: Rows) -> None:
        first = int(rows[0]) - self._reach
        labels = around(groups, first, int(rows[-1]) + self._reach + 1)
        ones = np.ones(len(rows), np.float32)
        signs = np.vstack([_SIGNS[labels[self._lags[:, None] + rows - first]], ones])
        values = np.hstack([ones[:, None], features, features * features])
        self.sums[:-1] += signs @ values
        self.sums[-1] += np.einsum("tf,tf->f", values, values)

    def state(self) -> Array:
        return self.sums.astype(np.float32)

    def proposals(self) -> list[int]:
        signed, (total, squares), count = self.sums[:-2], self.sums[-2:], self.sums[-1, 0]
        covariances = signed - signed[:, :1] * total / count
        spreads = np.outer(1 - (signed[:, 0] / count) ** 2, squares - total**2 / count)
        return _proposed(self._lags, ratio(covariances, np.sqrt(np.maximum(spreads, 0))))


def far_proposals(cleaned: Leakage, features: Features) -> list[int]:
    count = len(cleaned.traces)
    width = 2 * features.width
    length = min(count, _STRETCH_ROWS, _STRETCH_VALUES // width)
    if length < _FEWEST_ROWS:
        return []
    start, reach = (count - length) // 2, length // 2
    columns = np.zeros((width, length), np.float32)
    for block, texts in cleaned.blocks(rows=range(start, start + length)):
        values = np.hstack([plain := features(block), plain * plain])
        columns[:, texts[ROW] - start] = (values - values.mean(axis=0)).T
    labels = around(cleaned.traces.arrays[GROUP], start - reach, start + length + reach)
    signs = _SIGNS[labels]
    signs -= (signs != 0) * signs[signs != 0].mean()
    size = 1 << (len(signs) - 1).bit_length()
    spectrum = np.fft.rfft(signs, size)
    scores = np.empty((width, 2 * reach + 1), np.float32)
    for some in batches(columns):
        sums = np.fft.irfft(np.fft.rfft(columns[some], size).conj() * spectrum, size)
        noise = np.linalg.norm(columns[some], axis=1, keepdims=True) * signs[signs != 0].std()
        scores[some] = sums[:, : 2 * reach + 1] * ratio(1, noise)
    return _proposed(np.arange(-reach, reach + 1), scores.T)


def _proposed(lags: Array, scores: Array) -> list[int]:
    """From lags by features: the lag of the highest score, and the one with the most in all."""
    squares = scores * scores
    squares[lags == 0] = squares[0]  # that lag has been tested
    peaks, means = squares.max(axis=1), squares.mean(axis=1)
    found = []
    if peaks.max() > threshold(scores.size, _STRETCH_ROWS, _WASTED_PASSES) ** 2:
        found.append(int(lags[peaks.argmax()]))
    usual = Bounds.of(means[:, None])
    if means.max() > usual.centre[0] + _OUTLYING * usual.spread[0]:
        found.append(int(lags[means.argmax()]))
    return found
