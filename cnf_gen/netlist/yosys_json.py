"""A design as Yosys's `write_json` gives it: cells of any width, and the bits between them.

This is the one reader of that format. Bits are listed as Yosys lists them, least significant
first. Parameters and attributes are text, and a number among them is in binary.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

Bit = int | str
"""A net's number, or a constant: 0, 1, x or z."""
Direction = Literal["input", "output", "inout"]

# Each output bit of these cells depends only on the same bit of their data ports.
_BITWISE = ("$mux", "$pmux", "$not", "$and", "$or", "$xor", "$xnor", "$dff", "$adff")
_DATA_PORTS = ("A", "B", "D")


class Port(msgspec.Struct):
    direction: Direction
    bits: list[Bit]


class Net(msgspec.Struct, omit_defaults=True):
    """One name of some bits. `hide_name` is 1 if Yosys made the name up."""

    bits: list[Bit]
    attributes: dict[str, str] = {}
    hide_name: int = 0
    offset: int = 0
    upto: int = 0
    signed: int = 0

    @property
    def numbering(self) -> range:
        """The RTL's own index of each bit, most significant first."""
        indices = range(self.offset, self.offset + len(self.bits))
        return indices if self.upto else indices[::-1]


# There may be a million cells, and none is in a cycle that the garbage collector need look for.
class Cell(msgspec.Struct, omit_defaults=True, gc=False):
    type: str
    connections: dict[str, list[Bit]]
    port_directions: dict[str, Direction] = {}
    """Empty for a cell that has no definition."""
    parameters: dict[str, str] = {}
    attributes: dict[str, str] = {}

    def ports(self, direction: Direction) -> dict[str, list[Bit]]:
        ways = self.port_directions
        return {
            name: bits for name, bits in self.connections.items() if ways.get(name) == direction
        }


class MemoryShape(msgspec.Struct):
    width: int
    start_offset: int
    size: int


class Pin(NamedTuple):
    cell: str
    port: str
    position: int


class Module(msgspec.Struct, dict=True):
    ports: dict[str, Port] = {}
    cells: dict[str, Cell] = {}
    nets: dict[str, Net] = msgspec.field(default={}, name="netnames")
    memories: dict[str, MemoryShape] = {}
    attributes: dict[str, str] = {}
    parameters: dict[str, str] = msgspec.field(default={}, name="parameter_default_values")

    @cached_property
    def wires(self) -> dict[str, list[Bit]]:
        """The nets that the RTL names."""
        return {name: net.bits for name, net in self.nets.items() if not net.hide_name}

    @cached_property
    def inputs(self) -> dict[Bit, tuple[str, int]]:
        """The port and position of each bit that comes from outside."""
        return {
            bit: (name, position)
            for name, port in self.ports.items()
            if port.direction != "output"
            for position, bit in enumerate(port.bits)
        }

    @cached_property
    def drivers(self) -> dict[Bit, Pin]:
        return {
            bit: Pin(name, port, position)
            for name, cell in self.cells.items()
            for port, bits in cell.ports("output").items()
            for position, bit in enumerate(bits)
        }

    def bits(self, wires: Iterable[str]) -> list[Bit]:
        return [bit for name in wires for bit in self.wires[name]]

    def is_register(self, bit: Bit) -> bool:
        return bit in self.drivers and self.drivers[bit].port == "Q"

    def is_undriven(self, bit: Bit) -> bool:
        return bit not in self.drivers and bit not in self.inputs and bit not in ("0", "1")

    def integer_parameters(self) -> dict[str, int]:
        values = self.parameters.items()
        return {name: int(bits, 2) for name, bits in values if bits and not bits.strip("01")}

    def initial_values(self) -> dict[Bit, dict[str, str]]:
        """For each bit that has any, its initial values, each with a wire that gives it."""
        values: dict[Bit, dict[str, str]] = defaultdict(dict)
        for name, net in self.nets.items():
            given = reversed(net.attributes.get("init", ""))
            for bit, value in zip(net.bits, given, strict=False):
                if value in "01":
                    values[bit][value] = name
        return dict(values)

    def fan_in(
        self, bits: Iterable[Bit], *, through_registers: bool, stop: Container[Bit] = ()
    ) -> set[Bit]:
        """These bits, and all that they may depend on. A register's clock does not count."""
        found, expanded = set(bits), set[str]()
        pending = list(found)
        while pending:
            bit = pending.pop()
            if bit in stop or bit not in self.drivers:
                continue
            if through_registers or not self.is_register(bit):
                fresh = set(self._reads(self.drivers[bit], expanded)) - found
                found |= fresh
                pending += fresh
        return found

    def fan_out(self, bits: Iterable[Bit]) -> set[Bit]:
        """These bits, and all that may depend on them, in any cycle. A clock counts too."""
        readers: dict[Bit, list[list[Bit]]] = defaultdict(list)
        for cell in self.cells.values():
            outputs = [bit for port in cell.ports("output").values() for bit in port]
            for port, read in cell.ports("input").items():
                is_bitwise = _is_bitwise(cell, port, len(outputs))
                for position, bit in enumerate(read):
                    readers[bit].append(
                        [outputs[position % len(outputs)]] if is_bitwise else outputs
                    )
        found: set[Bit] = {bit for bit in bits if isinstance(bit, int)}
        pending = list(found)
        while pending:
            for outputs in readers[pending.pop()]:
                pending += set(outputs) - found
                found.update(outputs)
                outputs.clear()  # the cell's other inputs share this list
        return found

    def _reads(self, pin: Pin, expanded: set[str]) -> Iterator[Bit]:
        """What all of a cell's outputs share is given only for the first of them."""
        cell = self.cells[pin.cell]
        width = len(cell.connections[pin.port])
        for port, bits in cell.ports("input").items():
            if _is_bitwise(cell, port, width):
                yield from bits[pin.position :: width]
            elif pin.cell not in expanded and not port.endswith("CLK"):
                yield from bits
        expanded.add(pin.cell)


def _is_bitwise(cell: Cell, port: str, width: int) -> bool:
    """Whether each bit of this input reaches one bit of the cell's output, which has `width`."""
    is_aligned = len(cell.connections[port]) == width or cell.type == "$pmux"
    return cell.type in _BITWISE and port in _DATA_PORTS and is_aligned


class _Design(msgspec.Struct):
    modules: dict[str, Module]


def read_modules(path: Path) -> dict[str, Module]:
    # Yosys copies names and attributes from the sources byte for byte.
    text = path.read_text(encoding="utf-8", errors="replace")
    return msgspec.json.decode(text, type=_Design).modules


def as_json(name: str, module: Module) -> str:
    """For Yosys's `read_json`."""
    return msgspec.json.encode(_Design({name: module})).decode()


def top_module(path: Path) -> Module:
    [top] = (each for each in read_modules(path).values() if "1" in each.attributes.get("top", ""))
    return top
