"""A flat, single-clock netlist. Signals are literals, as in a Circuit, and words are MSB first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, Word
from sidelock.harness.errors import InputError
from sidelock.harness.records import Json

REGISTER_MARK = "sidelock_register"


class Gate(NamedTuple):
    kind: Literal["and", "xor", "mux"]
    inputs: Word
    """For a multiplexer: the value when the select is 0, the value when it is 1, the select."""
    output: int


class FlipFlop(NamedTuple):
    input: int
    output: int
    initial: int | None


@dataclass(frozen=True, eq=False)
class Netlist:
    """Outputs of gates and flip-flops are variables. One that nothing drives is undefined."""

    top: str
    variables: int
    gates: Sequence[Gate]
    """In evaluation order."""
    flip_flops: Sequence[FlipFlop]
    clock: str | None
    inputs: Mapping[str, Word]
    """The input ports, without the clock."""
    wires: Mapping[str, Word]
    """Every signal that the RTL names, ports included."""
    registers: Sequence[str]
    """The wires that the RTL assigns on a clock edge."""
    numbering: Mapping[str, range]
    """The RTL's own index of each bit of each wire."""


# For each of Yosys's cells: our gate, the ports it reads, and whether those and its output invert.
_CELLS: dict[str, tuple[Literal["and", "xor", "mux"] | None, str, int, int]] = {
    "$_BUF_": (None, "A", 0, 0),
    "$_NOT_": (None, "A", 0, 1),
    "$_AND_": ("and", "AB", 0, 0),
    "$_OR_": ("and", "AB", 1, 1),
    "$_XOR_": ("xor", "AB", 0, 0),
    "$_XNOR_": ("xor", "AB", 0, 1),
    "$_MUX_": ("mux", "ABS", 0, 0),
}
_FLIP_FLOPS = ("$_DFF_P_", "$_DFF_N_")


def read_module(top: str, module: Json) -> Netlist:
    """The netlist of a flattened module in Yosys's JSON, with cells as [type, connections]."""
    nets, ports = module["nets"], module["ports"]
    literals: dict[int | str, int] = {"0": FALSE, "1": TRUE}

    def literal(bit: int | str) -> int:
        return literals.setdefault(bit, 2 * len(literals))

    def word(net: Json) -> Word:
        return tuple(map(literal, reversed(net["bits"])))

    gates = []
    for cell, pins in _in_order(module):
        kind, reads, invert_inputs, invert_output = _CELLS[cell]
        inputs = tuple(literal(pins[pin][0]) ^ invert_inputs for pin in reads)
        if kind is None:
            literals[pins["Y"][0]] = inputs[0] ^ invert_output
        else:
            gates.append(Gate(kind, inputs, literal(pins["Y"][0]) >> 1))
            literals[pins["Y"][0]] ^= invert_output

    initial = {
        bit: int(value)
        for net in nets.values()
        for bit, value in zip(net["bits"], net["attributes"].get("init", "")[::-1], strict=False)
        if value in "01"
    }
    stores = [(cell, pins) for cell, pins in module["cells"] if cell in _FLIP_FLOPS]
    flip_flops = [
        FlipFlop(literal(pins["D"][0]), literal(pins["Q"][0]) >> 1, initial.get(pins["Q"][0]))
        for _, pins in stores
    ]
    inputs_by_name = {name: word(p) for name, p in ports.items() if p["direction"] == "input"}
    edges = {literal(pins["C"][0]) ^ (cell == "$_DFF_N_") for cell, pins in stores}
    clock = _clock(top, edges, inputs_by_name)
    wires = {name: word(net) for name, net in nets.items() if not name.startswith("$")}
    return Netlist(
        top=top,
        variables=len(literals) + 1,
        gates=gates,
        flip_flops=flip_flops,
        clock=clock,
        inputs={name: bits for name, bits in inputs_by_name.items() if name != clock},
        wires=wires,
        registers=[name for name in wires if REGISTER_MARK in nets[name]["attributes"]],
        numbering={name: _numbering(nets[name]) for name in wires},
    )


def _numbering(net: Json) -> range:
    indices = range(net.get("offset", 0), net.get("offset", 0) + len(net["bits"]))
    return indices if net.get("upto") else indices[::-1]


def _in_order(module: Json) -> list[tuple[str, Json]]:
    """The gates, each after its drivers. Refuses whatever has no single value in a cycle."""

    def name_of(bits: Sequence[int]) -> str:
        names = (name for name, net in module["nets"].items() if set(bits) & set(net["bits"]))
        return min(names, key=len, default="an unnamed wire")

    driven: set[int | str] = {"0", "1"}
    for name, port in module["ports"].items():
        if port["direction"] == "inout":
            raise InputError(
                f"the port {name} is inout", fix="Split it into an input and an output."
            )
        if port["direction"] == "input":
            if not driven.isdisjoint(port["bits"]):
                raise InputError(f"the input {name} is also driven inside the design")
            driven.update(port["bits"])
    gates = {}
    for cell, pins in module["cells"]:
        if cell not in _CELLS and cell not in _FLIP_FLOPS:
            if "Q" in pins and cell.startswith("$"):
                raise InputError(f"{name_of(pins['Q'])} is a latch", fix="Use a flip-flop.")
            raise InputError(
                f"the cell {cell} has no definition", fix="Add a model of it to the sources."
            )
        (output,) = pins.get("Y") or pins["Q"]
        if output in driven:
            raise InputError(f"{name_of([output])} has more than one driver")
        driven.add(output)
        if cell in _CELLS:
            gates[output] = (cell, pins)
    reads = {y: [pins[pin][0] for pin in _CELLS[cell][1]] for y, (cell, pins) in gates.items()}
    try:
        return [gates[bit] for bit in TopologicalSorter(reads).static_order() if bit in gates]
    except CycleError as loop:
        raise InputError(f"{name_of(loop.args[1])} is in a combinational loop") from None


def _clock(top: str, edges: set[int], inputs: Mapping[str, Word]) -> str | None:
    if not edges:
        return None
    for name, bits in inputs.items():
        if len(bits) == 1 and edges in ({bits[0]}, {bits[0] ^ 1}):
            return name
    raise InputError(
        f"the flip-flops of {top} do not all use one edge of one input port",
        fix="Replace gated, derived and further clocks by enables.",
    )
