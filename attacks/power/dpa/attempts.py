"""What the search has tried, and which of its attempts the traces cannot tell apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidelock.attacks.power.dpa.scan import Scan
from sidelock.attacks.power.dpa.scores import Scores
from sidelock.attacks.power.preprocessing.layouts import TRANSPOSED, TextLayout
from sidelock.attacks.recovery.methods.ranked.keys import KeySpace
from sidelock.attacks.recovery.methods.ranked.ranking import Ranking
from sidelock.attacks.recovery.methods.ranked.search import RankedSearch

_FEWEST_IN_ORDER = 3  # peaks; two are in order half of the time
_SAME_EVIDENCE = 1e-6  # what adding the same scores in another order can change


@dataclass(eq=False)
class Attempt:
    """One layer's subkeys as one model ranks them. `before` gave the layers before it."""

    scan: Scan
    scores: Scores
    space: KeySpace
    before: "Attempt | None" = None

    @cached_property
    def keys(self) -> RankedSearch:
        return RankedSearch(self.space, self.scores.log_likelihoods)

    @property
    def ranking(self) -> Ranking:
        return self.keys.ranking

    @property
    def tried(self) -> int:
        return self.keys.tried

    @property
    def chain(self) -> list["Attempt"]:
        return [*self.before.chain, self] if self.before else [self]

    @property
    def layout(self) -> TextLayout | None:
        return self.scan.leakage.layout

    @property
    def merit(self) -> tuple[int, float]:
        """The texts as they are stored win a tie."""
        count = sum(int(each.scores.convincing.sum()) for each in self.chain)
        evidence = self.scores.evidence
        return count, evidence - _SAME_EVIDENCE * abs(evidence) * bool(self.layout)

    @property
    def is_sure(self) -> bool:
        """Whether every layer before it was convincing, and its best guesses were taken."""
        if (before := self.before) is None:
            return True
        taken = before.scan.layer.equations_with(dict(enumerate(before.scores.best)))
        is_best = taken == self.scan.layer.equations
        return before.is_sure and is_best and bool(before.scores.convincing.all())

    @property
    def leaks_in_order(self) -> bool:
        """Whether its first subkeys leak one after the other, as a loop over the bytes has them."""
        scores = self.chain[0].scores
        points = scores.at_best(scores.peaks.point)[scores.convincing]
        return len(points) >= _FEWEST_IN_ORDER and bool((np.diff(points) > 0).all())

    def fits_as_well_as(self, other: "Attempt") -> bool:
        return math.isclose(self.scores.evidence, other.scores.evidence, rel_tol=_SAME_EVIDENCE)


@dataclass(frozen=True)
class Found:
    """`pairs` is how many plaintext/ciphertext pairs confirm the key; 0 if there are none."""

    attempt: Attempt
    key: int
    pairs: int = 0
    rank: int = 1
    next_round: bool | None = None
    """Whether it shows this key's subkeys, or others; None if it shows nothing."""


def plausible(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Of attempts that fit alike with their texts in different layouts, those to reckon with.

    Bytes that only change places fit alike in every order. The stored one is believed, unless
    another puts the leaks in order of time. Much software walks the state row by row, so that
    is no sign of transposed texts.
    """
    stored = [each for each in attempts if each.layout is None]
    if not stored:
        return [each for each in attempts if each.leaks_in_order] or list(attempts)
    is_in_order = any(each.leaks_in_order for each in stored)
    return stored + [
        each
        for each in attempts
        if (layout := each.layout)
        and (
            layout.chained
            or (each.leaks_in_order and not is_in_order and layout.name != TRANSPOSED)
        )
    ]
