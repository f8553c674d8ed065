"""Guesses, and for each clue the guesses that it depends on and the steps that compute it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sidelock.attacks.recovery.methods.likelihood.clues import Clue, Clues, Group, joined
from sidelock.attacks.recovery.methods.likelihood.guesses import choose_guesses
from sidelock.attacks.recovery.methods.likelihood.routes import Routes, spread_supports, support_of
from sidelock.attacks.recovery.planning.knowledge import open_bits
from sidelock.cnf_gen.circuit.deduce import Deduction, Step
from sidelock.cnf_gen.circuit.graph import Graph

_IS_ZERO = np.array([[0.0, -np.inf]])


@dataclass(frozen=True, eq=False)
class PlacedClue:
    """A clue that can be scored once the guesses in `support`, a bit mask, are made."""

    group: int
    clue: Clue
    support: int
    information: float


class JoinPlan:
    """`known` holds key-side bits, with all that follows from them in the key schedule.

    Each `choice` from 0 goes about the guessing in another way.
    """

    def __init__(self, graph: Graph, clues: Clues, known: Mapping[int, int], choice: int) -> None:
        self.graph, self.groups, self.known = graph, clues.groups, known
        self.start = Deduction(graph).given(known)
        self.guesses = choose_guesses(self.start, self.groups, choice)
        self.free_bits = open_bits(self.start)
        self.recipes: list[dict[int, Step]] = []
        """For each group, the step that gives each variable."""
        self.comparisons: list[PlacedClue] = []
        self.is_whole = clues.has_every_constraint
        """Whether a key that passes every comparison fits the evidence."""
        self.hard_information = 0.0
        """In the leaks' own clues; a ciphertext is no such clue."""
        self._spare_variables = itertools.count(graph.circuit.variables)
        schedule, supports = self.start.given(()), dict.fromkeys([0, *self.start.learnt], 0)
        for position, guess in enumerate(self.guesses):
            supports |= dict.fromkeys(guess, 1 << position)
            schedule.learn(guess)
        steps = schedule.steps[len(self.start.steps) :]
        spread_supports(steps, supports)
        self._add(self.groups[0], {}, steps, supports)
        for group in self.groups[1:]:
            routes = Routes(graph, group.known, supports, _latest_then_fewest)
            if group.known or group.clues:
                self.is_whole &= all(routes.resolved)
            self._add(group, self.recipes[0], routes.steps, routes.supports)

    @property
    def spare_bits(self) -> int:
        """Guessed bits beyond the key's own, which only later comparisons rule out."""
        return max(0, sum(map(len, self.guesses)) - self.free_bits)

    def _add(
        self,
        group: Group,
        earlier: Mapping[int, Step],
        steps: Sequence[Step],
        supports: Mapping[int, int],
    ) -> None:
        recipes, supports = dict(earlier), dict(supports)
        clues = [clue for clue in group.clues if all(x >> 1 in supports for x in clue.signals)]
        self.hard_information += sum(clue.hard_information for clue in clues)
        for step in steps:
            clues += self._record(step, recipes, supports)
        depth = {variable: at for at, variable in enumerate(recipes)}
        clues.sort(key=lambda clue: max(depth.get(signal >> 1, 0) for signal in clue.signals))
        for clue, support in _packed(clues, supports):
            information = clue.information * group.size / len(clue.table)
            self.comparisons.append(PlacedClue(len(self.recipes), clue, support, information))
        self.recipes.append(recipes)

    def _record(self, step: Step, recipes: dict[int, Step], supports: dict[int, int]) -> list[Clue]:
        """A target that is known already gets a second variable, and a clue that the two agree."""
        pairs = zip(step.targets, step.fresh, strict=True)
        targets = tuple(x if is_fresh else 2 * next(self._spare_variables) for x, is_fresh in pairs)
        recipes |= dict.fromkeys((x >> 1 for x in targets), step._replace(targets=targets))
        clues = []
        for known, computed in zip(step.targets, targets, strict=True):
            if known != computed:
                difference = next(self._spare_variables)
                recipes[difference] = Step(None, (known, computed), (2 * difference,), (True,))
                supports[difference] = support_of((*step.sources, known), supports)
                clues.append(Clue((2 * difference,), _IS_ZERO))
        return clues


def _latest_then_fewest(support: int) -> int:
    return support.bit_length() << 16 | support.bit_count()


def _packed(clues: list[Clue], supports: Mapping[int, int]) -> Iterator[tuple[Clue, int]]:
    """Single bits of one support go together, since a look-up costs the same for several."""
    parcels: list[tuple[list[Clue], int]] = []
    unfilled: dict[tuple[int, int, bool], list[Clue]] = {}
    for clue in clues:
        support = support_of(clue.signals, supports)
        if len(clue.signals) > 1:
            parcels.append(([clue], support))
            continue
        kind = (support, len(clue.table), clue.is_hard)
        if kind not in unfilled or len(unfilled[kind]) == (8 if len(clue.table) == 1 else 4):
            unfilled[kind] = []
            parcels.append((unfilled[kind], support))
        unfilled[kind].append(clue)
    return ((joined(parts) if parts[1:] else parts[0], support) for parts, support in parcels)
