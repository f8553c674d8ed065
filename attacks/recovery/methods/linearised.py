"""A subcircuit with its linear nodes multiplied out, so that only its tables are left.

Every signal is then a form: an XOR of atoms, held as a bit mask. From the lowest bit up, the
atoms are unknown data that no node drives, the outputs of each table, the key variables, the
known variables, and the constant 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import xor

from sidelock.attacks.recovery.planning.subcircuits import Subcircuit
from sidelock.cnf_gen.circuit.deduce import AND_TABLE, Deduction
from sidelock.cnf_gen.circuit.nodes import Affine, And, Lookup, Node, Xor
from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.gf2 import eliminate, set_bits


@dataclass(frozen=True, eq=False)
class OpenTable:
    table: Table
    round: int
    is_outer: bool
    """Whether its input is known data XOR key bits, so that guessing those gives its output."""
    inputs: tuple[int, ...]
    """Forms, least significant bit first."""
    first_atom: int
    """That of its output's least significant bit. The others follow."""

    @cached_property
    def atoms(self) -> int:
        return (1 << self.table.outputs) - 1 << self.first_atom

    def output_mask(self, form: int) -> int:
        return (form & self.atoms) >> self.first_atom


class Linearised:
    """`order` sorts the tables, given a table's round and whether it is outer.

    `key_variables` includes all of the subcircuit's, and fixes their order among the atoms.
    """

    def __init__(
        self,
        subcircuit: Subcircuit,
        deduction: Deduction,
        key_variables: Sequence[int],
        order: Callable[[int, bool], int],
    ) -> None:
        graph, known = deduction.graph, deduction.known
        nodes = [graph.nodes[index] for index in sorted(subcircuit.nodes)]
        variables = sorted(
            {v for index in subcircuit.nodes for v in graph.variables_of[index]} - {0}
        )
        self.known_variables = [variable for variable in variables if known[variable]]
        plain = {0, *key_variables, *self.known_variables}
        driven = {variable for node in nodes for variable in node.outputs}
        free = [variable for variable in variables if variable not in plain | driven]
        gates = sorted(_gates(nodes, plain), key=lambda gate: order(gate[0].round, gate[1]))
        first_atoms, self.first_key = {}, len(free)
        for gate, _ in gates:
            first_atoms[gate.outputs] = self.first_key
            self.first_key += len(gate.outputs)
        self.free_atoms = (1 << len(free)) - 1
        self.first_known = self.first_key + len(key_variables)
        self._one = 1 << self.first_known + len(self.known_variables)
        self._forms = {0: 0} | {variable: 1 << at for at, variable in enumerate(free)}
        for at, variable in enumerate((*key_variables, *self.known_variables), self.first_key):
            self._forms[variable] = 1 << at
        self._zeros: list[int] = []
        for node in nodes:
            self._multiply_out(node, first_atoms)
        self.tables = [
            OpenTable(
                node.table if isinstance(node, Lookup) else AND_TABLE,
                node.round,
                is_outer,
                tuple(map(self._form, reversed(node.inputs))),
                first_atoms[node.outputs],
            )
            for node, is_outer in gates
        ]

    def _form(self, literal: int) -> int:
        return self._forms[literal >> 1] ^ (self._one if literal & 1 else 0)

    def _multiply_out(self, node: Node, first_atoms: dict[tuple[int, ...], int]) -> None:
        inputs = list(map(self._form, node.inputs))
        if isinstance(node, Xor):
            outputs = [reduce(xor, inputs)]
        elif isinstance(node, Affine):
            outputs = [reduce(xor, map(inputs.__getitem__, row), 0) for row in node.rows]
        else:
            outputs = [1 << first_atoms[node.outputs] + at for at in range(len(node.outputs))][::-1]
        for variable, form in zip(node.outputs, outputs, strict=True):
            if zero := self._forms.setdefault(variable, form) ^ form:
                self._zeros.append(zero)

    def solve_for(self, atoms: int) -> "Solved":
        """Use the evidence to express as many of these atoms as it can, lowest first."""
        return Solved(eliminate(self._zeros, atoms)[0])

    def key_part(self, form: int) -> int:
        """Bit i stands for key variable i."""
        return (form & (1 << self.first_known) - 1) >> self.first_key

    def known_part(self, form: int) -> int:
        """Bit i stands for known variable i, and the bit after the last for the constant."""
        return form >> self.first_known

    def known_slices(self, values: Sequence[int], ones: int) -> list[int]:
        """What the bits of a known part stand for, given the slice of every known variable."""
        return [*(values[variable] for variable in self.known_variables), ones]


@dataclass(frozen=True)
class Solved:
    rows: dict[int, int]
    """For each solved atom, as a mask, a form that is 0 and has no other solved atom."""

    def reduced(self, form: int) -> int:
        """The same value, without solved atoms."""
        return reduce(xor, (self.rows.get(1 << atom, 0) for atom in set_bits(form)), form)


def _gates(nodes: Sequence[Node], plain: set[int]) -> list[tuple[And | Lookup, bool]]:
    """The nodes that are not linear, and whether each reads only sums of plain variables."""
    gates, plain = [], set(plain)
    for node in nodes:
        reads_plain = all(literal >> 1 in plain for literal in node.inputs)
        if isinstance(node, And | Lookup):
            gates.append((node, reads_plain))
        elif reads_plain:
            plain.update(node.outputs)
    return gates


def summed(slices: Sequence[int], mask: int) -> int:
    return reduce(xor, map(slices.__getitem__, set_bits(mask)), 0)
