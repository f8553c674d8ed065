"""Finding the S-boxes in a netlist, so that attacks can run them backwards and encode them tightly.

However a table was written (a case statement, a ROM, a constant), synthesis leaves a large cone of
unnamed gates over a few named signals. Each such cone becomes a table again. The function stays
the same, so a table that is missed costs only time.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sidelock.cnf_gen.circuit.lanes import transpose, untranspose
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.circuit.table import Table
from sidelock.cnf_gen.netlist.gates import Gate, Netlist, evaluate

_MAX_INPUTS = 8  # the widest S-box in common use
_MIN_GATES = 10  # a smaller cone encodes as well as gates
_MIN_INPUTS = 4  # the narrowest S-box in common use


class TableCell(NamedTuple):
    table: Table
    inputs: Word
    outputs: Word


def with_tables(netlist: Netlist) -> list[Gate | TableCell]:
    """What the named wires and flip-flops need, in evaluation order."""
    # A byte's own name orders its bits better than a wide bus that shuffles them.
    named: dict[int, int] = {}
    for word in sorted(netlist.wires.values(), key=lambda word: (len(word) == 1, len(word))):
        for literal in word:
            named.setdefault(literal >> 1, literal)
    rank = {variable: position for position, variable in enumerate(named)}

    def as_word(variables: Sequence[int] | frozenset[int]) -> Word:
        ordered = sorted(variables, key=lambda variable: (rank.get(variable, -1), variable))
        return tuple(named.get(variable, 2 * variable) for variable in ordered)

    supports = _supports(netlist.gates, named)
    drivers = {gate.output: gate for gate in netlist.gates}
    siblings: dict[frozenset[int], list[int]] = {}
    for variable in named.keys() & supports.keys():
        siblings.setdefault(supports[variable], []).append(variable)

    def is_large(root: int, support: frozenset[int]) -> bool:
        return len(_cone([root, *siblings.get(support, ())], support, drivers)) >= _MIN_GATES

    needed = {*named, *(flip_flop.input >> 1 for flip_flop in netlist.flip_flops)}
    groups: dict[frozenset[int], list[int]] = {}
    order: list[Gate | tuple[frozenset[int], int]] = []
    for gate in reversed(netlist.gates):
        if gate.output in needed:
            support = supports.get(gate.output)
            if support and (support in groups or is_large(gate.output, support)):
                groups.setdefault(support, []).append(gate.output)
                order.append((support, gate.output))
                needed |= support
            else:
                order.append(gate)
                needed.update(literal >> 1 for literal in gate.inputs)

    cells: list[Gate | TableCell] = []
    for entry in reversed(order):
        if isinstance(entry, Gate):
            cells.append(entry)
        elif roots := groups.pop(entry[0], None):
            inputs, outputs = as_word(entry[0]), as_word(roots)
            table = _tabulate(_cone(roots, entry[0], drivers), inputs, outputs)
            cells.append(TableCell(table, inputs, outputs))
    return cells


def _supports(gates: Sequence[Gate], named: Mapping[int, int]) -> dict[int, frozenset[int]]:
    """For each gate that may lie inside a table, the signals that the table reads."""
    supports: dict[int, frozenset[int]] = {}
    inner: dict[int, frozenset[int]] = {0: frozenset()}
    for kind, inputs, output in gates:
        a, b, *select = (inner.get(x >> 1, frozenset([x >> 1])) for x in inputs)
        support = a.union(b, *select)
        # Adding a key, or choosing between a table's result and another value, ends a table.
        mixes = kind == "xor" or (kind == "mux" and max(len(a), len(b)) >= _MIN_INPUTS)
        if len(support) <= _MAX_INPUTS and not (mixes and a and b and a.isdisjoint(b)):
            supports[output] = support
            if output not in named:
                inner[output] = support
    return supports


def _cone(roots: Sequence[int], leaves: frozenset[int], drivers: Mapping[int, Gate]) -> list[Gate]:
    seen, pending = set(roots), list(roots)
    while pending:
        for literal in drivers[pending.pop()].inputs:
            if (variable := literal >> 1) and variable not in leaves and variable not in seen:
                seen.add(variable)
                pending.append(variable)
    return [drivers[variable] for variable in sorted(seen)]


def _tabulate(cone: Sequence[Gate], inputs: Word, outputs: Word) -> Table:
    rows = 1 << len(inputs)
    ones = (1 << rows) - 1
    values = {0: 0}

    def read(word: Word) -> list[int]:
        return [values[literal >> 1] ^ ones * (literal & 1) for literal in word]

    for literal, bits in zip(inputs, transpose(range(rows), len(inputs)), strict=True):
        values[literal >> 1] = bits ^ ones if literal & 1 else bits
    for kind, reads, output in cone:
        values[output] = evaluate(kind, read(reads))
    return Table(len(inputs), len(outputs), tuple(untranspose(read(outputs), rows)))
