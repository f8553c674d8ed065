"""Which approximations to use, and in which order to guess the sums of key bits that they need.

Nothing here reads a value, so the same plan runs an attack and forecasts one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.methods.key_words import Words
from sidelock.attacks.recovery.methods.linear.kernels import MOST_OUTER, reduced
from sidelock.attacks.recovery.methods.linear.trails import (
    MAX_TABLE_BITS,
    Approximation,
    TrailSearch,
)
from sidelock.attacks.recovery.methods.linearised import Linearised, OpenTable
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.planning.noise import ErrorSpread
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.gf2 import extend

TABULATED_BITS = 12
"""Approximations whose outer tables have more input bits are counted for each key anew."""
COUNTED_OBSERVATIONS = 1024  # for those, since each key then pays for each one

_MAX_SPAN = 9  # rounds; no leak file holds enough observations for more
_WEAKEST_LOG2 = 4  # an approximation is dropped if it needs 2^4 times the observations
_STEP_SUMS = 13  # two DES tables and a parity
_LEADERS = 24  # the strongest approximations, whose tables are tried as the next step
_ENOUGH_BITS_A_SUM, _SPARE_BITS = 8, 60  # more information than this changes no ranking
_LOOK_UPS_A_KEY, _FEWEST_A_STEP = 1 << 16, 8  # bounds on a step's approximations
_WEAKEST_STEP = 0.01  # bits a sum; enumeration does as well as a weaker step
_WIDE_PENALTY = 3  # a step that adds two tables can afford few approximations
_ENUMERATED_BITS = 10  # one vector of keys
_MOST_TABULATED = 1 << 31  # approximations times observations
_TRUSTED_SHARE = 0.3  # of an approximation's information, since wrong subkeys mimic the right one
_AMPLE_WORK_LOG2 = 20  # fewer keys are tried sooner than a better plan is made
_KEPT_SUBCIRCUITS = 64  # each holds thousands of approximations

_found: dict[object, list[Approximation]] = {}


@dataclass(frozen=True)
class Extension:
    sums: tuple[int, ...]
    """Masks of the key variables, independent of all earlier ones."""
    approximations: tuple[Approximation, ...]
    information: float
    """In bits."""
    cost: float
    """Of extending one key, in table look-ups."""

    @property
    def growth(self) -> float:
        """A forecast of how many bits it adds to the right key's rank."""
        return len(self.sums) - _TRUSTED_SHARE * self.information


@dataclass(frozen=True, eq=False)
class LinearPlan:
    variables: tuple[int, ...]
    subcircuits: dict[Linearised, Subcircuit]
    weighted: list[tuple[Approximation, float, float]]
    """Approximations with their information and cost, the best value first."""

    def order(self, avoided: int = 0) -> tuple[Extension, ...]:
        """Steps that start elsewhere than at these key bits, if they can."""
        return _Ordering(self.weighted).steps(len(self.variables), avoided)

    @cached_property
    def steps(self) -> tuple[Extension, ...]:
        return self.order()

    @cached_property
    def work_log2(self) -> float:
        """A forecast of the keys to try."""
        alive, left = 0.0, len(self.variables)
        for step in self.steps:
            alive = max(0.0, alive + step.growth)
            left -= len(step.sums)
        return alive + left


def is_tabulated(approximation: Approximation) -> bool:
    outer = approximation.outer
    return len(outer) <= 2 and sum(table.table.inputs for table, _ in outer) <= TABULATED_BITS


def _windows(knowledge: Knowledge, segment: frozenset[int]) -> list[Subcircuit]:
    """The subcircuits within a segment of the key that no other contains, unless far harder."""
    subcircuits = [
        subcircuit
        for windows in knowledge.windows
        for span in range(_MAX_SPAN + 1)
        for subcircuit in windows.of_span(span)
        if subcircuit.nodes and subcircuit.key_variables <= segment
    ]
    easiest = min((subcircuit.hardness for subcircuit in subcircuits), default=0.0)
    near = [subcircuit for subcircuit in subcircuits if subcircuit.hardness <= max(easiest + 1, 2)]
    return [p for p in near if not any(other is not p and other.contains(p) for other in near)]


def best_plan(knowledge: Knowledge, scale: int = 1) -> LinearPlan | None:
    """For any segment of the key. `scale` supposes that many times the observations."""
    segments = filter(knowledge.is_narrow, knowledge.graph.segments)
    plans = (_plan(knowledge, segment, scale) for segment in segments)
    return min(filter(None, plans), key=lambda plan: plan.work_log2, default=None)


def _plan(knowledge: Knowledge, segment: frozenset[int], scale: int) -> LinearPlan | None:
    """The easiest window alone, if that is enough: planning takes longer than such an attack."""
    windows = _windows(knowledge, segment)
    if len(windows) > 1:
        easiest = min(
            windows,
            key=lambda subcircuit: (subcircuit.hardness, -knowledge.totals[subcircuit.batch]),
        )
        plan = _plan_over(knowledge, segment, scale, [easiest])
        if plan and plan.work_log2 <= _AMPLE_WORK_LOG2:
            return plan
    return _plan_over(knowledge, segment, scale, windows)


def _plan_over(
    knowledge: Knowledge, segment: frozenset[int], scale: int, windows: list[Subcircuit]
) -> LinearPlan | None:
    variables = knowledge.basis(segment)
    weighted: list[tuple[Approximation, float, float]] = []
    subcircuits = {}
    for subcircuit in windows:
        count = scale * knowledge.totals[subcircuit.batch]
        deduction, cost = knowledge.deductions[subcircuit.batch], count.bit_length() + _WEAKEST_LOG2
        for exact in _approximations(subcircuit, deduction, variables, cost)[
            : _MOST_TABULATED // count
        ]:
            noise = knowledge.noise.get(subcircuit.batch)
            each = _weakened(exact, noise) if noise else exact
            subcircuits[each.window] = subcircuit
            used = count if is_tabulated(each) else min(count, COUNTED_OBSERVATIONS)
            look_ups = 1 if is_tabulated(each) else 3 + used / 128
            weighted.append((each, used * each.correlation**2 / math.log(4), look_ups))
    weighted.sort(key=lambda entry: -entry[1] / entry[2])
    plan = LinearPlan(variables, subcircuits, weighted)
    return plan if weighted and plan.steps else None


def _weakened(approximation: Approximation, noise: ErrorSpread) -> Approximation:
    """By the errors in its sum, and in the inputs of its outer tables."""
    window = approximation.window

    def variables(known: int) -> list[int]:
        return [v for at, v in enumerate(window.known_variables) if known >> at & 1]

    factor = noise.bias(variables(approximation.known))
    for table, _ in approximation.outer:
        factor *= noise.intact(v for x in table.inputs for v in variables(window.known_part(x)))
    return replace(approximation, correlation=approximation.correlation * factor)


def _approximations(
    subcircuit: Subcircuit, deduction: Deduction, variables: tuple[int, ...], most_cost: float
) -> list[Approximation]:
    """Kept by subcircuit, since many sets of wires share one. The deduction adds nothing to it."""
    if (memo := (subcircuit, variables, most_cost)) not in _found:
        if len(_found) >= _KEPT_SUBCIRCUITS:
            del _found[next(iter(_found))]
        _found[memo] = _search(subcircuit, deduction, variables, most_cost)
    return _found[memo]


def _search(
    subcircuit: Subcircuit, deduction: Deduction, variables: tuple[int, ...], most_cost: float
) -> list[Approximation]:
    windows = [
        Linearised(subcircuit, deduction, variables, order)
        for order in (lambda number, _: -number, lambda number, _: number)
    ]
    widths = [max(each.table.inputs, each.table.outputs) for each in windows[0].tables]
    if not widths or max(widths) > MAX_TABLE_BITS:
        return []
    search = min(map(TrailSearch, windows), key=lambda search: search.banned_bits)
    return search.approximations(most_cost)


class _Ordering:
    """Greedy: each step takes the sums that bring in the most information asubcircuit."""

    def __init__(self, weighted: Sequence[tuple[Approximation, float, float]]) -> None:
        self._approximations = [each for each, _, _ in weighted]
        self._information = np.array([bits for _, bits, _ in weighted])
        self._costs = np.array([cost for _, _, cost in weighted])
        tables: dict[OpenTable, list[int]] = {}
        for each in self._approximations:
            for table, _ in each.outer:
                if table not in tables:
                    tables[table] = list(map(each.window.key_part, table.inputs))
        position = {table: at for at, table in enumerate(tables, 1)}
        uses: dict[tuple[int, ...], int] = {}
        used = (tuple(position[table] for table, _ in each.outer) for each in self._approximations)
        self._use_of = np.array([uses.setdefault(each, len(uses)) for each in used])
        self._uses = np.array([each + (0,) * (MOST_OUTER - len(each)) for each in uses])
        rows = [sums + [0] * (MAX_TABLE_BITS - len(sums)) for sums in ([], *tables.values())]
        # Every sum that something needs, less what the sums guessed so far give of it.
        self._tables = np.array(rows, np.uint64)
        self._parities = np.array([each.key for each in self._approximations], np.uint64)
        self._waiting = np.ones(len(weighted), bool)

    def steps(self, open_bits: int, avoided: int) -> tuple[Extension, ...]:
        def novel(rating: tuple[float, int, tuple[int, ...]]) -> tuple[float, int]:
            gain, smallness, sums = rating
            return gain * 0.8 ** sum(bool(each & avoided) for each in sums), smallness

        steps, unused = list[Extension](), self._waiting.copy()
        while open_bits > _ENUMERATED_BITS:
            rated = map(self._rate, self._moves(_LEADERS * (1 if steps or not avoided else 8)))
            gain, _, sums = max(rated, key=None if steps else novel)
            if gain < _WEAKEST_STEP:
                break
            near = self._near(sums)
            self._tables = _without(self._tables, sums)
            self._parities = _without(self._parities, sums)
            self._waiting[near] = self._parities[near] != 0
            open_bits -= len(sums)
            # What a wide step cannot afford is left for the next, when fewer keys are alive.
            usable = np.flatnonzero(unused & ~self._waiting)
            bits, costs = np.cumsum(self._information[usable]), np.cumsum(self._costs[usable])
            needed = 1 + np.searchsorted(bits, _SPARE_BITS + 2 * _ENOUGH_BITS_A_SUM * len(sums))
            affordable = np.searchsorted(costs, _LOOK_UPS_A_KEY >> len(sums))
            taken = usable[: min(needed, max(_FEWEST_A_STEP, affordable))]
            unused[taken] = False
            chosen = tuple(self._approximations[at] for at in taken)
            cost = (4 + costs[len(taken) - 1]) * 2 ** len(sums)
            steps.append(Extension(sums, chosen, float(bits[len(taken) - 1]), float(cost)))
        return tuple(steps)

    def _moves(self, leaders: int) -> set[tuple[int, ...]]:
        """The tables that each of the strongest approximations lacks, and each table alone."""
        moves = {tuple(row) for row in self._tables.tolist()}
        for at in np.flatnonzero(self._waiting)[:leaders]:
            moves.add(tuple(self._tables[self._uses[self._use_of[at]]].reshape(-1).tolist()))
        return {basis for basis in map(_echelon, moves) if len(basis) < _STEP_SUMS}

    def _near(self, sums: tuple[int, ...]) -> NDArray[np.intp]:
        """The waiting approximations that lack no table once these sums are guessed."""
        is_lacking = _without(self._tables, sums).any(axis=1)
        return np.flatnonzero(self._waiting & ~is_lacking[self._uses].any(axis=1)[self._use_of])

    def _rate(self, sums: tuple[int, ...]) -> tuple[float, int, tuple[int, ...]]:
        """A move's information a sum, counting the parities that are worth guessing after it.

        The best of those joins the move. Of equally good moves, the smaller rates higher.
        """
        near = self._near(sums)
        parities = _without(self._parities[near], sums)
        values, group = np.unique(np.append(np.uint64(0), parities), return_inverse=True)
        bits = np.bincount(group, np.append(0.0, self._information[near]))
        order = np.append(0, 1 + np.argsort(-bits[1:], kind="stable"))
        gains = np.cumsum(bits[order]) / np.maximum(1, len(sums) + np.arange(len(order)))
        if not sums:
            gains[0] = 0
        if gains.argmax():
            sums = (*sums, int(values[order[1]]))
        is_wide = len(sums) > MAX_TABLE_BITS
        gain = float(gains.max()) / (_WIDE_PENALTY if is_wide else 1)
        return min(gain, _ENOUGH_BITS_A_SUM), -len(sums), sums


def _without(open_sums: Words, guessed: tuple[int, ...]) -> Words:
    return reduced(open_sums.reshape(-1), np.array(guessed, np.uint64)).reshape(open_sums.shape)


def _echelon(sums: Sequence[int]) -> tuple[int, ...]:
    """A basis in which no sum has the lowest bit of an earlier one."""
    pivots: dict[int, int] = {}
    for each in filter(None, sums):
        extend(pivots, each)
    return tuple(pivots.values())
