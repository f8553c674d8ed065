"""Searching a window for linear approximations, by Matsui's branch and bound.

A trail gives each inner table an input and an output mask, so that the sum of these relations
involves only outer tables, the key and known data. Tables are visited in an order in which each
one's output mask is either free to choose, or settled by the choices before it.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.methods.key_words import spanned
from sidelock.attacks.recovery.methods.linear.kernels import Array, search_trails
from sidelock.attacks.recovery.methods.linearised import Linearised, OpenTable, summed
from sidelock.cnf_gen.circuit.table import Table

MAX_TABLE_BITS = 8  # a mask is a byte
_MOST_ACTIVE = 2  # tables a round; denser trails are too weak to count
_MOST_FOUND, _KEPT = 1 << 16, 3000  # trails; weaker ones add little but time


@dataclass(frozen=True, eq=False)
class Approximation:
    """The XOR of these parts is 0 with probability (1 + correlation) / 2."""

    window: Linearised
    correlation: float
    known: int
    key: int
    outer: tuple[tuple[OpenTable, int], ...]
    """Outer tables, each with the mask of its output."""


class _Arrays(NamedTuple):
    """By table, in order. A state is the output mask of each table, a byte each."""

    layer: Array
    is_outer: Array
    free_count: Array
    free_effects: Array
    choice_count: Array
    choices: Array
    costs: Array
    input_effects: Array
    bounds: Array


@cache
def correlations(table: Table) -> NDArray[np.float64]:
    """By output mask and input mask."""
    signs = np.ones((1, 1))
    for _ in range(max(table.inputs, table.outputs)):
        signs = np.block([[signs, signs], [signs, -signs]])
    rows = len(table.values)
    return np.asarray(signs[: 1 << table.outputs, list(table.values)] @ signs[:rows, :rows] / rows)


class TrailSearch:
    def __init__(self, window: Linearised) -> None:
        self.window = window
        self._outer = [table for table in window.tables if table.is_outer]
        solved = window.solve_for((1 << window.first_key) - 1)
        self._free = [
            [row for atom, row in solved.rows.items() if atom & table.atoms]
            for table in window.tables
        ]
        self._inputs: list[list[int]] = []
        self._banned: list[int] = []
        """For each table, the input bits that rest on something that is settled before it."""
        for table in window.tables:
            forms = [] if table.is_outer else list(map(solved.reduced, table.inputs))
            earlier = (1 << table.first_atom + table.table.outputs) - 1
            self._banned.append(sum(bool(form & earlier) << at for at, form in enumerate(forms)))
            self._inputs.append([0 if form & earlier else form for form in forms])
        self.banned_bits = sum(mask.bit_count() for mask in self._banned)

    def approximations(self, most_cost: float) -> list[Approximation]:
        """The strongest first. The cost of a trail is -log2 of its squared correlation.

        Trails with one active table a round are few and carry nearly all the information, so
        denser ones are searched only if there are none.
        """
        arrays, active = self._arrays(), 1
        found = np.zeros((_MOST_FOUND, len(self.window.tables), 3), np.uint8)
        costs = np.zeros(_MOST_FOUND)
        while True:
            count = search_trails(*arrays, most_cost, active, found, costs)
            if count == _MOST_FOUND and most_cost > 0:
                most_cost = min(most_cost - 1, float(np.quantile(costs, 0.2)))
            elif not count and active < _MOST_ACTIVE:
                active += 1
            else:
                break
        sums = self._sums(found[np.argsort(costs[:count], kind="stable")[:_KEPT]])
        strongest = sorted(sums.items(), key=lambda pair: -abs(pair[1]))
        window, outer_of = self.window, cache(self._outer_masks)
        atoms = sum(table.atoms for table in self._outer)
        return [
            Approximation(
                window,
                total,
                window.known_part(form),
                window.key_part(form),
                outer_of(form & atoms),
            )
            for form, total in strongest
            if total
        ]

    def _sums(self, trails: Array) -> dict[int, float]:
        """Each trail's sum without the inner tables' outputs; equal sums add their correlations."""
        forms, products, term = [0] * len(trails), [1.0] * len(trails), cache(self._term)
        numbers, places = np.nonzero(trails[:, :, 0] | trails[:, :, 2])
        masks = trails[numbers, places].tolist()
        for number, at, chosen in zip(numbers.tolist(), places.tolist(), masks, strict=True):
            form, correlation = term(at, *chosen)
            forms[number] ^= form
            products[number] *= correlation
        sums: dict[int, float] = {}
        for form, correlation in zip(forms, products, strict=True):
            sums[form] = sums.get(form, 0.0) + correlation
        return sums

    def _term(self, at: int, free: int, inputs: int, outputs: int) -> tuple[int, float]:
        table, form = self.window.tables[at], summed(self._free[at], free)
        if table.is_outer:
            return form, 1.0
        form ^= outputs << table.first_atom ^ summed(self._inputs[at], inputs)
        return form, correlations(table.table).item(outputs, inputs)

    def _outer_masks(self, form: int) -> tuple[tuple[OpenTable, int], ...]:
        return tuple((table, mask) for table in self._outer if (mask := table.output_mask(form)))

    def _effects(self, forms: list[list[int]]) -> Array:
        """For each table and each XOR of its forms, the change of state."""
        tables = self.window.tables
        size = 1 << max(map(len, forms))
        effects = np.zeros((len(tables), size, -(-len(tables) // 8) * 8), np.uint8)
        for at, own in enumerate(forms):
            for bit, form in enumerate(own):
                effects[at, 1 << bit, : len(tables)] = [table.output_mask(form) for table in tables]
                effects[at, 1 << bit : 2 << bit] = effects[at, : 1 << bit] ^ effects[at, 1 << bit]
        return effects

    def _arrays(self) -> _Arrays:
        tables = self.window.tables
        outputs = 1 << max(table.table.outputs for table in tables)
        costs = np.full((len(tables), outputs, 1 << max(t.table.inputs for t in tables)), math.inf)
        for at, table in enumerate(tables):
            squares = correlations(table.table) ** 2
            squares[:, np.arange(squares.shape[1]) & self._banned[at] != 0] = 0
            with np.errstate(divide="ignore"):
                costs[at, : len(squares), : squares.shape[1]] = -np.log2(squares)
            if table.is_outer:
                costs[at], costs[at, :, 0] = math.inf, 0.0
        choices = np.argsort(costs, axis=2, kind="stable")
        costs = np.take_along_axis(costs, choices, axis=2)
        free_effects, input_effects = self._effects(self._free), self._effects(self._inputs)
        touched = np.bitwise_or.reduce(np.hstack([free_effects, input_effects]), axis=1)
        unsettled = np.bitwise_or.accumulate(touched[::-1])[::-1]
        return _Arrays(
            np.unique([table.round for table in tables], return_inverse=True)[1],
            np.array([table.is_outer for table in tables]),
            np.array([1 << len(rows) for rows in self._free]),
            free_effects.view(np.uint64),
            np.isfinite(costs).sum(axis=2),
            choices,
            costs,
            input_effects.view(np.uint64),
            _bounds(costs[:, :, 0], unsettled),
        )


def _bounds(cheapest: Array, unsettled: Array) -> Array:
    """By the table reached, a later table and its mask so far: its least cost; -1 if idle."""
    count, outputs = cheapest.shape
    bounds = np.full((count + 1, count, outputs), -1.0)
    masks = np.arange(outputs)
    for later in range(count):
        for open_bits in np.unique(unsettled[:, later]):
            changes = spanned(1 << bit for bit in range(8) if open_bits >> bit & 1).astype(int)
            least = cheapest[later][masks[:, None] ^ changes].min(axis=1)
            levels = np.flatnonzero(unsettled[:, later] == open_bits)
            bounds[levels, later] = np.where(masks & ~int(open_bits), least, -1.0)
    return bounds
