"""Explaining evidence that no key fits: few observations that conflict, and the odd one out."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import takewhile

from sidelock.attacks.recovery.effort import Effort, OutOfEffortError
from sidelock.attacks.recovery.search import Search
from sidelock.cnf_gen.circuit import PLAINTEXT
from sidelock.cnf_gen.evidence import Evidence, Observation

_SECONDS_A_TRY = 0.5
_SECONDS_A_PASS = 3.0


def with_lenders(evidence: Evidence, numbers: Collection[int]) -> list[int]:
    """In a message, a block's input may rest on the block before it."""
    wanted = set(numbers)
    lenders = (o.number - 1 for o in evidence.observations if o.chained and o.number in wanted)
    return sorted(wanted.union(lenders))


def _without(evidence: Evidence, number: int) -> Iterator[Observation]:
    for observation in evidence.observations:
        if observation.number == number + 1 and observation.chained:
            own = {name: value for name, value in observation.wires.items() if name != PLAINTEXT}
            yield Observation(observation.number, own, inexact=observation.inexact)
        elif observation.number != number:
            yield observation


def _retry(subset: Evidence, effort: Effort, seed: int) -> list[int] | None:
    """A conflict among these observations; empty if a key fits them, None if that is too hard."""
    try:
        search = Search(subset, effort, seed)
        return [] if next(search.keys(), None) is not None else search.used
    except OutOfEffortError:
        return None


def explanations(
    evidence: Evidence,
    used: list[int],
    effort: Effort,
    seed: int,
    retry: Callable[[Evidence, Effort, int], list[int] | None] = _retry,
) -> Iterator[tuple[list[int], list[int]]]:
    """Ever better pairs of a proved conflict, and the observations whose removal mends it all."""
    if bulk := evidence.bulk:
        evidence = Evidence(evidence.circuit, [bulk.observation(number - 1) for number in used])
    for number in _while_affordable(used[::-1]):
        if number in used and len(rest := set(used) - {number}):
            kept = [o for o in evidence.observations if o.number in rest]
            subset = replace(evidence, observations=kept)
            used = retry(subset, effort.limited_to(_SECONDS_A_TRY), seed) or used
            yield with_lenders(evidence, used), []
    if bulk or len(evidence.observations) == 1:
        return
    conflict, suspects = with_lenders(evidence, used), list[int]()
    # With time of its own: small subsets are hard, and all observations but one are easy.
    for number in _while_affordable(conflict):
        others = replace(evidence, observations=list(_without(evidence, number)))
        if retry(others, effort.limited_to(_SECONDS_A_TRY), seed) == []:
            suspects = [*suspects, number]
            yield conflict, suspects


def _while_affordable(numbers: list[int]) -> Iterator[int]:
    deadline = time.process_time() + _SECONDS_A_PASS
    return takewhile(lambda _: time.process_time() < deadline, numbers)
