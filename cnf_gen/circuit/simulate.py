"""Bit-sliced forward simulation, on integers of any number of lanes."""

from collections.abc import Iterable, Mapping, Sequence

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.lanes import transpose, untranspose
from sidelock.cnf_gen.circuit.nodes import And, Lookup, Node, Word, Xor
from sidelock.cnf_gen.circuit.table import Table


def read(values: Sequence[int], word: Word, ones: int) -> list[int]:
    """The slices of a word, given those of the variables. `ones` has a bit for each lane."""
    return [
        values[literal >> 1] ^ ones if literal & 1 else values[literal >> 1] for literal in word
    ]


def apply_table(table: Table, inputs: Sequence[int], ones: int) -> list[int]:
    steps, outputs = table.gates
    registers = [0, ones]
    for x, low, change in steps:
        registers.append(registers[low] ^ (inputs[x] & registers[change]))
    return [registers[output] for output in outputs]


def _parity(slices: Iterable[int]) -> int:
    total = 0
    for bits in slices:
        total ^= bits
    return total


def evaluate(node: Node, values: Sequence[int], ones: int) -> list[int]:
    """The slices of a node's outputs."""
    inputs = read(values, node.inputs, ones)
    if isinstance(node, Xor):
        return [_parity(inputs)]
    if isinstance(node, And):
        return [inputs[0] & inputs[1]]
    if isinstance(node, Lookup):
        return apply_table(node.table, inputs, ones)
    return [_parity(map(inputs.__getitem__, row)) for row in node.rows]


def run_forward(circuit: Circuit, inputs: Mapping[int, int], ones: int) -> list[int]:
    """The slice of every variable, given those of the input variables."""
    values = [0] * circuit.variables
    for variable, bits in inputs.items():
        values[variable] = bits
    for node in circuit.nodes:
        for variable, bits in zip(node.outputs, evaluate(node, values, ones), strict=True):
            values[variable] = bits
    return values


def simulate(
    circuit: Circuit, inputs: Mapping[str, Sequence[int]], wires: Iterable[str]
) -> dict[str, list[int]]:
    """The values of the wires, for each of many values of the circuit's inputs.

    An input with a single value, usually the key, has it in every case.
    """
    if set(inputs) != set(circuit.inputs):
        raise ValueError(f"give exactly the inputs {', '.join(circuit.inputs)}")
    lanes = max(map(len, inputs.values()), default=1)
    ones = (1 << lanes) - 1
    slices = {}
    for name, given in inputs.items():
        if len(given) not in (1, lanes):
            raise ValueError(f"{name} has {len(given)} values, where others have {lanes}")
        word = circuit.inputs[name]
        for literal, bits in zip(word, transpose(given, len(word)), strict=True):
            if literal > 1:
                slices[literal >> 1] = bits if len(given) == lanes else bits * ones
    values = run_forward(circuit, slices, ones)
    return {name: untranspose(read(values, circuit.wire(name), ones), lanes) for name in wires}
