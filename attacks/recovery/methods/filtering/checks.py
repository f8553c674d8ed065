"""What the inner tables of a component can say about a partial key.

Guessing an outer table's key bits gives its output. That reveals some input and output bits of
the inner tables, and most such patterns belong to no row of the table.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.methods.linearised import Linearised, OpenTable
from sidelock.attacks.recovery.planning.knowledge import Component, Knowledge
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit
from sidelock.cnf_gen.circuit.table import Table

MAX_PINS = 12  # of a table, so that every pattern of them can be tabulated
OBSERVATIONS = 4
"""Of each batch, since a 64-bit word holds a table's pins for that many."""


@dataclass(frozen=True, eq=False)
class TableCheck:
    """An inner table. Its pins are its input bits and then its output bits, lowest first."""

    batch: int
    observations: int
    window: Linearised
    table: Table
    pins: tuple[int | None, ...]
    """Each pin's form, if it rests on nothing but outer tables, the key and known data."""
    needs: tuple[int | None, ...]
    """The key bits that reveal each pin."""


def table_key_bits(window: Linearised, table: OpenTable) -> int:
    bits = 0
    for form in table.inputs:
        bits |= window.key_part(form)
    return bits


def find_checks(
    knowledge: Knowledge, component: Component, subcircuits: Iterable[Subcircuit]
) -> list[TableCheck]:
    checks = []
    for subcircuit in subcircuits:
        deduction = knowledge.deductions[subcircuit.batch]
        window = Linearised(
            subcircuit, deduction, component.variables, lambda _, is_outer: is_outer
        )
        if any(t.table.inputs + t.table.outputs > MAX_PINS for t in window.tables):
            continue
        inner = [table for table in window.tables if not table.is_outer]
        hidden = window.free_atoms | sum(table.atoms for table in inner)
        solved = window.solve_for(hidden)
        outer = [(t.atoms, table_key_bits(window, t)) for t in window.tables if t.is_outer]
        count = min(OBSERVATIONS, len(knowledge.batches[subcircuit.batch].observations))
        for table in inner:
            outputs = (1 << table.first_atom + at for at in range(table.table.outputs))
            forms = map(solved.reduced, (*table.inputs, *outputs))
            pins = tuple(None if form & hidden else form for form in forms)
            needs = tuple(None if pin is None else _needs(window, outer, pin) for pin in pins)
            if rejected_bits(table.table)[revealed(needs, -1)] > 0:
                checks.append(TableCheck(subcircuit.batch, count, window, table.table, pins, needs))
    return checks


def _needs(window: Linearised, outer: list[tuple[int, int]], form: int) -> int:
    bits = window.key_part(form)
    for atoms, key_bits in outer:
        if form & atoms:
            bits |= key_bits
    return bits


def revealed(needs: tuple[int | None, ...], guessed: int) -> int:
    """The mask of the pins that these key bits reveal."""
    return sum(1 << at for at, need in enumerate(needs) if need is not None and not need & ~guessed)


@cache
def rows_of(table: Table) -> NDArray[np.uint16]:
    """The pins for each input."""
    return np.array([y << table.inputs | x for x, y in enumerate(table.values)], np.uint16)


@cache
def rejected_bits(table: Table) -> NDArray[np.float64]:
    """For each mask of pins, -log2 of the share of its patterns that some row has."""
    pins = table.inputs + table.outputs
    masks = np.arange(1 << pins, dtype=np.uint16)
    patterns = np.sort(masks[:, None] & rows_of(table), axis=1, kind="stable")
    distinct = 1 + np.count_nonzero(patterns[:, 1:] != patterns[:, :-1], axis=1)
    widths = sum((masks >> at & 1 for at in range(pins)), np.zeros(len(masks)))
    return np.asarray(widths - np.log2(distinct))
