"""The largest inductive subset of some guesses (Flanagan and Leino, 2001), and a small one.

A step from a state that meets every guess refutes those that fail after it. What is left when no
step refutes any holds in every cycle but the first, up to the first failure of an assertion.
"""

from collections.abc import Sequence

from sidelock.proofs.invariants.lemmas import Lemma
from sidelock.proofs.invariants.stepping import Stepper, Steps

_AT_ONCE = 16
"""Guesses in one question. One at a time wastes calls, and all at once is one hard question."""


def thin(steps: Steps, guesses: Sequence[Lemma], known: Sequence[Lemma] = ()) -> list[Lemma]:
    """`known` lemmas are inductive already, and are among those returned."""
    system = steps.system
    settled = {system.lemma(each): each for each in known}
    alive = {x: each for each in guesses if (x := system.lemma(each)) not in settled}
    if alive:
        _refute(steps.first(), alive, None)
    while alive:
        stepper = steps.later([*known, *alive.values()])
        is_current = True
        while is_current:
            if not (refuted := _refute(stepper, alive, list(settled))):
                return [*settled.values(), *alive.values()]
            is_current = not any(map(steps.merges, refuted))
    return list(settled.values())


def _refute(stepper: Stepper, alive: dict[int, Lemma], given: list[int] | None) -> list[Lemma]:
    """Ask once about each guess, and remove those that fail. Unless `given`, none is assumed."""
    after = {literal: stepper.after(literal) for literal in alive}
    before = {x: stepper.before(x) for x in (() if given is None else (*given, *alive))}
    unchecked, refuted = list(alive), []
    while unchecked:
        if stepper.can(list(before.values()), [-after[each] for each in unchecked[:_AT_ONCE]]):
            for each, holds in zip(list(alive), stepper.values([*after.values()]), strict=True):
                if not holds:
                    refuted.append(alive.pop(each))
                    del after[each]
                    before.pop(each, None)
            unchecked = [each for each in unchecked if each in alive]
        else:
            unchecked = unchecked[_AT_ONCE:]
    return refuted


def unproved(steps: Steps, lemmas: Sequence[Lemma]) -> list[str]:
    """The assertions that can still fail after a step from a state that meets the lemmas."""
    system, stepper = steps.system, steps.later(lemmas)
    given = [stepper.before(system.lemma(each)) for each in lemmas]
    return [
        name
        for name, holds in system.assertions.items()
        if stepper.can([*given, -stepper.after(holds)])
    ]


def needed(steps: Steps, lemmas: Sequence[Lemma]) -> list[Lemma] | None:
    """Those on which the assertions rest, by unsatisfiable cores. None if all are not enough."""
    system, stepper = steps.system, steps.later(lemmas)
    merged = list(filter(steps.merges, lemmas))
    given = {stepper.before(system.lemma(each)): each for each in lemmas if each not in merged}
    kept: dict[int, Lemma] = {}
    pending = [*map(system.lemma, merged), *system.assertions.values()]
    while pending:
        fails = -stepper.after(pending.pop())
        if stepper.can([fails, *kept, *(each for each in given if each not in kept)]):
            return None
        core = stepper.core()
        fresh = {each: given[each] for each in given if each in core and each not in kept}
        kept |= fresh
        pending += map(system.lemma, fresh.values())
    return [*merged, *kept.values()]
