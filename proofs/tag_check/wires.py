"""The names in a design whose MAC unit has been cut out."""

import re
from collections.abc import Iterable

from sidelock.cnf_gen.netlist.yosys_json import Module, Net
from sidelock.harness.errors import InputError

DUT, TWIN = "dut", "twin"


def in_copy(copy: str, name: str) -> str:
    """A wire or constant of one copy of the design, as the proof's top module writes it."""
    return f"\\{copy}.{name} "


def joined(copy: str, names: Iterable[str]) -> str:
    """Those wires of one copy as one vector, which is a zero if there are none."""
    return "{" + (", ".join(in_copy(copy, name) for name in names) or "1'b0") + "}"


class Wires:
    """From Yosys's JSON, in which each port of the unit is a port of the design, turned round."""

    def __init__(self, design: Module, unit: str = "") -> None:
        self.ranges: dict[str, str] = {}
        """Of each wire, such as [7:0]."""
        self.constants: dict[str, str] = {}
        """Parameters and enum values, as literals."""
        for name, net in design.nets.items():
            if not net.hide_name:
                self._learn(name, net)

        self._nets, self._unit = design.nets, unit + "."
        self._directions = {name: port.direction for name, port in design.ports.items()}
        if "inout" in self._directions.values():
            place = "tag_check.top" if unit else "flow.top"
            raise InputError("a design with an inout port cannot be bound", place=place)
        self.inputs = self._ports("input", of_unit=False)
        self.outputs = self._ports("output", of_unit=False)
        self.unit_outputs = self._ports("input", of_unit=True)
        self.unit_inputs = self._ports("output", of_unit=True)

    def _ports(self, direction: str, *, of_unit: bool) -> list[str]:
        return [
            name
            for name, way in self._directions.items()
            if way == direction and name.startswith(self._unit) == of_unit
        ]

    def _learn(self, name: str, net: Net) -> None:
        bits, attributes = net.bits, net.attributes
        if "parameter" in attributes or "localparam" in attributes:
            base = "sb" if net.signed else "b"
            self.constants[name] = f"{len(bits)}'{base}{''.join(map(str, reversed(bits)))}"
            return
        numbering = net.numbering or [0]
        self.ranges[name] = f"[{numbering[0]}:{numbering[-1]}]"
        for key, label in attributes.items():
            if value := re.fullmatch(r"enum_value_([01]+)", key):
                self.constants.setdefault(label.lstrip("\\"), f"{len(value[1])}'b{value[1]}")

    def span(self, name: str) -> range:
        """A wire's own numbers for its bits."""
        return self._nets[name].numbering

    def scope(self, copy: str, wires: Iterable[str] = ()) -> dict[str, str]:
        """How to write each constant, and each of these wires."""
        return {name: in_copy(copy, name) for name in (*self.constants, *wires)}

    def unit_scope(self, copy: str, ports: Iterable[str]) -> dict[str, str]:
        """Likewise, for ports that go by their names inside the unit."""
        return {name.removeprefix(self._unit): to for name, to in self.scope(copy, ports).items()}
