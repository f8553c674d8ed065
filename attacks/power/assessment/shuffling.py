"""Whether the traces show a fixed group by themselves, though their labels show none.

If traces were shuffled apart from their texts, every t-test is quiet. But a strong leak still parts
them into two clusters, with marks that noise lacks. One has the fixed group's share of the traces,
and a valley parts it from the other. Since its data never changes, it varies less in many
directions, and more in none. And its mean is like one draw from the other cluster, so the squared
distance between them is about the variance that it lacks.

This never sees a trace's label, so it can only withhold a pass. A leak in only a few samples makes
no such clusters, and is left to `mixtures`. A weak one leaves no marks at all.
"""

from collections.abc import Callable, Iterator

import numpy as np

from sidelock.attacks.power.assessment.groups import Schedule
from sidelock.attacks.power.assessment.significance import CLASSIC_THRESHOLD, Family
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.statistics.streaming import TTest, ratio
from sidelock.captures.traces.traceset import Array

_ROWS = (128, 4096)  # fewer show no variance past the threshold, and more add little
_VALUES = 1 << 22
_DIRECTIONS = 4  # principal components, since some may be noise that samples share
_ITERATIONS = 4  # find a component that is strong enough to make clusters
_APART = 3.0  # in standard deviations; the two halves of normal noise are 2.65 apart
_WIDER = 1.2  # the random cluster's spread over the fixed one's, along their difference
_BAND = 0.08  # of the smaller cluster, on each side of a place whose density is measured
_VALLEY = 1.4  # noise that is merely skewed has under 1
_SHARED = 3  # components: an offset, and a tone of hum
_ELSEWHERE = 0.35  # of the lacking variance; ten rounds or sixteen bytes leave half or more
_FEWEST_CALMER = 4  # samples
_DISTANCE = (0.2, 3.5)  # over the lacking variance; clusters along one direction have 4.5 or more


def _directions(values: Array) -> Array:
    """The first principal components, as rows, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((values.shape[1], _DIRECTIONS), np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(values.T @ (values @ basis))[0]
    return basis.T


def _clusterings(values: Array, share: float) -> Iterator[tuple[Array, Array]]:
    """Each trace's place along a direction, and its group if the fixed one lies at the low end."""
    for direction in _directions(values):
        for scores in (values @ direction, values @ -direction):
            groups = scores > np.quantile(scores, share)
            scores = values @ (groups.astype(np.float32) @ values)  # along their difference
            yield scores, scores > np.quantile(scores, share)


def _valley(scores: Array, share: float) -> float:
    """How many times as dense the sparser cluster is at its middle, as the border between them."""
    places = np.array([share, share / 2, (1 + share) / 2])
    band = _BAND * min(share, 1 - share)
    border, *middles = np.quantile(scores, places + band) - np.quantile(scores, places - band)
    return float(ratio(border, np.max(middles)))


def _lacking_elsewhere(values: Array, groups: Array) -> float:
    """The variance that the fixed cluster lacks, outside the random one's principal components."""
    fixed, random = (each - each.mean(axis=0) for each in (values[~groups], values[groups]))
    shared = _directions(random)[:_SHARED]
    fixed, random = (each - each @ shared.T @ shared for each in (fixed, random))
    return float(random.var(axis=0).sum() - fixed.var(axis=0).sum())


def _has_the_marks(values: Array, scores: Array, groups: Array) -> bool:
    fixed, random = scores[~groups].astype(float), scores[groups].astype(float)
    if min(len(fixed), len(random)) < _FEWEST_CALMER:
        return False
    if (random.mean() - fixed.mean()) ** 2 < _APART**2 * (fixed.var() + random.var()) / 2:
        return False
    if random.std() < _WIDER * fixed.std() or _valley(scores, 1 - groups.mean()) < _VALLEY:
        return False
    test = TTest(values.shape[1], 2)
    test.add(values, groups)
    t, (means, variances) = Family(2, values.shape[1]).t_values(test, 2), test.moments(1)
    is_calmer = t < -CLASSIC_THRESHOLD
    if is_calmer.sum() < _FEWEST_CALMER or t.max() > CLASSIC_THRESHOLD:
        return False
    distance = (np.diff(means, axis=0) ** 2 - variances.sum(axis=0) / min(test.counts)).sum()
    lacking = np.diff(variances, axis=0).sum()
    is_like_a_draw = bool(_DISTANCE[0] * lacking < distance < _DISTANCE[1] * lacking)
    return is_like_a_draw and _lacking_elsewhere(values, groups) > _ELSEWHERE * lacking


def clusters(values: Array, share: float) -> Iterator[Array]:
    """For each pair of clusters with the marks, which traces are in the random one."""
    found = _clusterings(values, share) if values.shape[1] >= _FEWEST_CALMER else ()
    return (groups for scores, groups in found if _has_the_marks(values, scores, groups))


def shows_other_groups(
    cleaned: Leakage, schedule: Schedule, splits: Callable[[Array, float], Iterator[Array]]
) -> bool:
    """`splits` finds groups in centred traces, given the fixed one's share."""
    count = len(cleaned.traces)
    length = min(count, _ROWS[1], _VALUES // cleaned.points)
    rows = range((count - length) // 2, (count + length) // 2)
    # A shift makes up the samples at one end, and those would look like clusters of their own.
    margin = min(max(map(abs, cleaned.shift_range() or [0])), cleaned.points // 4)
    points = range(margin, cleaned.points - margin)
    blocks = [block for block, _ in cleaned.blocks(points, rows)]
    if sum(map(len, blocks)) < _ROWS[0]:
        return False
    values = np.vstack(blocks)
    return any(
        # Clusters that follow each other in time are a change at the bench.
        schedule.in_blocks or not Schedule.of(groups.astype(np.uint8)).in_blocks
        for groups in splits(values - values.mean(axis=0), schedule.sizes[0] / count)
    )
