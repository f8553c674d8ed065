"""Choosing what a solver gets: the shortest window whose constraints outnumber its key bits."""

import math
from functools import lru_cache

from sidelock.attacks.recovery.methods import BORDERLINE, EASY, SMALL_BITS
from sidelock.attacks.recovery.methods.product import Product, product, variables_of
from sidelock.attacks.recovery.planning.knowledge import Component, Knowledge
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit

MAX_SPAN = 8  # rounds; half of DES's, and far beyond any solver where a round is a round
_LONG_WINDOW_SHARE = 3  # of all rounds: three of AES's, however many cycles a core gives each


@lru_cache(maxsize=8)
def easy_window(knowledge: Knowledge) -> Product | None:
    seen = -1
    for span in range(MAX_SPAN + 1):
        subcircuits = subcircuits_within(knowledge, span, EASY)
        if len(subcircuits) > seen and (components := decisive(knowledge, subcircuits)):
            return _solve(
                knowledge, components, max(component.hardness for component in components)
            )
        seen = len(subcircuits)
    return None


def hard_window(knowledge: Knowledge) -> Product | None:
    components = decisive(knowledge, subcircuits_within(knowledge, MAX_SPAN, BORDERLINE))
    hard = [
        p.hardness for component in components for p in component.subcircuits if p.hardness > EASY
    ]
    return _solve(knowledge, components, min(hard)) if hard else None


def long_window(knowledge: Knowledge) -> Product | None:
    """A core that takes several cycles for a round has easy windows of many cycles."""
    rounds = knowledge.graph.rounds
    longest = (max(rounds, default=0) - min(rounds, default=0)) // _LONG_WINDOW_SHARE
    for span in range(MAX_SPAN + 1, longest // len(knowledge.graph.segments) + 1):
        if components := decisive(knowledge, subcircuits_within(knowledge, span, BORDERLINE)):
            return _solve(
                knowledge, components, max(component.hardness for component in components)
            )
    return None


def last_resort(knowledge: Knowledge) -> Product:
    """All the evidence at once. With nothing left to solve, any remaining bits will do."""
    if not variables_of(knowledge.whole):
        return product(knowledge.whole, _remainder(knowledge), math.inf)
    largest = max(
        knowledge.whole, key=lambda component: (bool(component.variables), component.freedom)
    )
    small = [c for c in knowledge.whole if c.freedom <= SMALL_BITS and c is not largest]
    return _solve(knowledge, [*small, largest], math.inf)


def subcircuits_within(knowledge: Knowledge, span: int, hardness: float) -> list[Subcircuit]:
    return [
        subcircuit
        for window in knowledge.windows
        for length in range(span + 1)
        for subcircuit in window.of_span(length)
        if subcircuit.hardness <= hardness
    ]


def _solve(knowledge: Knowledge, components: list[Component], hardness: float) -> Product:
    rest = _remainder(knowledge, variables_of(components))
    return product(components, rest if len(rest) <= SMALL_BITS else (), hardness)


def decisive(knowledge: Knowledge, subcircuits: list[Subcircuit]) -> list[Component]:
    """The best component with about one solution; if it is small, its like in that segment too."""
    components = [c for c in knowledge.components(subcircuits) if c.variables and c.surplus <= 0]
    components.sort(key=lambda c: (c.freedom > SMALL_BITS, c.hardness, c.surplus))
    if not components or components[0].freedom > SMALL_BITS:
        return components[:1]
    segment = next(s for s in knowledge.graph.segments if components[0].variables[0] in s)
    return [c for c in components if c.freedom <= SMALL_BITS and c.variables[0] in segment]


def _remainder(knowledge: Knowledge, given: tuple[int, ...] = ()) -> tuple[int, ...]:
    segments = knowledge.graph.segments
    return tuple(v for segment in segments for v in knowledge.basis(segment, given))
