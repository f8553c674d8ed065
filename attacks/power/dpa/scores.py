"""From correlations to how likely each guess is, and whether the best deserves belief."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from sidelock.attacks.power.models.hypotheses import Model
from sidelock.attacks.power.models.layers import Layer
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.spread import shares
from sidelock.attacks.power.statistics.streaming import Correlation, ratio
from sidelock.attacks.vectors import WIDTH
from sidelock.captures.traces.traceset import Array
from sidelock.harness.records import Json

SIGNIFICANCE = 1e-3
SUMS_BYTES = 192 << 20
_FEW_TRACES = 1000
_COST = 4  # of a point in sums by class, against a plain pass
_LEAD = 2.0  # in z; for a significant peak, odds of over 1,000 against the runner-up
_PRIOR_VARIANCE = 15.0  # of a real leak's z-score, when it is near the limit of detection
_SHRINK = _PRIOR_VARIANCE / (1 + _PRIOR_VARIANCE)
_ROUNDING = 1e-9
_FEW_VALUES = 0.75  # of those that a label could have
_GHOST_DIMENSIONS = 48  # of a label's classes, the most that one wrong guess is taken to explain


def _widest(leakage: Leakage, bytes_a_point: int) -> int:
    # A pass over a few traces costs less than the system takes to hand out fresh memory.
    budget = SUMS_BYTES if len(leakage.traces) > _FEW_TRACES else SUMS_BYTES // 8
    return max(1, budget // (bytes_a_point * WIDTH)) * WIDTH


def windows(leakage: Leakage, bytes_a_point: int, points: range) -> Iterator[range]:
    """Parts of those points with sums that fit in memory. Each takes one pass over the set."""
    most = _widest(leakage, bytes_a_point)
    return (points[start : start + most] for start in range(0, len(points), most))


def stretches(leakage: Leakage, bytes_a_point: int) -> list[range]:
    """The points in parts. Parts by traces would each send back more sums than they had samples."""
    values = len(leakage.traces) * leakage.points * _COST
    return shares(leakage.origin, leakage.points, values, [_widest(leakage, bytes_a_point), WIDTH])


def z_squared(correlation: Array, traces: Array | int) -> Array:
    """Of the normal score with the same tail as Student's t (Wallace, 1959)."""
    return np.asarray(
        np.maximum(traces - 2.5, 0) * -np.log1p(-np.minimum(correlation**2, 1 - 1e-12))
    )


class Peaks(NamedTuple):
    """targets by guesses: a correlation, its point, and what the labels explain at that point."""

    correlation: Array
    point: Array
    explained: Array


@dataclass(frozen=True)
class Scores:
    """`shared` if all targets are taken to leak at one point with one sign, as hardware does.

    Such scores keep those with a point for each guess, as `own`: a rival may be elsewhere.
    """

    peaks: Peaks
    shared: bool
    allowed: Array
    traces: int
    points: int
    classes: Array
    variety: Array
    own: "Scores | None" = None
    was_tied: bool = False

    @cached_property
    def _z_squared(self) -> Array:
        return np.where(self.allowed, z_squared(self.peaks.correlation, self.traces), -np.inf)

    @cached_property
    def log_likelihoods(self) -> Array:
        return _SHRINK * self._z_squared / 2

    @cached_property
    def best(self) -> list[int]:
        return [int(guess) for guess in self._z_squared.argmax(axis=1)]

    def at_best(self, values: Array) -> Array:
        return np.asarray(values[np.arange(len(values)), self.best])

    def are_first(self, guesses: Array) -> Array:
        """For each target, whether no guess fits better than this one, but for rounding."""
        given = self._z_squared[np.arange(len(guesses)), guesses]
        return np.asarray(given > (1 - _ROUNDING) * self.at_best(self._z_squared))

    def _chances(self, squared_scores: Array, points: int) -> Array:
        """Of each target's score on noise, over all guesses and points (Bonferroni)."""
        tails = [math.erfc(math.sqrt(z2 / 2)) for z2 in squared_scores]
        return np.asarray(np.minimum(tails * self.allowed.sum(axis=1) * points, 1.0))

    @cached_property
    def _ghosts(self) -> Array:
        """targets by guesses: where the label leaks far more than the guess explains.

        Any leak of the text, such as its crossing a bus, correlates with some wrong guess, and
        with enough traces does so beyond doubt. The right guess explains far more of its peak.
        """
        classes = self.classes[:, None]
        fitted, spare = self.peaks.correlation**2, np.maximum(classes - 2, 0)
        by_chance = (1 - fitted) * (spare + 2 * np.sqrt(2 * spare)) / max(self.traces - 2, 1)
        unexplained = self.peaks.explained - fitted - by_chance
        return np.asarray(unexplained > fitted * np.maximum(classes / _GHOST_DIMENSIONS, 1))

    @property
    def ghosts(self) -> Array:
        return self.at_best(self._ghosts)

    @cached_property
    def flukes(self) -> Array:
        """Where the label has so few values that some guess would fit any leak of it.

        With decimal digits for texts, say, more traces only measure the same ten means again. Then
        the fit must be significant with those means as the only observations: over all guesses,
        and for most targets over all points too.
        """
        is_few = self.variety < min(self.traces / 2, _FEW_VALUES * self.allowed.shape[1])
        share = ratio(self.at_best(self.peaks.correlation) ** 2, self.at_best(self.peaks.explained))
        fits = z_squared(np.sqrt(share), self.variety)
        model_holds = (self._chances(fits, self.points) < SIGNIFICANCE).mean() > 0.5
        chances = self._chances(fits, 1 if model_holds else self.points)
        return np.asarray(is_few & (chances >= SIGNIFICANCE))

    @cached_property
    def _z(self) -> Array:
        return np.asarray(np.sqrt(np.maximum(self._z_squared, 0)))

    @cached_property
    def _credible(self) -> Array:
        """targets by guesses: significant over all guesses and points, and no ghost."""
        tails = SIGNIFICANCE / (2 * self.allowed.sum(axis=1) * self.points)
        least = np.array([-NormalDist().inv_cdf(tail) for tail in tails])
        return np.asarray((self._z > least[:, None]) & ~self._ghosts)

    @cached_property
    def _rivalled(self) -> Array:
        """Where another guess fits as well with the other sign, or at another point.

        A linear leak gives every subkey such a rival, its complement. If only a few have one, the
        others have settled the sign and the point.
        """
        own, is_credible = self.own or self, self.at_best(self._credible)
        rivals = own._credible & (own._z > self.at_best(self._z)[:, None] - _LEAD)
        rivals[np.arange(len(rivals)), self.best] = False
        has_one = rivals.any(axis=1) & is_credible
        return np.asarray(has_one & (2 * has_one.sum() > is_credible.sum()))

    @cached_property
    def convincing(self) -> Array:
        second, first = np.sort(self._z, axis=1)[:, -2:].T
        is_ahead = (first - second > _LEAD) & ~self._rivalled
        return np.asarray(self.at_best(self._credible) & is_ahead & ~self.flukes)

    def untied(self) -> list["Scores"]:
        """If subkeys would stand out but for one rival each: the scores with either left out.

        One sign, or else one end of the trace, wins for all of them.
        """
        if self.own is not None:
            return self.own.untied()
        order = np.argsort(-self._z, axis=1)[:, :3]
        if order.shape[1] < 3:
            return []
        first, second, third = np.take_along_axis(self._z, order, axis=1).T
        credible, signs, points = (
            np.take_along_axis(each, order[:, :2], axis=1)
            for each in (self._credible, self.peaks.correlation > 0, self.peaks.point)
        )
        is_tied = credible.all(axis=1) & (first - second <= _LEAD) & (second - third > _LEAD)
        if not is_tied.any() or not (is_tied | self.convincing).all():
            return []
        tied, found = np.flatnonzero(is_tied), []
        losers = np.argsort(signs * self.points - points, axis=1)
        for side in (0, 1):
            correlation = self.peaks.correlation.copy()
            correlation[tied, order[tied, losers[tied, side]]] = 0
            peaks = self.peaks._replace(correlation=correlation)
            found.append(replace(self, peaks=peaks, was_tied=True))
        return found

    @cached_property
    def evidence(self) -> float:
        """A lower bound on the log of the Bayes factor for a leak, against noise."""
        chances = np.logaddexp.reduce(self.log_likelihoods, axis=1) - np.log(self.allowed.sum(1))
        modelled = np.abs(self.peaks.correlation).max(axis=1) > 0
        factors = (chances - math.log1p(_PRIOR_VARIANCE) / 2)[modelled & ~self.ghosts]
        places = math.log(2 * self.points) if self.shared else len(factors) * math.log(self.points)
        return float(factors.sum() - places)

    @property
    def shows_a_leak(self) -> bool:
        return bool(self.evidence > -math.log(SIGNIFICANCE / 100))


class _Strongest(NamedTuple):
    """Of some points: each guess's `own` peak, and the `shared` one with its `total` score."""

    own: Peaks
    shared: Peaks
    total: float
    traces: int
    classes: Array
    variety: Array

    def joined(self, later: "_Strongest") -> "_Strongest":
        stays = np.abs(self.own.correlation) >= np.abs(later.own.correlation)
        own = Peaks(*(np.where(stays, a, b) for a, b in zip(self.own, later.own, strict=True)))
        return (self if self.total >= later.total else later)._replace(own=own)


class Scan:
    """One model's correlations with every point, reduced to their peaks.

    With each point's standard `deviations`, points are compared by their difference of means (the
    slope, for a model of several bits), and not by correlation; it is then given in units of the
    noisiest point.
    """

    def __init__(
        self, leakage: Leakage, layer: Layer, model: Model, deviations: Array | None = None
    ) -> None:
        self.leakage, self.layer, self.model, self.deviations = leakage, layer, model, deviations
        guesses = range(max(len(target.table.values) for target in layer.targets))
        self._allowed = np.array([list(map(target.allows, guesses)) for target in layer.targets])
        self._bytes_a_point = 8 * len(guesses) * sum(3 + h.mask_bits for h in model.hypotheses)

    def by_points(
        self, name: str, arguments: Json, perform: Callable[[range], Any]
    ) -> Iterator[Any]:
        model = [self.model.name, self.model.hypotheses, self.model.masks]
        scan = {"layer": self.layer.description(), "model": model, "deviations": self.deviations}
        ranges = stretches(self.leakage, self._bytes_a_point)
        return self.leakage.in_parts(name, arguments | {"scan": scan}, ranges, perform)

    def correlations(
        self, stops: Sequence[int], points: range
    ) -> Iterator[tuple[int, range, Correlation, Array]]:
        """For each window and each index of `stops`, the correlations over that many traces."""
        leakage, spreads = self.leakage, dict[int, Array]()
        for window in windows(leakage, self._bytes_a_point, points):
            sums = Correlation(self.model.hypotheses, len(window), leakage.threads)
            for index, (start, stop) in enumerate(zip([0, *stops], stops, strict=False)):
                for block, texts in leakage.blocks(window, range(start, stop)):
                    sums.add(block, *self.layer.data(texts[self.layer.end], self.model.masks))
                if sums.traces:
                    if index not in spreads:
                        spreads[index] = sums.spreads()
                    values = sums.result(spreads[index])
                    values[~self._allowed] = 0
                    if self.deviations is not None and self.deviations.any():
                        values *= self.deviations[window] / self.deviations.max()
                    yield index, window, sums, values

    def peaks(self, stops: Sequence[int], points: range) -> list[_Strongest]:
        """Among these points, for each of `stops` that leaves any traces."""
        found: dict[int, _Strongest] = {}
        for index, window, sums, values in self.correlations(stops, points):
            explained = sums.explained()
            if self.deviations is not None and self.deviations.any():
                explained *= (self.deviations[window] / self.deviations.max()) ** 2
            places = np.array([np.abs(target).argmax(axis=1) for target in values])
            own = _peaks(values, explained, places, window)
            tops = np.array([values.max(axis=1), values.min(axis=1)])
            squares = z_squared(tops, sums.traces)
            if self.leakage.next_block:  # a few bytes of the pad leak more strongly elsewhere
                squares = np.sort(squares, axis=1)[:, : len(values) // 2]
            totals = squares.sum(axis=1)
            negative, point = divmod(int(totals.argmax()), len(window))
            shared = _peaks(values, explained, np.full_like(own.point, point), window)
            shared.correlation[(shared.correlation < 0) != negative] = 0
            labels = sums.classes_seen(), sums.variety()
            here = _Strongest(own, shared, float(totals.max()), sums.traces, *labels)
            found[index] = found[index].joined(here) if index in found else here
        return list(found.values())

    def scores(self, stops: Sequence[int]) -> list[list[Scores]]:
        """For each of `stops` that leaves any traces: with a point for each guess, and shared."""
        parts = (
            [_Strongest(Peaks(*own), Peaks(*shared), *rest) for own, shared, *rest in part]
            for part in self.by_points("peaks", {"stops": stops}, partial(self.peaks, stops))
        )
        found = []
        for own, shared, _, traces, classes, variety in reduce(_joined, parts):
            scores = Scores(
                own, False, self._allowed, traces, self.leakage.points, classes, variety
            )
            found.append([scores, replace(scores, peaks=shared, shared=True, own=scores)])
        return found


def _joined(earlier: list[_Strongest], later: list[_Strongest]) -> list[_Strongest]:
    return [one.joined(other) for one, other in zip(earlier, later, strict=True)]


def _peaks(values: Array, explained: Array, points: Array, window: range) -> Peaks:
    correlation = np.take_along_axis(values, points[:, :, None], axis=2)[:, :, 0]
    return Peaks(correlation, points + window.start, np.take_along_axis(explained, points, axis=1))
