"""Matching observed bits to the cipher's wires.

A bit's signature is its value in each of many runs with random keys. Equal signatures are the
same signal, wherever the bit is stored, so rotation, byte order and bit-slicing need no cases.
Run 0's value is XORed into the rest, which makes a bit and its complement alike.
"""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.audit.matching.span import Rows, Span, as_integer
from sidelock.captures.firmware.emulation.events import Indices, Words
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.gf2 import extend, set_bits

MARGIN = 64
"""Runs beyond the unknowns of any system solved. Random bits fit by chance once in 2^MARGIN."""
MAX_WIRE_BITS = 128
"""A wider wire is matched in parts, since each of its bits takes a run away from the observed."""
_SLOTS_AT_ONCE = 2048  # so that their transposed runs stay in the host's cache
_MASKS_SHARE = 3  # masks may fill one part in this many of a window
_OFFERED_A_PLACE = 16  # most bits are XORs of earlier ones, so a window is offered more than fit
_OVERLAP = 4  # windows share one part in this many, for relations that lie across their border


class Relation(NamedTuple):
    """The XOR of some observed bits is the XOR of some variables, or its complement."""

    variables: tuple[int, ...]
    bits: tuple[int, ...]


def signatures(values: Words, masks: Words) -> tuple[Indices, Rows]:
    """The bits set in each slot's mask, numbered 32 * slot + bit, and their signatures.

    `values` has a row for each run, and a multiple of 64 of them.
    """
    numbers, rows = [np.zeros(0, np.int64)], [np.zeros((0, len(values) // 64), np.uint64)]
    wanted = np.flatnonzero(masks)
    for start in range(0, len(wanted), _SLOTS_AT_ONCE):
        slots = wanted[start : start + _SLOTS_AT_ONCE]
        changes = np.ascontiguousarray((values[:, slots] ^ values[0, slots]).T)
        for bit in set_bits(int(np.bitwise_or.reduce(masks[slots]))):
            chosen = np.flatnonzero(masks[slots] >> bit & 1)
            packed = np.packbits(changes[chosen] & np.uint32(1 << bit) != 0, 1, "little")
            numbers.append(32 * slots[chosen] + bit)
            rows.append(packed.view(np.uint64))
    order = np.argsort(np.concatenate(numbers))
    return np.concatenate(numbers)[order], np.concatenate(rows)[order]


def digests(rows: Rows) -> Rows:
    """One word for each signature. Two that differ agree in it with a chance of 2^-64."""
    mixed = rows * (
        np.arange(1, 2 * rows.shape[1], 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    )
    return np.asarray((mixed ^ mixed >> np.uint64(29)).sum(axis=1, dtype=np.uint64))


def distinct(rows: Rows, among: Indices) -> Indices:
    """The first bit with each signature, in order."""
    return among[np.sort(np.unique(digests(rows[among]), return_index=True)[1])]


def true_copies(values: Words, masks: Words, originals: NDArray[np.uint8] | None) -> Words:
    """Of the bits in each slot's mask, those that copy one of the `originals` in every run."""
    found, runs = np.zeros_like(masks), len(values) // 64 * 64
    if originals is not None and originals.size:
        numbers, rows = signatures(values[:runs], masks)
        changes = np.packbits((originals[:runs] ^ originals[0]).T, 1, "little")
        known = digests(np.ascontiguousarray(changes).view(np.uint64))
        copies = numbers[np.isin(digests(rows), known) & rows.any(axis=1)]
        np.bitwise_or.at(found, copies >> 5, (1 << (copies & 31)).astype(np.uint32))
    return found


class Window(NamedTuple):
    relations: list[Relation]
    explained: Indices
    """The bits that take part in a relation, or are XORs of bits that do."""


def _independent(found: dict[tuple[int, ...], int]) -> dict[tuple[int, ...], int]:
    """Less the long XORs that follow from shorter ones, as a linear layer's do from its inputs."""
    kept, basis = {}, dict[int, int]()
    for variables in sorted(found, key=len):
        if extend(basis, found[variables]) or (len(variables) == 1 and found[variables]):
            kept[variables] = found[variables]
    return kept


class Matcher:
    def __init__(self, circuit: Circuit, slices: Sequence[int], runs: int) -> None:
        self._words, ones = runs // 64, (1 << runs) - 1
        # Independent bits in one elimination, so more runs join data that lies further apart.
        self.capacity = runs - MAX_WIRE_BITS - MARGIN
        changes = [(s & ones ^ ones * (s & 1)).to_bytes(runs // 8, "little") for s in slices]
        self._rows = np.frombuffer(b"".join(changes), np.uint64).reshape(len(slices), -1)
        self._by_signature = {signature: v for v, signature in enumerate(changes) if v}
        public = {x >> 1 for name in (PLAINTEXT, CIPHERTEXT) for x in circuit.wires[name]} | {0}
        wires = (sorted({x >> 1 for x in word} - public) for word in circuit.wires.values())
        size = MAX_WIRE_BITS
        parts = (tuple(wire[at : at + size]) for wire in wires for at in range(0, len(wire), size))
        self._wires = [np.array(part) for part in dict.fromkeys(parts)]

    def direct(self, rows: Rows) -> Indices:
        """The variable that each signature is, or 0."""
        found = np.zeros(len(rows), np.int64)
        for at in np.flatnonzero(np.isin(rows[:, 0], self._rows[:, 0])).tolist():
            found[at] = self._by_signature.get(rows[at].tobytes(), 0)
        return found

    def windows(self, rows: Rows, masks: Indices, bits: Indices) -> Iterator[Window]:
        """The relations in each stretch of `bits` that is small enough to solve.

        The first masks join every stretch, since they are drawn long before most of their uses.
        Any that there is no room for keep their places among the other bits.
        """
        _, joined = Span(self._words, self._words, self.capacity // _MASKS_SHARE).add(rows[masks])
        pinned, bits = masks[np.flatnonzero(joined)], np.union1d(masks[len(joined) :], bits)
        while len(bits):
            span = Span(self._words, self._words, self.capacity)
            offered = np.concatenate([pinned, bits[: _OFFERED_A_PLACE * self.capacity]])
            _, joined = span.add(rows[offered])
            offered = offered[: len(joined)]
            members, found = offered[joined].tolist(), _independent(self._relations(span))
            used = functools.reduce(operator.or_, found.values(), 0)
            sums = span.reduced(rows[offered])[:, self._words :]
            unused = ~np.frombuffer(used.to_bytes(8 * sums.shape[1], "little"), np.uint64)
            yield Window(
                [Relation(v, tuple(members[at] for at in set_bits(s))) for v, s in found.items()],
                offered[~(sums & unused).any(axis=1)],
            )
            taken = len(joined) - len(pinned)
            bits = bits[:0] if taken == len(bits) else bits[taken - taken // _OVERLAP :]

    def _relations(self, observed: Span) -> dict[tuple[int, ...], int]:
        """For each wire, a basis of the XORs of its bits that the span holds, with their terms."""
        residues = observed.reduced(self._rows)
        width, found = residues.shape[1], {}
        for wire in self._wires:
            rows, joined = Span(self._words, width, len(wire) + 1).add(residues[wire])
            free = wire[joined].tolist()
            for variable, row in zip(wire[~joined].tolist(), rows[~joined], strict=True):
                others = (free[at] for at in set_bits(as_integer(row[width:])))
                found[(*others, variable)] = as_integer(row[self._words : width])
        return found
