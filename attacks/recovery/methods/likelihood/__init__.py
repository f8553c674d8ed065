"""Guessing the key a table at a time, and weighing each partial key by the likelihoods.

`beam` has the search, `guesses` and `plan` its order, `clues` the evidence as tables, and `hints`
approximate scores for leaks that no few guesses reach.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods import Weighing
from sidelock.attacks.recovery.methods.depth_first import RESTART_DELAY, RESTART_WEIGHT
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.verdict.shortlist import Shortlist

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

_WEIGHT = 3.0  # each turn takes four times as long as the last
_SECOND_CHOICE_SECONDS = 0.2  # most leaks fall to the first order of guesses sooner


@dataclass(frozen=True, kw_only=True)
class Guessing(Weighing):
    name: str = "likelihoods"
    weight: float = _WEIGHT
    choice: int = 0
    with_hints: bool = False

    def candidates(self, branch: Branch, search: "Search") -> Iterator[Shortlist | None]:
        from sidelock.attacks.recovery.methods.likelihood.widening import widening_beams

        yield from widening_beams(search, branch.key, self.choice, self.with_hints)


@dataclass(frozen=True, kw_only=True)
class GuessingOn(Guessing):
    """From the bits that exact windows seem to give. Nothing is proved that way."""

    def candidates(self, branch: Branch, search: "Search") -> Iterator[Shortlist | None]:
        from sidelock.attacks.recovery.methods.likelihood.widening import widening_beams

        known, turns = branch.key, iter(list[Shortlist]())
        while True:
            if len(search.deepest) > len(known):
                known, turns = search.deepest, widening_beams(search, search.deepest, 0, False)
            yield next(turns, None)


def _applies(knowledge: Knowledge) -> bool:
    return knowledge.evidence is not None and knowledge.evidence.has_likelihoods


def guessing(knowledge: Knowledge) -> Guessing | None:
    return Guessing() if _applies(knowledge) else None


def from_another_round_key(knowledge: Knowledge) -> Guessing | None:
    if not (_applies(knowledge) and knowledge.graph.key_nodes):
        return None
    return Guessing(choice=1, delay=_SECOND_CHOICE_SECONDS, is_long_shot=True)


def with_hints(knowledge: Knowledge) -> Guessing | None:
    move = Guessing(with_hints=True, delay=_SECOND_CHOICE_SECONDS, is_long_shot=True)
    return move if _applies(knowledge) else None


def after_exact_windows(knowledge: Knowledge) -> Guessing | None:
    """It has nothing to do until the depth-first search has had a turn, so it keeps that pace."""
    return GuessingOn(weight=RESTART_WEIGHT, delay=RESTART_DELAY) if _applies(knowledge) else None
