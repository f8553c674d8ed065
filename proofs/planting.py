"""Mutants for a manifest that has none: one input of one cell of the netlist, stuck at 0 or 1.

This is mutation coverage, as in YosysHQ's MCY, on a small sample. A mutant that no property
catches shows logic that the proof says nothing about, or else logic that does not matter. Only
the user can tell which, so a miss is reported and never changes a status. For the same reason
ABC's word is taken here, with no check by Z3.
"""

import random
import re
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sidelock.cnf_gen.netlist.yosys_json import Bit, Module, Pin
from sidelock.proofs.elaboration.netlist import Compiled, Statement
from sidelock.proofs.engines.abc import try_assertions

_SEED = 1
"""Fixed, so that the same design always gets the same mutants, and its findings can be cached."""
_NOT_LOGIC = re.compile(r"\$(check|assert|assume|cover|print|scopeinfo|mem.*)")
_MODULE, _PLACE = re.compile(r"\s*module\b"), re.compile(r"(.+?):(\d+)")


@dataclass(frozen=True)
class Fault:
    pin: Pin
    value: str
    bug: str
    """In words."""


@dataclass(frozen=True)
class Trial:
    """Of one fault, under one property."""

    bug: str
    failing_cycle: int | None
    safe_cycles: int | None
    """Those in which no assertion fails. None if none ever does."""


def choose(graph: Module, cells: Iterable[str], count: int) -> list[Fault]:
    """Up to `count` faults, each in another of these cells."""
    chooser, faults = random.Random(_SEED), list[Fault]()
    names = sorted(cells, key=lambda name: (graph.cells[name].attributes.get("src", ""), name))
    chooser.shuffle(names)
    for name in names:
        cell = graph.cells[name]
        pins = [
            Pin(name, port, position)
            for port, bits in cell.ports("input").items()
            for position, bit in enumerate(bits)
            if isinstance(bit, int) and port != "CLK"
        ]
        source = Statement("assert", name, cell.attributes.get("src", ""))
        is_placed = re.search(r":[1-9]", source.place)
        if pins and is_placed and not _NOT_LOGIC.fullmatch(cell.type) and len(faults) < count:
            pin, value = chooser.choice(pins), chooser.choice("01")
            what = _name(graph, cell.connections[pin.port][pin.position])
            what = what or f"bit {pin.position} of input {pin.port} of a `{cell.type}`"
            bug = f"At {source.place}, {what} is stuck at {value}."
            faults += [] if any(each.bug == bug for each in faults) else [Fault(pin, value, bug)]
    return faults


def with_fault(graph: Module, fault: Fault) -> Module:
    cell = graph.cells[fault.pin.cell]
    bits = list(cell.connections[fault.pin.port])
    bits[fault.pin.position] = fault.value
    changed = msgspec.structs.replace(cell, connections=cell.connections | {fault.pin.port: bits})
    return msgspec.structs.replace(graph, cells=graph.cells | {fault.pin.cell: changed})


def trials(
    faults: Sequence[Fault], readings: Sequence[str], depth: int, folder: Path
) -> list[Trial]:
    """Each of the Yosys commands in `readings` reads the model with one of the faults."""
    answers = try_assertions(folder, readings, depth) if faults else []
    return [Trial(fault.bug, *answer) for fault, answer in zip(faults, answers, strict=True)]


def behind(graph: Module, bits: Sequence[Bit]) -> set[str]:
    """The cells that these bits depend on."""
    cone = graph.fan_in(bits, through_registers=True)
    return {graph.drivers[bit].cell for bit in cone if bit in graph.drivers}


def outputs(graph: Module) -> list[Bit]:
    return [bit for port in graph.ports.values() if port.direction == "output" for bit in port.bits]


def design_cells(graph: Module, netlist: Compiled, texts: Mapping[str, str]) -> set[str]:
    """Of a model that holds its own properties: the cells that are not part of those.

    They are the cells of modules that have no statement, or else what feeds a register or output.
    """
    starts = {
        file: [number for number, line in enumerate(text.splitlines(), 1) if _MODULE.match(line)]
        for file, text in texts.items()
    }

    def module(source: str) -> tuple[str, int] | None:
        place = _PLACE.match(source.split("|")[-1])
        if place is None or not starts.get(place[1]):
            return None
        return place[1], bisect(starts[place[1]], int(place[2]))

    others = {None, *(module(statement.source) for statement in netlist.statements)}
    cells = graph.cells.items()
    wrapped = {name for name, cell in cells if module(cell.attributes.get("src", "")) not in others}
    is_ours = re.compile(r"_witness_|(?:^|\.)_sva\d").search  # the second, an assertion's monitor
    named = [bit for name, bits in graph.wires.items() if not is_ours(name) for bit in bits]
    return wrapped or behind(graph, [*outputs(graph), *filter(graph.is_register, named)])


def _name(graph: Module, bit: Bit) -> str | None:
    named = [name for name, bits in graph.wires.items() if bit in bits and "_witness_" not in name]
    if not named:
        return None
    name = min(named, key=lambda name: (name.count("."), len(graph.wires[name]), name))
    net = graph.nets[name]
    return f"`{name}[{net.numbering[::-1][net.bits.index(bit)]}]`" if net.bits[1:] else f"`{name}`"
