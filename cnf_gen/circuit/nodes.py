"""The nodes of a circuit.

A signal is a literal: twice a variable's number, plus one if inverted. Variable 0 is constant,
so literal 0 is false and 1 is true. A node reads literals and drives variables. Its `round`
is the cipher's round or the netlist's cycle.
"""

from typing import NamedTuple

from sidelock.cnf_gen.circuit.table import Table

FALSE, TRUE = 0, 1

Word = tuple[int, ...]
"""Literals, most significant bit first."""


class Xor(NamedTuple):
    inputs: Word
    outputs: tuple[int]
    round: int


class And(NamedTuple):
    inputs: Word
    outputs: tuple[int]
    round: int


class Lookup(NamedTuple):
    inputs: Word
    outputs: tuple[int, ...]
    round: int
    table: Table


class Affine(NamedTuple):
    """Each output is the XOR of the inputs that its row lists. Constants are inversions."""

    inputs: Word
    outputs: tuple[int, ...]
    round: int
    rows: tuple[tuple[int, ...], ...]


Node = Xor | And | Lookup | Affine
