"""Lets the solver invert one flip-flop of the engine, once.

An XOR goes before each D input, after any enable and reset. So the flip-flop holds the wrong value
from the next clock edge until the design writes it again, as after a real upset. The XORs' other
inputs are one new port, which injector.svh.j2 drives.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import Bit, Cell, Net, Port, top_module
from sidelock.proofs.engines.trace import Counterexample
from sidelock.proofs.invariants.names import MADE_UP
from sidelock.proofs.manifest.tables import TagCheck, Transaction
from sidelock.proofs.tag_check import copies, expressions, roles
from sidelock.proofs.tag_check.flips import registers
from sidelock.proofs.tag_check.properties import EVERY_REGISTER
from sidelock.proofs.tag_check.wires import DUT, Wires

FLIPS, STORED = f"{MADE_UP}flips", f"{MADE_UP}stored"
"""The new port, and a wire of all that the flip-flops store."""
ROW = Transaction(name="flip", when="flip_shows_q", show=["flipped_register_q", "flipped_bit_q"])
_FLIPPED = " flips"


def flip_in(trace: Counterexample) -> tuple[str, int] | None:
    """The flip-flop that a trace names, and the first cycle in which it is wrong."""
    rows = (row for row in trace.rows if row.event.endswith(_FLIPPED))
    return next(((row.event.removesuffix(_FLIPPED), row.cycle) for row in rows), None)


class Injection:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        """Into these registers of the design that was listed in `folder`."""
        self.registers = registers.find(folder)
        self.targets = [
            each
            for each in self.registers
            if each.flip_flops and (each.name in names or names == EVERY_REGISTER)
        ]
        self.register_bits = max(len(self.targets), 2).bit_length()
        """Of the wire that picks one of the targets."""
        self.graph = graph = top_module(folder / registers.PLAIN)
        self.stored = [bit for register in self.registers for bit in self._outputs(register)]
        self._pins = [each.output for register in self.targets for each in register.flip_flops]
        self._loads = [self._loaded_from(graph.cells[p.cell], p.position) for p in self._pins]
        used = (bit for net in graph.nets.values() for bit in net.bits if isinstance(bit, int))
        self._fresh = count(max(used) + 1)
        self._add_gates()

    def _outputs(self, register: registers.Register) -> list[Bit]:
        pins = (each.output for each in register.flip_flops)
        return [self.graph.cells[pin.cell].connections["Q"][pin.position] for pin in pins]

    def add_cell(
        self, kind: str, inputs: Mapping[str, list[Bit]], width: int, *, keep: bool = False
    ) -> list[Bit]:
        """Returns its output."""
        output: list[Bit] = [next(self._fresh) for _ in range(width)]
        pins = {**inputs, "Y": output}
        parameters = {f"{port}_WIDTH": f"{len(bits):032b}" for port, bits in pins.items()}
        parameters |= {f"{port}_SIGNED": "0" for port in inputs}
        self.graph.cells[f"$flip${output[0]}"] = Cell(
            kind, pins, parameters=parameters, attributes={"keep": "1"} if keep else {}
        )
        return output

    def _add_gates(self) -> None:
        graph = self.graph
        flips: list[Bit] = [next(self._fresh) for _ in range(max(len(self._pins), 1))]
        graph.ports[FLIPS], graph.nets[FLIPS] = Port("input", flips), Net(flips)
        graph.nets[STORED] = Net(self.stored or ["0"])
        by_cell = sorted(zip(self._pins, flips, strict=False))
        for name, group in groupby(by_cell, key=lambda each: each[0].cell):
            masks = {pin.position: flip for pin, flip in group}
            data = graph.cells[name].connections["D"]
            inputs = {"A": [data[at] for at in masks], "B": list(masks.values())}
            for at, bit in zip(masks, self.add_cell("$xor", inputs, len(masks)), strict=True):
                data[at] = bit

    def _loaded_from(self, cell: Cell, position: int) -> set[tuple[str, int]]:
        """The bits of inputs that reach a flip-flop through multiplexers alone."""
        graph, pending = self.graph, [cell.connections["D"][position]]
        seen = set(pending)
        while pending:
            if (pin := graph.drivers.get(pending.pop())) is None:
                continue
            driver = graph.cells[pin.cell]
            if driver.type in ("$mux", "$pmux"):
                pins = driver.connections
                fresh = set([*pins["A"], *pins["B"]][pin.position :: len(pins["Y"])]) - seen
                seen |= fresh
                pending += fresh
        return {graph.inputs[bit] for bit in seen if bit in graph.inputs}

    def injector(self, spec: TagCheck, wires: Wires, flipped: Iterable[str]) -> str:
        """Drives the new port of these copies of the design, and declares `tag_flip`."""
        widths = [len(each.flip_flops) for each in self.targets]
        return copies.render(
            "flips/injector.svh",
            widths=widths,
            index_bits=(max(widths, default=1) - 1).bit_length() or 1,
            register_bits=self.register_bits,
            port=FLIPS,
            flipped=list(flipped),
            **self._of_the_tag(spec, wires),
        )

    def _of_the_tag(self, spec: TagCheck, wires: Wires) -> dict[str, object]:
        """The manifest's expression for memory's tag, over the flips of what each input loads."""
        holders: dict[tuple[str, int], list[str]] = defaultdict(list)
        for number, loads in enumerate(self._loads):
            for source in loads:
                holders[source].append(f"flips[{number}]")
        ports = sorted(roles.names_in_roles(spec, ["mem_read_tag"]).intersection(wires.inputs))
        names = {port: f"flips_of_input_{number}" for number, port in enumerate(ports)}
        inputs = {
            names[port]: (
                wires.ranges[port],
                [" | ".join(holders[port, at]) or "1'b0" for at in range(len(wires.span(port)))],
            )
            for port in ports
        }
        tag = roles.expressions_of(spec)["mem_read_tag"]
        scope = wires.scope(DUT) | names
        return {"inputs": inputs, "tag": expressions.rewrite(tag, scope, "an input of the design")}

    def with_named_flip(self, trace: Counterexample) -> Counterexample:
        """Its ROW has numbers, which mean nothing to the user."""
        rows = sorted(trace.rows, key=lambda row: (row.cycle, row.event != ROW.name))
        for at, row in enumerate(rows):
            if row.event == ROW.name:
                register, bit = (int(row.values[name], 16) for name in ROW.show)
                name = self.targets[register].flip_flops[bit].name
                rows[at] = replace(row, event=name + _FLIPPED, values={})
        return replace(trace, rows=rows)
