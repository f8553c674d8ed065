"""A flat module of Yosys's JSON, as bits and the cells that drive them."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sidelock.harness.records import Json

Bit = int | str
"""A net's number, or a constant: 0, 1, x or z."""

_BITWISE = ("$mux", "$pmux", "$not", "$and", "$or", "$xor", "$xnor", "$dff", "$adff")
_DATA_PORTS = ("A", "B", "D")


class Pin(NamedTuple):
    cell: str
    port: str
    position: int


def top_module(path: Path) -> Json:
    modules = json.loads(path.read_text(encoding="utf-8", errors="replace"))["modules"]
    [top] = (module for module in modules.values() if int(module["attributes"].get("top", "0"), 2))
    return dict(top)


def ports_of(cell: Json, direction: str) -> dict[str, list[Bit]]:
    ways = cell.get("port_directions", {})
    return {port: bits for port, bits in cell["connections"].items() if ways.get(port) == direction}


class Graph:
    def __init__(self, module: Json) -> None:
        self.module = module
        self.cells: dict[str, Json] = module["cells"]
        self.wires: dict[str, list[Bit]] = {
            name: net["bits"] for name, net in module["netnames"].items() if not net["hide_name"]
        }
        self.inputs: dict[Bit, tuple[str, int]] = {
            bit: (name, position)
            for name, port in module["ports"].items()
            if port["direction"] != "output"
            for position, bit in enumerate(port["bits"])
        }
        self.drivers: dict[Bit, Pin] = {
            bit: Pin(name, port, position)
            for name, cell in self.cells.items()
            for port, bits in ports_of(cell, "output").items()
            for position, bit in enumerate(bits)
        }

    def bits(self, wires: Iterable[str]) -> list[Bit]:
        return [bit for name in wires for bit in self.wires[name]]

    def is_register(self, bit: Bit) -> bool:
        return bit in self.drivers and self.drivers[bit].port == "Q"

    def is_undriven(self, bit: Bit) -> bool:
        return bit not in self.drivers and bit not in self.inputs and bit not in ("0", "1")

    def initial_values(self) -> dict[Bit, dict[str, str]]:
        """For each bit that has one, the values and the wires that give them."""
        values: dict[Bit, dict[str, str]] = defaultdict(dict)
        for name, net in self.module["netnames"].items():
            given = reversed(net["attributes"].get("init", ""))
            for bit, value in zip(net["bits"], given, strict=False):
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

    def _reads(self, pin: Pin, expanded: set[str]) -> Iterator[Bit]:
        """What all of a cell's outputs share is given only for the first of them."""
        cell = self.cells[pin.cell]
        width = len(cell["connections"][pin.port])
        for port, bits in ports_of(cell, "input").items():
            is_aligned = len(bits) == width or cell["type"] == "$pmux"
            if cell["type"] in _BITWISE and port in _DATA_PORTS and is_aligned:
                yield from bits[pin.position :: width]
            elif pin.cell not in expanded and not port.endswith("CLK"):
                yield from bits
        expanded.add(pin.cell)
