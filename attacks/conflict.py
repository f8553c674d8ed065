"""Explaining evidence that no key fits: few observations that conflict, and the odd one out."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from sidelock.attacks.effort import Effort, OutOfEffortError
from sidelock.attacks.search import Search
from sidelock.cnf_gen.evidence import Evidence

_SECONDS_A_TRY = 0.5
_SECONDS_IN_ALL = 5.0


def _retry(
    evidence: Evidence, numbers: Collection[int], effort: Effort, seed: int
) -> list[int] | None:
    """A conflict among these observations; empty if a key fits them, None if that is too hard."""
    wanted = set(numbers)
    subset = replace(
        evidence, observations=[o for o in evidence.observations if o.number in wanted]
    )
    try:
        search = Search(subset, effort.limited_to(_SECONDS_A_TRY), seed)
        return [] if next(search.keys(), None) is not None else search.used
    except OutOfEffortError:
        return None


def explanations(
    evidence: Evidence, conflict: list[int], effort: Effort, seed: int
) -> Iterator[tuple[list[int], list[int]]]:
    """Ever better pairs of a proved conflict, and the observations whose removal mends it all."""
    overall = effort.limited_to(_SECONDS_IN_ALL)
    everything = {observation.number for observation in evidence.observations}
    suspects: list[int] = []
    try:
        for number in conflict[::-1]:
            overall.check()
            if number in conflict and len(conflict) > 1:
                conflict = _retry(evidence, set(conflict) - {number}, effort, seed) or conflict
                yield conflict, suspects
        for number in conflict if len(everything) > 1 else ():
            overall.check()
            if _retry(evidence, everything - {number}, effort, seed) == []:
                suspects = [*suspects, number]
                yield conflict, suspects
    except OutOfEffortError:
        return
