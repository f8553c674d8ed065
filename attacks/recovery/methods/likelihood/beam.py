"""Guessing the key table by table, and keeping the likeliest combinations.

Each guess starts as a list of its values. Lists are joined when a clue needs several of them,
and the clue then scores or removes each combination. A join that is too large keeps its best.

The share of the likelihood that a cut throws away is the chance, given the clues so far, that
the true key goes with it. The sum of those shares therefore bounds the chance of a miss, and
if nothing is cut, every key that fits is still there.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.likelihood.clues import Array, chances, entropy
from sidelock.attacks.recovery.methods.likelihood.plan import JoinPlan, PlacedClue
from sidelock.attacks.recovery.methods.likelihood.scoring import LANES, Signals, score_pairs

_MOST_KEPT = 1 << 22  # partial keys in one list: a few hundred MB
_CHEAP_BITS = 14  # a join this small takes no time
_ALWAYS_WHOLE = 1 << 10  # cutting a smaller join saves nothing
_CONFIDENT = 0.9  # of the likelihood, for a hunch; a wrong one only costs a turn


@dataclass(frozen=True, eq=False)
class PartialKeys:
    """Values of some guesses, a row for each guess and a column for each candidate, best first."""

    guesses: tuple[int, ...]
    values: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def support(self) -> int:
        return sum(1 << position for position in self.guesses)

    @cached_property
    def shares(self) -> Array:
        return chances(self.scores)

    @cached_property
    def tails(self) -> Array:
        """The share of the candidates from each position on."""
        return np.append(np.cumsum(self.shares[::-1])[::-1], 0.0)

    @cached_property
    def losses(self) -> Array:
        """Rank breaks ties, so that equal scores can be cut anywhere."""
        return np.asarray(self.scores[0] - self.scores + 1e-6 * np.log1p(np.arange(len(self))))

    @cached_property
    def bits(self) -> float:
        return float(entropy(self.scores))


_NOTHING = PartialKeys((), np.zeros((0, 1), np.uint8), np.zeros(1))


class Beam:
    """One search, in which a join tries about `width` combinations at most.

    It also skips the least likely, as long as their share of the likelihood is below `waste`.
    """

    def __init__(self, plan: JoinPlan, width: int, waste: float, effort: Effort) -> None:
        self._plan, self._width, self._waste, self._effort = plan, width, waste, effort
        self.lists = [
            PartialKeys((at,), np.arange(size, dtype=np.uint8)[None], np.zeros(size))
            for at, size in enumerate(1 << len(guess) for guess in plan.guesses)
        ]
        self.cut_share = 0.0
        self.is_complete = True
        self.tried = 0
        self.hunch: dict[int, int] = {}
        """The bits that looked settled when a join first cut most of its likelihood."""
        pending = plan.comparisons
        while pending and self.count:
            parts = self._next_join(pending)
            inside = sum(part.support for part in parts)
            whole = self._join(parts, [c for c in pending if not c.support & ~inside])
            if self.cut_share > 0.5 and not self.hunch:
                self.hunch = self.agreed_bits(_CONFIDENT)
            self.lists = [other for other in self.lists if other not in parts] + [whole]
            pending = [c for c in pending if c.support & ~inside]

    @property
    def count(self) -> int:
        return math.prod(map(len, self.lists))

    def best(self, count: int) -> tuple[Iterator[dict[int, int]], list[float], float]:
        """The likeliest keys, their shares of the likelihood, and the share of all others."""
        if not self.count:
            return iter(()), [], 0.0
        top, rest = _NOTHING, 0.0
        for part in self.lists:
            top, cut = _combine(top, part, count, 0.0)
            rest += cut * (1 - rest)
        guessed = {at: row[None, None] for at, row in zip(top.guesses, top.values, strict=True)}
        signals = Signals(self._plan, 0, slice(1), guessed)
        variables = self._plan.graph.circuit.key_variables
        bits = np.array([np.broadcast_to(signals.bit(2 * v), (1, 1, len(top))) for v in variables])
        keys = (dict(zip(variables, row.tolist(), strict=True)) for row in bits[:, 0, 0].T)
        return keys, (top.shares * (1 - rest)).tolist(), rest

    def agreed_bits(self, share: float | None = None) -> dict[int, int]:
        """Guessed bits that all candidates have, or else that share of the likelihood."""
        agreed = {}
        for part in self.lists:
            for position, values in zip(part.guesses, part.values, strict=True):
                for shift, variable in enumerate(reversed(self._plan.guesses[position])):
                    same = (values ^ values[0]) >> shift & 1 == 0
                    if same.all() or (share and part.shares[same].sum() > share):
                        agreed[variable] = int(values[0]) >> shift & 1
        return agreed

    def _next_join(self, pending: Sequence[PlacedClue]) -> list[PartialKeys]:
        """The lists whose join is cheap, and grows least beyond the longest of them."""
        information: dict[int, float] = {}
        for comparison in pending:
            inside = sum(part.support for part in self.lists if part.support & comparison.support)
            information[inside] = information.get(inside, 0.0) + comparison.information

        def price(inside: int) -> float:
            sizes = [part.bits for part in self.lists if part.support & inside]
            if len(sizes) < 2:
                return -math.inf
            gain = sum(bits for other, bits in information.items() if not other & ~inside)
            growth = max(0.0, sum(sizes) - gain) - max(sizes)
            return growth + 2 * max(0.0, sum(sizes) - max(_CHEAP_BITS, *sizes))

        chosen = min(information, key=price)
        while smaller := [other for other in information if other | chosen == chosen != other]:
            chosen = min(smaller, key=price)  # it filters on the way
        return [part for part in self.lists if part.support & chosen]

    def _note_cut(self, share: float, is_cut: bool) -> None:
        self.cut_share += share
        self.is_complete &= not is_cut

    def _join(self, parts: list[PartialKeys], comparisons: list[PlacedClue]) -> PartialKeys:
        sides = [_NOTHING, _NOTHING]
        for part in sorted(parts, key=len, reverse=True):
            side = sides.pop(0 if len(sides[0]) <= len(sides[1]) else 1)
            both, cut = _combine(side, part, min(self._width, _MOST_KEPT), self._waste)
            self._note_cut(cut, len(both) < len(side) * len(part))
            sides.append(both)
        left, right = sorted(sides, key=len)
        lengths = _staircase(left, right, self._width, self._waste)
        self._note_cut(_share_beyond(left, right, lengths), bool(lengths[-1] < len(right)))
        found: list[tuple[Array, Array, Array]] = []
        held = 0
        for rows, columns in _blocks(lengths):
            self._effort.check()
            guessed = dict(zip(left.guesses, left.values[:, None, rows, None], strict=True))
            guessed |= zip(right.guesses, right.values[:, None, None, columns], strict=True)
            shape = rows.stop - rows.start, columns.stop - columns.start
            pairs, scores = score_pairs(self._plan, comparisons, guessed, shape)
            row, column = rows.start + pairs // shape[1], columns.start + pairs % shape[1]
            found.append((row, column, scores + left.scores[row] + right.scores[column]))
            self.tried += shape[0] * shape[1]
            if (held := held + len(pairs)) > 2 * _MOST_KEPT:
                found, held = [self._trimmed(found)], _MOST_KEPT
        return _paired(left, right, *self._trimmed(found))

    def _trimmed(self, found: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
        rows, columns, scores = map(np.concatenate, zip(*found, strict=True))
        if len(scores) <= _MOST_KEPT:
            return rows, columns, scores
        order = np.argpartition(-scores, _MOST_KEPT)
        self._note_cut(float(chances(scores)[order[_MOST_KEPT:]].sum()), True)
        kept = order[:_MOST_KEPT]
        return rows[kept], columns[kept], scores[kept]


def _paired(
    left: PartialKeys, right: PartialKeys, rows: Array, columns: Array, scores: Array
) -> PartialKeys:
    order = np.argsort(-scores)
    values = np.vstack([left.values.take(rows[order], 1), right.values.take(columns[order], 1)])
    return PartialKeys(left.guesses + right.guesses, values, scores[order])


def _combine(
    left: PartialKeys, right: PartialKeys, width: int, waste: float
) -> tuple[PartialKeys, float]:
    """The likeliest pairs, and the share of the likelihood that the others have."""
    if left is _NOTHING and len(right) <= width:
        return right, 0.0
    left, right = sorted((left, right), key=len)
    lengths = _staircase(left, right, width, waste)
    rows = np.repeat(np.arange(len(left)), lengths)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    pairs = _paired(left, right, rows, columns, left.scores[rows] + right.scores[columns])
    return pairs, _share_beyond(left, right, lengths)


def _staircase(left: PartialKeys, right: PartialKeys, width: int, waste: float) -> Array:
    """How many of the right's to pair with each of the left's, for the likeliest pairs."""
    if len(left) * len(right) <= (min(width, _ALWAYS_WHOLE) if waste else width):
        return np.full(len(left), len(right))

    def within(loss: float) -> Array:
        return np.asarray(np.searchsorted(right.losses, loss - left.losses, side="right"))

    low, high = 0.0, left.losses[-1] + right.losses[-1] + 1
    for _ in range(60):
        lengths = within(middle := (low + high) / 2)
        if (count := lengths.sum()) > width or _share_beyond(left, right, lengths) < waste:
            high = middle
        else:
            low = middle
        if 0.9 * width < count <= width and low == middle:
            break
    return within(high) if within(high).sum() <= width else within(low)


def _share_beyond(left: PartialKeys, right: PartialKeys, lengths: Array) -> float:
    return float(np.sum(left.shares * right.tails[lengths]))


def _blocks(lengths: Array) -> Iterator[tuple[slice, slice]]:
    """Rectangles that cover the staircase, and at most as much again."""
    row, rising = 0, -lengths
    while row < len(lengths) and (length := int(lengths[row])):
        similar = int(np.searchsorted(rising, -((length + 1) // 2), side="right"))
        height = min(similar - row, max(LANES // length, 64))
        step = LANES // height
        for start in range(0, length, step):
            yield slice(row, row + height), slice(start, min(start + step, length))
        row += height
