"""The log-likelihood of partial keys: each approximation's correlation times its measured one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.key_words import Words, spanned, sums_of
from sidelock.attacks.recovery.methods.linear.kernels import (
    MOST_OUTER,
    Array,
    add_counted,
    add_tabulated,
    signed_counts,
)
from sidelock.attacks.recovery.methods.linear.plan import (
    COUNTED_OBSERVATIONS,
    Extension,
    is_tabulated,
)
from sidelock.attacks.recovery.methods.linear.trails import MAX_TABLE_BITS, Approximation
from sidelock.attacks.recovery.methods.linearised import Linearised, OpenTable
from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.gf2 import set_bits


@cache
def _output_bits(table: Table, mask: int) -> Array:
    """The masked output's parity, by the key's part of the input and the data's."""
    parities = spanned(mask >> bit & 1 for bit in range(table.outputs)).astype(np.uint8)
    inputs = np.arange(len(table.values))
    return np.asarray(parities[np.array(table.values)][inputs[:, None] ^ inputs])


class Measurements:
    """A window's known variables in every observation."""

    def __init__(self, window: Linearised, chunks: Iterable[tuple[list[int], int]]) -> None:
        """A chunk is every variable's slice and the mask of lanes; whole bytes but for the last."""
        self.count, parts = 0, []
        for values, ones in chunks:
            self.count += ones.bit_length()
            slices, size = window.known_slices(values, ones), -(-ones.bit_length() // 8)
            octets = b"".join(bits.to_bytes(size, "little") for bits in slices)
            parts.append(np.frombuffer(octets, np.uint8).reshape(-1, size))
        self._window, self._rows = window, np.hstack(parts)
        self._inputs: dict[OpenTable, Array] = {}
        self.tabulate = cache(self._tabulate)

    def packed(self, known: int) -> Array:
        total = np.zeros(self._rows.shape[1], np.uint8)
        for at in set_bits(known):
            total ^= self._rows[at]
        return total

    def inputs(self, table: OpenTable) -> Array:
        """The data's part of an outer table's input."""
        if table not in self._inputs:
            self._inputs[table] = np.zeros(self.count, np.uint8)
            for at, form in enumerate(table.inputs):
                bits = self.packed(self._window.known_part(form))
                self._inputs[table] |= (
                    np.unpackbits(bits, count=self.count, bitorder="little") << at
                )
        return self._inputs[table]

    def _tabulate(self, approximation: Approximation) -> Array:
        """Its score for each value of its outer tables' key inputs, the first table's lowest."""
        classes, shape = np.zeros(self.count, np.uint16), list[int]()
        for table, _ in approximation.outer[::-1]:
            classes = classes << table.table.inputs | self.inputs(table)
            shape.append(1 << table.table.inputs)
        counts = signed_counts(classes, self.packed(approximation.known), int(np.prod(shape)))
        scores = counts.reshape(shape).astype(np.float32)
        for table, mask in approximation.outer[::-1]:
            signs = 1 - 2 * _output_bits(table.table, mask).astype(np.float32)
            scores = np.einsum("x...,kx->...k", scores, signs)
        return np.asarray(approximation.correlation * scores.reshape(-1), np.float32)


Scorer = Callable[[Words, Array], None]
"""Adds to the score of each key."""


def scorers_for(
    step: Extension, measured: Mapping[Linearised, Measurements], effort: Effort
) -> list[Scorer]:
    tables: dict[tuple[int, ...], dict[int, Array]] = {}
    for each in filter(is_tabulated, step.approximations):
        effort.check()
        sums = tuple(each.window.key_part(x) for table, _ in each.outer for x in table.inputs)
        by_parity = tables.setdefault(sums, {})
        by_parity[each.key] = by_parity.get(each.key, 0) + measured[each.window].tabulate(each)
    scorers = [_looking_up(*pair) for pair in tables.items()]
    if counted := [each for each in step.approximations if not is_tabulated(each)]:
        scorers.append(_counting(counted, measured))
    return scorers


def _looking_up(sums: tuple[int, ...], by_parity: Mapping[int, Array]) -> Scorer:
    def add(keys: Words, scores: Array) -> None:
        index = sums_of(keys, sums)
        for parity, table in by_parity.items():
            add_tabulated(scores, keys, index, np.uint64(parity), table)

    return add


def _counting(
    counted: Sequence[Approximation], measured: Mapping[Linearised, Measurements]
) -> Scorer:
    sizes = np.array([min(COUNTED_OBSERVATIONS, measured[each.window].count) for each in counted])
    lanes = -(-int(sizes.max()) // 256) * 256

    def words(bits: Array, size: int) -> Array:
        padded = np.zeros((len(bits), lanes), np.uint8)
        padded[:, :size] = bits[:, :size]
        return (
            np.packbits(padded, axis=1, bitorder="little").view(np.uint64).reshape(len(bits), -1, 4)
        )

    tables: dict[OpenTable, tuple[int, ...]] = {}
    first_rows: dict[tuple[OpenTable, int], int] = {}
    columns, known = [words(np.zeros((1 << MAX_TABLE_BITS, 0)), 0)], []
    slots = np.zeros((len(counted), MOST_OUTER, 2), np.uint32)
    for at, (each, size) in enumerate(zip(counted, sizes, strict=True)):
        data = measured[each.window]
        bits = np.unpackbits(data.packed(each.known), count=size, bitorder="little")
        known.append(words(bits[None], size))
        for slot, (table, mask) in enumerate(each.outer):
            if (table, mask) not in first_rows:
                tables[table] = tuple(map(each.window.key_part, table.inputs))
                first_rows[table, mask] = sum(map(len, columns))
                outputs = _output_bits(table.table, mask)[:, data.inputs(table)[:size]]
                columns.append(words(outputs, size))
            slots[at, slot] = list(tables).index(table), first_rows[table, mask]
    parities = np.array([each.key for each in counted], np.uint64)
    weights = np.array([each.correlation for each in counted])
    arrays = (parities, weights, sizes, np.concatenate(known), slots, np.concatenate(columns))

    def add(keys: Words, scores: Array) -> None:
        inputs = np.stack([sums_of(keys, sums) for sums in tables.values()], axis=1)
        add_counted(scores, keys, inputs, *arrays)

    return add
