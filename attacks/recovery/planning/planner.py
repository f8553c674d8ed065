"""Choosing the next move of an attack from the structure alone: the easiest thing first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.planning.knowledge import Cluster, Situation
from sidelock.attacks.recovery.planning.subcircuits import Piece

if TYPE_CHECKING:
    from sidelock.attacks.recovery.methods.linear.plan import Plan

EXHAUSTIVE = "exhaustive"
"""As auto, where the statistical move has been tried already."""

EASY, BORDERLINE = 1.0, 2.0
"""Piece.hardness up to which a solver usually takes seconds, and up to which it is worth a try."""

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
    """Try each solution of the clusters with each value of the guessed variables."""

    clusters: tuple[Cluster, ...]
    guessed: tuple[int, ...]
    hardness: float
    blind_bits: float = 0.0
    """log2 of the number of candidates that only later moves can tell apart."""
    work_log2: float = 0.0
    """Of the keys that it enumerates."""
    linear: "Plan | None" = None
    """If given, the move tries only the keys that this plan makes likely."""

    @property
    def is_long(self) -> bool:
        is_open = any(cluster.surplus > 0 for cluster in self.clusters) or not self.clusters
        is_hard_formula = self.hardness > EASY and not is_open
        return not self.linear and (self.work_log2 > QUICK_BITS or is_hard_formula)

    @property
    def pieces(self) -> list[Piece]:
        solved = [piece for cluster in self.clusters for piece in cluster.pieces]
        return [*solved, *(self.linear.pieces.values() if self.linear else ())]

    @property
    def variables(self) -> tuple[int, ...]:
        return (*_variables(self.clusters), *self.guessed)


@dataclass(frozen=True)
class Estimate:
    hardness: float
    shape: tuple[object, ...]
    """Equal for attacks that differ only by a shift or a reversal of their windows."""
    rounds: int
    """The longest window."""
    blind_bits: float
    end: Situation
    """Where the promising moves run out."""


@lru_cache(maxsize=64)
def promising_move(situation: Situation, method: str = "auto") -> Move | None:
    return (
        _small_guess(situation)
        or _quickest(situation, _easy_window(situation), method)
        or (enumeration(situation, _ENUMERATION_BITS) if method != "sat" else None)
        or (_linear(situation) if method == "auto" else None)
        or _hard_window(situation)
    )


def moves(situation: Situation, method: str) -> Iterator[Move]:
    """The moves to try in turn. Only the last is sure to reach every key that fits."""
    move = promising_move(situation, method)
    if move and move.linear:
        yield move
        move = promising_move(situation, EXHAUSTIVE)
    yield move or slow_move(situation, method) or last_resort(situation)


@lru_cache(maxsize=8)
def slow_move(situation: Situation, method: str = "auto") -> Move | None:
    """Too slow to run or to plan for every estimate, but with more hope than the last resort."""
    return (enumeration(situation, LAST_BITS) if method != "sat" else None) or _long_window(
        situation
    )


@lru_cache(maxsize=8)
def last_resort(situation: Situation) -> Move:
    """All the evidence at once. With nothing left to solve, any remaining bits will do."""
    if not _variables(situation.whole):
        return Move(tuple(situation.whole), _remainder(situation), math.inf)
    largest = max(situation.whole, key=lambda cluster: (bool(cluster.variables), cluster.freedom))
    small = [c for c in situation.whole if c.freedom <= SMALL_BITS and c is not largest]
    return _solve(situation, [*small, largest], math.inf)


def estimate(situation: Situation, method: str = "auto", hardest: float = BORDERLINE) -> Estimate:
    """Play the attack through, supposing that each solve leaves one candidate."""
    hardness, blind_bits, rounds, stages = 0.0, 0.0, 0, set()
    while not situation.is_complete:
        if (move := promising_move(situation, method)) is None or move.hardness > hardest:
            return Estimate(math.inf, (), 0, 0.0, situation)
        # A solve is repeated for each blind guess before it.
        repeats = blind_bits / _BLIND_BITS
        hardness = max(hardness, move.hardness * (1 + repeats), repeats)
        pieces = move.pieces
        rounds = max([rounds, *(piece.span for piece in pieces)])
        traits = {(p.span, round(p.information, 1), p.hardness) for p in pieces}
        if traits:
            stages.add((tuple(sorted(traits)), round(blind_bits)))
        blind_bits += move.blind_bits
        situation = situation.after(move.variables)
    return Estimate(hardness, tuple(sorted(stages)), rounds, blind_bits, situation)


def _remainder(situation: Situation, given: tuple[int, ...] = ()) -> tuple[int, ...]:
    segments = situation.graph.segments
    return tuple(v for segment in segments for v in situation.basis(segment, given))


def _small_guess(situation: Situation) -> Move | None:
    bases = [basis for s in situation.graph.segments if (basis := situation.basis(s))]
    if sum(map(len, bases)) <= SMALL_BITS:
        return Move((), sum(bases, ()), 0.0)
    for basis in bases:
        if len(basis) <= SMALL_BITS and situation.checked_bits(basis) >= len(basis):
            return Move((), basis, 0.0)
    return None


def _pieces(situation: Situation, span: int, hardness: float) -> list[Piece]:
    return [
        piece
        for window in situation.windows
        for length in range(span + 1)
        for piece in window.of_span(length)
        if piece.hardness <= hardness
    ]


def _solve(situation: Situation, clusters: list[Cluster], hardness: float) -> Move:
    rest = _remainder(situation, _variables(clusters))
    return Move(tuple(clusters), rest if len(rest) <= SMALL_BITS else (), hardness)


def _variables(clusters: Sequence[Cluster]) -> tuple[int, ...]:
    return tuple(variable for cluster in clusters for variable in cluster.variables)


def _decisive(situation: Situation, pieces: list[Piece]) -> list[Cluster]:
    """The best cluster with about one solution; if it is small, its like in that segment too."""
    clusters = [c for c in situation.clusters(pieces) if c.variables and c.surplus <= 0]
    clusters.sort(key=lambda c: (c.freedom > SMALL_BITS, c.hardness, c.surplus))
    if not clusters or clusters[0].freedom > SMALL_BITS:
        return clusters[:1]
    segment = next(s for s in situation.graph.segments if clusters[0].variables[0] in s)
    return [c for c in clusters if c.freedom <= SMALL_BITS and c.variables[0] in segment]


def _easy_window(situation: Situation) -> Move | None:
    seen = -1
    for span in range(_MAX_SPAN + 1):
        pieces = _pieces(situation, span, EASY)
        if len(pieces) > seen and (clusters := _decisive(situation, pieces)):
            return _solve(situation, clusters, max(cluster.hardness for cluster in clusters))
        seen = len(pieces)
    return None


def _quickest(situation: Situation, window: Move | None, method: str) -> Move | None:
    """A solver can stall on the hardest of the easy windows, where approximations are sure."""
    if window and window.hardness > SOLVER_HARDNESS and method == "auto" and _can_count(situation):
        from sidelock.attacks.recovery.methods.filtering.plan import plan_for

        large = (cluster for cluster in window.clusters if cluster.freedom > SMALL_BITS)
        if not all(cluster.fits_word and plan_for(situation, cluster) for cluster in large):
            linear = _linear(situation)
            return linear if linear and linear.hardness <= EASY else window
    return window


def enumeration(situation: Situation, most_bits: float) -> Move | None:
    """Finish a segment of the key by trying all that its easy clusters leave."""
    easy = situation.clusters(_pieces(situation, _MAX_SPAN, EASY))
    segments = [segment for segment in situation.graph.segments if situation.basis(segment)]
    options = []
    for segment in segments:
        inside = tuple(c for c in easy if c.pieces and c.variables[0] in segment)
        for clusters in dict.fromkeys([(), inside]):
            guessed = situation.basis(segment, _variables(clusters))
            surpluses = [max(0.0, cluster.surplus) for cluster in clusters]
            bits = sum(surpluses) + len(guessed)
            work = max([bits, *(surplus + _SOLVER_CALL_BITS for surplus in surpluses)])
            if work > most_bits:
                continue
            hardness = max([_hardness_of(work), *(cluster.hardness for cluster in clusters)])
            move = Move(clusters, guessed, hardness, work_log2=work)
            spent = sum(cluster.information for cluster in clusters)
            if len(segments) == 1 or situation.checked_bits(move.variables) >= spent + bits:
                options.append(((0.0, 0.0, work), move))
            elif bits <= _BLIND_BITS:
                later = estimate(situation.after(move.variables))
                move = Move(clusters, guessed, 0.0, bits)
                if later.hardness < math.inf:
                    options.append(((1 + later.hardness, later.blind_bits, work), move))
    return min(options, key=lambda option: option[0])[1] if options else None


def _hardness_of(work_log2: float) -> float:
    return EASY if work_log2 <= QUICK_BITS else BORDERLINE


def _can_count(situation: Situation) -> bool:
    has_enough = max(situation.totals) >= _LINEAR_OBSERVATIONS
    return has_enough and any(map(situation.is_narrow, situation.graph.segments))


def _linear(situation: Situation) -> Move | None:
    if not _can_count(situation):
        return None
    from sidelock.attacks.recovery.methods.linear.plan import best_plan

    if (plan := best_plan(situation)) is None or plan.work_log2 > _ENUMERATION_BITS + 6:
        return None
    return Move((), plan.variables, _hardness_of(plan.work_log2), linear=plan)


def _hard_window(situation: Situation) -> Move | None:
    clusters = _decisive(situation, _pieces(situation, _MAX_SPAN, BORDERLINE))
    hard = [p.hardness for cluster in clusters for p in cluster.pieces if p.hardness > EASY]
    return _solve(situation, clusters, min(hard)) if hard else None


def _long_window(situation: Situation) -> Move | None:
    """A core that takes several cycles for a round has easy windows of many cycles."""
    rounds = situation.graph.rounds
    longest = (max(rounds, default=0) - min(rounds, default=0)) // _LONG_WINDOW_SHARE
    for span in range(_MAX_SPAN + 1, longest // len(situation.graph.segments) + 1):
        if clusters := _decisive(situation, _pieces(situation, span, BORDERLINE)):
            return _solve(situation, clusters, max(cluster.hardness for cluster in clusters))
    return None
