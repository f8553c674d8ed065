"""Short clause sets for look-up tables: prime implicants, then a greedy cover.

This is Quine and McCluskey's method, without the search for a smallest cover. A clause rules out
one cube of assignments, and together they must rule out exactly those that the table does. A set of
assignments is an integer with one bit for each, so each set operation is one step.
"""

import heapq
from functools import cache

from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.gf2 import set_bits

Template = tuple[tuple[int, bool], ...]
"""A clause over a table's inputs and then outputs: (position, whether it is positive)."""


@cache
def _halves(width: int) -> list[int]:
    """For each variable, the assignments in which it is 0."""
    everything = (1 << (1 << width)) - 1
    return [everything // ((1 << (1 << bit)) + 1) for bit in range(width)]


def _prime_cubes(points: int, width: int) -> list[tuple[int, int, int]]:
    """Each largest cube inside the set: its free variables, its lowest point, and its points."""
    halves = _halves(width)
    inside = {0: points}  # for each choice of free variables, the points of such cubes
    shapes = {0: 1}
    for free in range(1, 1 << width):
        bit = (free & -free).bit_length() - 1
        if smaller := inside.get(free & free - 1):
            lower = smaller & smaller >> (1 << bit) & halves[bit]
            if lower:
                inside[free] = lower | lower << (1 << bit)
                shapes[free] = shapes[free & free - 1] * (1 + (1 << (1 << bit)))
    primes = []
    for free, corners in inside.items():
        for bit in range(width):
            corners &= halves[bit] if free >> bit & 1 else ~inside.get(free | 1 << bit, 0)
        primes += [(free, corner, shapes[free] << corner) for corner in set_bits(corners)]
    return primes


def _clauses_excluding(points: int, width: int) -> list[Template]:
    """Clauses that rule out exactly these assignments. Position 0 is the top bit."""
    primes = _prime_cubes(points, width)
    queue = [(-cube.bit_count(), index) for index, (_, _, cube) in enumerate(primes)]
    heapq.heapify(queue)
    clauses = []
    while points:
        # Gains only fall, so a stale one is refreshed when it reaches the front.
        promised, index = heapq.heappop(queue)
        free, corner, cube = primes[index]
        gain = (cube & points).bit_count()
        if gain == -promised:
            points &= ~cube
            bound = (bit for bit in reversed(range(width)) if not free >> bit & 1)
            clauses.append(tuple((width - 1 - bit, not corner >> bit & 1) for bit in bound))
        elif gain:
            heapq.heappush(queue, (-gain, index))
    return clauses


@cache
def table_clauses(table: Table) -> list[Template]:
    """Clauses that give each output from the inputs.

    Covering the whole relation, or adding the inverse's clauses, solves no faster.
    """
    everything = (1 << (1 << table.inputs)) - 1
    clauses = []
    for output in range(table.outputs):
        ones = table.truth_table(output)
        for points, value in ((ones, True), (everything ^ ones, False)):
            conclusion = (table.inputs + output, value)
            clauses += [
                (*clause, conclusion) for clause in _clauses_excluding(points, table.inputs)
            ]
    return clauses
