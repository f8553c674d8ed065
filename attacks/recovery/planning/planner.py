"""Choosing the next move of an attack from the structure alone: the easiest thing first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.planning.knowledge import Component, Knowledge
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit

if TYPE_CHECKING:
    from sidelock.attacks.recovery.methods.linear.plan import LinearPlan

EXHAUSTIVE = "exhaustive"
"""As auto, where the statistical move has been tried already."""

EASY, BORDERLINE = 1.0, 2.0
"""The hardness up to which a solver usually takes seconds, and up to which it is worth a try."""

SOLVER_HARDNESS = 0.5  # up to here the solver is done before NumPy has loaded

SMALL_BITS = 16  # one bit-sliced pass tries this many bits
QUICK_BITS = 26  # a second or two
_ENUMERATION_BITS = 31  # a minute; a solver is slower still on such a remainder
LAST_BITS = 44  # days of one core
_LINEAR_OBSERVATIONS = 64
_BLIND_BITS = 12  # guesses that nothing checks, each followed by the rest of the attack
_SOLVER_CALL_BITS = 8  # one solution from a solver costs about as much as 2^8 simulated keys
_MAX_SPAN = 8
_LONG_WINDOW_SHARE = 3  # of all rounds: three of AES's, however many cycles a core gives each


@dataclass(frozen=True)
class Move:
    """Try each solution of the components with each value of the guessed variables."""

    components: tuple[Component, ...]
    guessed: tuple[int, ...]
    hardness: float
    blind_bits: float = 0.0
    """log2 of the number of candidates that only later moves can tell apart."""
    work_log2: float = 0.0
    """Of the keys that it enumerates."""
    linear: "LinearPlan | None" = None
    """If given, the move tries only the keys that this plan makes likely."""

    @property
    def is_long(self) -> bool:
        is_open = any(component.surplus > 0 for component in self.components) or not self.components
        is_hard_formula = self.hardness > EASY and not is_open
        return not self.linear and (self.work_log2 > QUICK_BITS or is_hard_formula)

    @property
    def subcircuits(self) -> list[Subcircuit]:
        solved = [
            subcircuit for component in self.components for subcircuit in component.subcircuits
        ]
        return [*solved, *(self.linear.subcircuits.values() if self.linear else ())]

    @property
    def variables(self) -> tuple[int, ...]:
        return (*_variables(self.components), *self.guessed)


@dataclass(frozen=True)
class Estimate:
    hardness: float
    shape: tuple[object, ...]
    """Equal for attacks that differ only by a shift or a reversal of their windows."""
    rounds: int
    """The longest window."""
    blind_bits: float
    end: Knowledge
    """Where the promising moves run out."""


@lru_cache(maxsize=64)
def promising_move(knowledge: Knowledge, method: str = "auto") -> Move | None:
    return (
        _small_guess(knowledge)
        or _quickest(knowledge, _easy_window(knowledge), method)
        or (enumeration(knowledge, _ENUMERATION_BITS) if method != "sat" else None)
        or (_linear(knowledge) if method == "auto" else None)
        or _hard_window(knowledge)
    )


def moves(knowledge: Knowledge, method: str) -> Iterator[Move]:
    """The moves to try in turn. Only the last is sure to reach every key that fits."""
    move = promising_move(knowledge, method)
    if move and move.linear:
        yield move
        move = promising_move(knowledge, EXHAUSTIVE)
    yield move or slow_move(knowledge, method) or last_resort(knowledge)


@lru_cache(maxsize=8)
def slow_move(knowledge: Knowledge, method: str = "auto") -> Move | None:
    """Too slow to run or to plan for every estimate, but with more hope than the last resort."""
    return (enumeration(knowledge, LAST_BITS) if method != "sat" else None) or _long_window(
        knowledge
    )


@lru_cache(maxsize=8)
def last_resort(knowledge: Knowledge) -> Move:
    """All the evidence at once. With nothing left to solve, any remaining bits will do."""
    if not _variables(knowledge.whole):
        return Move(tuple(knowledge.whole), _remainder(knowledge), math.inf)
    largest = max(
        knowledge.whole, key=lambda component: (bool(component.variables), component.freedom)
    )
    small = [c for c in knowledge.whole if c.freedom <= SMALL_BITS and c is not largest]
    return _solve(knowledge, [*small, largest], math.inf)


def estimate(knowledge: Knowledge, method: str = "auto", hardest: float = BORDERLINE) -> Estimate:
    """Play the attack through, supposing that each solve leaves one candidate."""
    hardness, blind_bits, rounds, stages = 0.0, 0.0, 0, set()
    while not knowledge.is_complete:
        if (move := promising_move(knowledge, method)) is None or move.hardness > hardest:
            return Estimate(math.inf, (), 0, 0.0, knowledge)
        # A solve is repeated for each blind guess before it.
        repeats = blind_bits / _BLIND_BITS
        hardness = max(hardness, move.hardness * (1 + repeats), repeats)
        subcircuits = move.subcircuits
        rounds = max([rounds, *(subcircuit.span for subcircuit in subcircuits)])
        traits = {(p.span, round(p.information, 1), p.hardness) for p in subcircuits}
        if traits:
            stages.add((tuple(sorted(traits)), round(blind_bits)))
        blind_bits += move.blind_bits
        knowledge = knowledge.after(move.variables)
    return Estimate(hardness, tuple(sorted(stages)), rounds, blind_bits, knowledge)


def _remainder(knowledge: Knowledge, given: tuple[int, ...] = ()) -> tuple[int, ...]:
    segments = knowledge.graph.segments
    return tuple(v for segment in segments for v in knowledge.basis(segment, given))


def _small_guess(knowledge: Knowledge) -> Move | None:
    bases = [basis for s in knowledge.graph.segments if (basis := knowledge.basis(s))]
    if sum(map(len, bases)) <= SMALL_BITS:
        return Move((), sum(bases, ()), 0.0)
    for basis in bases:
        if len(basis) <= SMALL_BITS and knowledge.checked_bits(basis) >= len(basis):
            return Move((), basis, 0.0)
    return None


def _subcircuits(knowledge: Knowledge, span: int, hardness: float) -> list[Subcircuit]:
    return [
        subcircuit
        for window in knowledge.windows
        for length in range(span + 1)
        for subcircuit in window.of_span(length)
        if subcircuit.hardness <= hardness
    ]


def _solve(knowledge: Knowledge, components: list[Component], hardness: float) -> Move:
    rest = _remainder(knowledge, _variables(components))
    return Move(tuple(components), rest if len(rest) <= SMALL_BITS else (), hardness)


def _variables(components: Sequence[Component]) -> tuple[int, ...]:
    return tuple(variable for component in components for variable in component.variables)


def _decisive(knowledge: Knowledge, subcircuits: list[Subcircuit]) -> list[Component]:
    """The best component with about one solution; if it is small, its like in that segment too."""
    components = [c for c in knowledge.components(subcircuits) if c.variables and c.surplus <= 0]
    components.sort(key=lambda c: (c.freedom > SMALL_BITS, c.hardness, c.surplus))
    if not components or components[0].freedom > SMALL_BITS:
        return components[:1]
    segment = next(s for s in knowledge.graph.segments if components[0].variables[0] in s)
    return [c for c in components if c.freedom <= SMALL_BITS and c.variables[0] in segment]


def _easy_window(knowledge: Knowledge) -> Move | None:
    seen = -1
    for span in range(_MAX_SPAN + 1):
        subcircuits = _subcircuits(knowledge, span, EASY)
        if len(subcircuits) > seen and (components := _decisive(knowledge, subcircuits)):
            return _solve(
                knowledge, components, max(component.hardness for component in components)
            )
        seen = len(subcircuits)
    return None


def _quickest(knowledge: Knowledge, window: Move | None, method: str) -> Move | None:
    """A solver can stall on the hardest of the easy windows, where approximations are sure."""
    if window and window.hardness > SOLVER_HARDNESS and method == "auto" and _can_count(knowledge):
        from sidelock.attacks.recovery.methods.filtering.plan import plan_for

        large = (component for component in window.components if component.freedom > SMALL_BITS)
        if not all(component.fits_word and plan_for(knowledge, component) for component in large):
            linear = _linear(knowledge)
            return linear if linear and linear.hardness <= EASY else window
    return window


def enumeration(knowledge: Knowledge, most_bits: float) -> Move | None:
    """Finish a segment of the key by trying all that its easy components leave."""
    easy = knowledge.components(_subcircuits(knowledge, _MAX_SPAN, EASY))
    segments = [segment for segment in knowledge.graph.segments if knowledge.basis(segment)]
    options = []
    for segment in segments:
        inside = tuple(c for c in easy if c.subcircuits and c.variables[0] in segment)
        for components in dict.fromkeys([(), inside]):
            guessed = knowledge.basis(segment, _variables(components))
            surpluses = [max(0.0, component.surplus) for component in components]
            bits = sum(surpluses) + len(guessed)
            work = max([bits, *(surplus + _SOLVER_CALL_BITS for surplus in surpluses)])
            if work > most_bits:
                continue
            hardness = max([_hardness_of(work), *(component.hardness for component in components)])
            move = Move(components, guessed, hardness, work_log2=work)
            spent = sum(component.information for component in components)
            if len(segments) == 1 or knowledge.checked_bits(move.variables) >= spent + bits:
                options.append(((0.0, 0.0, work), move))
            elif bits <= _BLIND_BITS:
                later = estimate(knowledge.after(move.variables))
                move = Move(components, guessed, 0.0, bits)
                if later.hardness < math.inf:
                    options.append(((1 + later.hardness, later.blind_bits, work), move))
    return min(options, key=lambda option: option[0])[1] if options else None


def _hardness_of(work_log2: float) -> float:
    return EASY if work_log2 <= QUICK_BITS else BORDERLINE


def _can_count(knowledge: Knowledge) -> bool:
    has_enough = max(knowledge.totals) >= _LINEAR_OBSERVATIONS
    return has_enough and any(map(knowledge.is_narrow, knowledge.graph.segments))


def _linear(knowledge: Knowledge) -> Move | None:
    if not _can_count(knowledge):
        return None
    from sidelock.attacks.recovery.methods.linear.plan import best_plan

    if (plan := best_plan(knowledge)) is None or plan.work_log2 > _ENUMERATION_BITS + 6:
        return None
    return Move((), plan.variables, _hardness_of(plan.work_log2), linear=plan)


def _hard_window(knowledge: Knowledge) -> Move | None:
    components = _decisive(knowledge, _subcircuits(knowledge, _MAX_SPAN, BORDERLINE))
    hard = [
        p.hardness for component in components for p in component.subcircuits if p.hardness > EASY
    ]
    return _solve(knowledge, components, min(hard)) if hard else None


def _long_window(knowledge: Knowledge) -> Move | None:
    """A core that takes several cycles for a round has easy windows of many cycles."""
    rounds = knowledge.graph.rounds
    longest = (max(rounds, default=0) - min(rounds, default=0)) // _LONG_WINDOW_SHARE
    for span in range(_MAX_SPAN + 1, longest // len(knowledge.graph.segments) + 1):
        if components := _decisive(knowledge, _subcircuits(knowledge, span, BORDERLINE)):
            return _solve(
                knowledge, components, max(component.hardness for component in components)
            )
    return None
