"""Whether one sample shows a fixed group by itself, where too few leak to part whole traces.

At a sample that leaks strongly, the fixed group has only noise, and the other group has its data's
spread as well. Without labels that is a mixture of two normals: a narrow one with the fixed group's
share of the traces, and a wide one. Expectation maximisation finds it.

Sound benches fit two normals too, and each is told by a mark. Noise with long tails overflows the
wide one, and has a core that is narrower than the noise elsewhere. A mask leaves the wide one
hollow, or has other levels as full as the narrow one. Jitter on a slope skews it. Jitter on a
pulse, or an operation that is skipped at random, leaves it all on one side of the narrow one. An
operation that moves shows in the calm traces at another sample. Hum parts the same traces at most
samples.
"""

from collections.abc import Iterator

import numpy as np

from sidelock.attacks.power.assessment.significance import CLASSIC_THRESHOLD, Family
from sidelock.attacks.power.statistics.streaming import TTest
from sidelock.captures.traces.traceset import Array

_LOUDEST = 32  # samples are fitted
_LOUDER = 2.0  # in variance, which chance does not give to so many traces
_FEWEST_ROWS = 500  # fewer do not show the tails
_ITERATIONS = 30
_WIDER = 3.0  # in standard deviations; Laplace noise gives 2.3
_SLACK = 0.05  # of the traces
_SAME_LEVEL = 0.3  # of random bytes may have the fixed one's weight: 70 of 256 have four bits set
_KURTOSIS = (2.2, 3.3)  # of the wide part; a byte's weight has 2.75
_SKEW = 0.5  # of the wide part; a byte's weight has none
_EACH_SIDE = 0.01  # of the wide part; 9 of 256 bytes have more than six bits set
_NARROWEST = 1e-3  # of a sample's variance, so that the fit cannot collapse onto one value
_QUIET = 0.25  # the quantile of the samples' variances that is taken for noise
_OF_THE_NOISE = 0.5  # in variance, which the narrow part must have
_FULLER = 1.5  # than any other level; a byte's commonest weights differ by 1.25
_MOST_PARTED = 0.25  # of the samples
_FEWEST_LEVELS = 5  # in the narrow part; fewer may be an idle level, or a clipped one


def _moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Each value's offset from the weighted mean, and the weighted variance."""
    weights = weights / weights.sum(axis=0)
    offsets = values - (weights * values).sum(axis=0)
    return offsets, (weights * offsets**2).sum(axis=0) + _NARROWEST


def _narrow_part(values: Array, share: float) -> Array:
    """Each value's chance of being in it, starting from the densest stretch of its column."""
    ordered, count = np.sort(values, axis=0), max(1, int(share * len(values) / 2))
    first = (ordered[count:] - ordered[:-count]).argmin(axis=0)[None]
    low, high = (np.take_along_axis(ordered, first + step, axis=0) for step in (0, count))
    chances: Array = ((low <= values) & (values <= high)).clip(1e-9, 1 - 1e-9)
    for _ in range(_ITERATIONS):
        logs = []
        for weights in (chances, 1 - chances):
            offsets, variance = _moments(values, weights)
            misfit = np.log(variance) + offsets**2 / variance
            logs.append(np.log(weights.mean(axis=0)) - misfit / 2)
        chances = 1 / (1 + np.exp((logs[1] - logs[0]).clip(-20, 20)))
    return chances


def _fits(values: Array, chances: Array, share: float, noise: Array) -> Array:
    """For each column, whether its two parts have the sizes and shapes of the two groups."""
    (near, narrow), (far, wide) = (_moments(values, each) for each in (chances, 1 - chances))
    skew, kurtosis = (np.average((far / wide**0.5) ** n, 0, 1 - chances) for n in (3, 4))
    sides = (np.average(way * near > 2 * narrow**0.5, 0, 1 - chances) for way in (1, -1))
    excess = chances.mean(axis=0) - share
    marks = [
        (wide > _WIDER**2 * narrow) & (narrow > _OF_THE_NOISE * noise),
        (_KURTOSIS[0] < kurtosis) & (kurtosis < _KURTOSIS[1]) & (np.abs(skew) < _SKEW),
        np.minimum(*sides) > _EACH_SIDE,
        (excess > -_SLACK) & (excess < _SLACK + _SAME_LEVEL * (1 - share)),
    ]
    return np.asarray(np.all(marks, axis=0))


def _is_the_fullest_level(column: Array, is_wide: Array) -> bool:
    narrow, wide = column[~is_wide], np.sort(column[is_wide])
    if len(np.unique(narrow)) < _FEWEST_LEVELS or len(wide) < _FEWEST_LEVELS:
        return False
    fullest = (np.searchsorted(wide, wide + 2 * narrow.std()) - np.arange(len(wide))).max()
    return bool((np.abs(narrow - narrow.mean()) < narrow.std()).sum() > _FULLER * fullest)


def _is_local(values: Array, is_wide: Array) -> bool:
    """Whether the parts differ in few samples, and the narrow one is the wider in none."""
    test, family = TTest(values.shape[1], 2), Family(2, values.shape[1])
    test.add(values, is_wide)
    t = np.abs([family.t_values(test, order) for order in (1, 2)]).max(axis=0)
    narrow, wide = test.moments(1)[1]
    return bool((t > CLASSIC_THRESHOLD).mean() < _MOST_PARTED and (narrow <= _LOUDER * wide).all())


def calm_shares(values: Array, share: float) -> Iterator[Array]:
    """For each such sample, which of the centred traces are in the wide part."""
    variances = values.var(axis=0)
    noise = np.quantile(variances, _QUIET)
    loudest = np.argsort(-variances)[:_LOUDEST]
    loudest = loudest[variances[loudest] > _LOUDER * noise]
    if len(values) < _FEWEST_ROWS or not len(loudest):
        return
    loud = values[:, loudest].astype(float) / np.sqrt(variances[loudest])
    chances = _narrow_part(loud, share)
    fits = _fits(loud, chances, share, noise / variances[loudest])
    for column, is_wide in zip(loud.T[fits], chances.T[fits] < 0.5, strict=True):
        if _is_the_fullest_level(column, is_wide) and _is_local(values, is_wide):
            yield is_wide
