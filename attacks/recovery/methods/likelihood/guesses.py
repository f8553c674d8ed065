"""Which bits of the key schedule to guess: those that let the most evidence be compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sidelock.attacks.recovery.methods.likelihood.clues import Group
from sidelock.attacks.recovery.methods.likelihood.routes import Routes, support_of
from sidelock.attacks.recovery.planning.knowledge import open_bits
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.circuit.graph import Graph
from sidelock.cnf_gen.gf2 import set_bits

Guess = tuple[int, ...]
"""Key-side variables whose values are tried together."""

_GUESS_BITS = 8  # a guess's values are bytes
_REACH_BITS = 20  # a clue on more unknown bits than this would make too long a list
_FIRST_GUESSES, _LINES = 5, 24  # the depth and width of the search for the first guesses
_OUTLOOK_BITS = 32  # a round key is worth more if leaks follow that join several of its guesses


def choose_guesses(start: Deduction, groups: Sequence[Group], choice: int) -> list[Guess]:
    """Guesses that settle the key. Each is the one that unlocks most information for a bit.

    Leaks of the data are best met within one round key, since the next round needs all of it;
    leaks of the schedule itself by bytes from wherever they give the most other bytes.
    """
    schedule, guesses = start, list[Guess]()
    needs: dict[int, float] = {}
    own, *others = (sum(clue.information for clue in group.clues) for group in groups)
    ranks = (None, 0) if own > sum(others) else (0, 1)
    rank, focus = ranks[choice] if start.graph.key_nodes else None, 0
    first: list[int] = []
    if rank is None and start.graph.key_nodes:
        first = _first_needs(start, needs := _needs(start, groups, _REACH_BITS))
    while not _is_settled(schedule):
        if not needs or (rank is not None and all(need & ~focus for need in needs)):
            needs = _needs(schedule, groups, _REACH_BITS if rank is None else _OUTLOOK_BITS)
            if rank is not None:
                focus, rank = _round_key(start.graph, needs, rank), 0
                needs = {
                    need: bits for need, bits in needs.items() if need.bit_count() <= _REACH_BITS
                }
        if first:
            wanted = set_bits(first.pop(0))
        elif needs:
            options = [need for need in needs if not need & ~focus] or list(needs)
            wanted = _best_need(schedule, options, needs)
        else:
            wires = ([v for v in wire if not schedule.known[v]] for wire in start.graph.key_wires)
            wanted = min(filter(None, wires), key=len)[:_GUESS_BITS]
        before = len(schedule.learnt)
        schedule, guessed = _guess(schedule, wanted)
        guesses += (guessed[at : at + _GUESS_BITS] for at in range(0, len(guessed), _GUESS_BITS))
        learnt, left = _mask(schedule.learnt[before:]), dict[int, float]()
        for need, information in needs.items():
            if rest := need & ~learnt:
                left[rest] = left.get(rest, 0.0) + information
        needs = left
    return _without_spares(start, guesses)


def _is_settled(schedule: Deduction) -> bool:
    return all(schedule.known[variable] for variable in schedule.graph.circuit.key_variables)


def _mask(variables: Iterable[int]) -> int:
    return sum(1 << variable for variable in variables)


def _guess(schedule: Deduction, wanted: Iterable[int]) -> tuple[Deduction, Guess]:
    later, guessed = schedule.given(()), []
    for variable in wanted:
        if not later.known[variable]:
            guessed.append(variable)
            later.learn([variable])
    return later, tuple(guessed)


def _needs(schedule: Deduction, groups: Sequence[Group], reach: int) -> dict[int, float]:
    """Small sets of unknown key-side variables, as masks, and the information that each unlocks."""
    graph, found = schedule.graph, defaultdict[int, float](float)
    variables = (v for v, is_key in enumerate(graph.key_side) if is_key)
    own_bits = {v: 0 if schedule.known[v] else 1 << v for v in variables}

    def within_reach(support: int) -> int | None:
        return bits if (bits := support.bit_count()) <= reach else None

    for group in groups:
        routes = Routes(graph, group.known, own_bits, within_reach)
        for clue in group.clues:
            if routes.reaches(clue.signals):
                found[support_of(clue.signals, routes.supports)] += clue.information
        for step in routes.steps:
            if checked := step.fresh.count(False) * group.size:
                found[support_of(step.sources + step.targets, routes.supports)] += checked
    return {need: bits for need, bits in found.items() if within_reach(need)}


def _round_key(graph: Graph, needs: dict[int, float], rank: int) -> int:
    """The mask of the wire that unlocks the most; or the next most."""
    worth = {
        wire: sum(bits for need, bits in needs.items() if not need & ~wire)
        for wire in (_mask(set(variables)) for variables in graph.key_wires)
    }
    return sorted(worth, key=lambda wire: -worth[wire])[: rank + 1][-1]


def _best_need(schedule: Deduction, options: list[int], needs: dict[int, float]) -> list[int]:
    def worth(need: int) -> float:
        later, guessed = _guess(schedule, set_bits(need))
        unknown = ~_mask(later.learnt[len(schedule.learnt) :])
        return sum(bits for other, bits in needs.items() if not other & unknown) / len(guessed)

    return set_bits(max(options, key=worth))


def _first_needs(start: Deduction, needs: dict[int, float]) -> list[int]:
    """The first needs to meet, by a beam search, since the lists are longest after a few guesses.

    Each follows on from the earlier ones in the schedule. A line of guesses costs the sum of the
    bits that each leaves open.
    """
    graph = start.graph
    lines: list[tuple[float, int, Deduction, list[int]]] = [(0.0, 0, start, [])]
    for _ in range(_FIRST_GUESSES):
        longer: dict[int, tuple[float, int, Deduction, list[int]]] = {}
        for cost, bits, schedule, met in lines:
            learnt = schedule.learnt[len(start.learnt) :]
            nodes = {index for variable in learnt for index in graph.touching[variable]}
            near = _mask({v for i in nodes for v in graph.variables_of[i] if not schedule.known[v]})
            for need in (need for need in needs if need & near or not met):
                later, guessed = _guess(schedule, set_bits(need))
                unknown = ~_mask(later.learnt[len(start.learnt) :])
                gain = sum(worth for other, worth in needs.items() if not other & unknown)
                line = cost + bits + len(guessed) - gain, bits + len(guessed), later, [*met, need]
                if unknown not in longer or line[0] < longer[unknown][0]:
                    longer[unknown] = line
        lines = sorted(longer.values(), key=lambda line: line[0])[:_LINES] or lines
    return lines[0][3]


def _without_spares(start: Deduction, guesses: list[Guess]) -> list[Guess]:
    """Leaks at both ends of a cipher draw guesses from two round keys, where one will do."""
    for guess in guesses[::-1]:
        if sum(map(len, guesses)) <= open_bits(start):
            break
        others = [other for other in guesses if other != guess]
        if _is_settled(start.given(variable for other in others for variable in other)):
            guesses = others
    schedule, needed = start, []
    for guess in guesses:
        schedule, guessed = _guess(schedule, guess)
        needed += [guessed] if guessed else []
    return needed
