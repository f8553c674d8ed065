"""The largest inductive subset of some guesses (Flanagan and Leino, 2001), and a small one.

A step from a state that meets every guess refutes those that fail after it. What is left when no
step refutes any holds in every cycle but the first, up to the first failure of an assertion.
"""

from collections.abc import Sequence

from sidelock.proofs.invariants.lemmas import Lemma
from sidelock.proofs.invariants.stepping import Stepper

_AT_ONCE = 16
"""Guesses in one question. One at a time wastes calls, and all at once is one hard question."""


def thin(stepper: Stepper, guesses: Sequence[Lemma], known: Sequence[Lemma] = ()) -> list[Lemma]:
    """`known` lemmas are inductive already, and are among those returned."""
    system = stepper.system
    settled = {system.lemma(each): each for each in known}
    lemmas = {system.lemma(each): each for each in guesses}
    alive = [literal for literal in lemmas if literal not in settled]
    after = {literal: stepper.after(literal) for literal in alive}
    before = {literal: stepper.before(literal) for literal in (*settled, *alive)}
    for from_reset in (True, False):
        unchecked = alive
        while unchecked:
            given = [stepper.first] if from_reset else [before[x] for x in (*settled, *alive)]
            if stepper.can(given, [-after[each] for each in unchecked[:_AT_ONCE]]):
                holds = stepper.values([after[each] for each in alive])
                unchecked = alive = [each for each, kept in zip(alive, holds, strict=True) if kept]
            else:
                unchecked = unchecked[_AT_ONCE:]
    return [*settled.values(), *(lemmas[each] for each in alive)]


def unproved(stepper: Stepper, lemmas: Sequence[Lemma]) -> list[str]:
    """The assertions that can still fail after a step from a state that meets the lemmas."""
    system = stepper.system
    given = [stepper.before(system.lemma(each)) for each in lemmas]
    return [
        name
        for name, holds in system.assertions.items()
        if stepper.can([*given, -stepper.after(holds)])
    ]


def needed(stepper: Stepper, lemmas: Sequence[Lemma]) -> list[Lemma] | None:
    """Those on which the assertions rest, by unsatisfiable cores. None if all are not enough."""
    system = stepper.system
    given = {stepper.before(system.lemma(each)): each for each in lemmas}
    kept: dict[int, Lemma] = {}
    pending = list(system.assertions.values())
    while pending:
        fails = -stepper.after(pending.pop())
        if stepper.can([fails, *kept, *(each for each in given if each not in kept)]):
            return None
        core = stepper.core()
        fresh = {each: given[each] for each in given if each in core and each not in kept}
        kept |= fresh
        pending += map(system.lemma, fresh.values())
    return list(kept.values())
