"""How a netlist, as Yosys's JSON, depends on time; and whether the solver can model that."""

import re
from collections.abc import Iterator

from sidelock.cnf_gen.netlist.yosys_json import Cell, Module
from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources

_LATCHES = ("$dlatch", "$adlatch", "$dlatchsr", "$sr")
_CLOCK_PORTS = ("CLK", "WR_CLK", "RD_CLK", "TRG")
# A .sby script may leave single-bit cells, whose types spell out their edges.
_GATE_LATCHES = ("$_DLATCH", "$_SR_")
_GATE_REGISTER = re.compile(r"\$_(?:S|AL)?DFF[A-Z]*_([NP])")
_REMEMBERS = ("$ff", "$_FF_", "$initstate", "$mem_v2", "$anyinit")


def is_sequential(module: Module) -> bool:
    """Whether one cycle can differ from another."""
    return any(
        cell.type in _REMEMBERS or any(_clocks(cell)) or is_initial(cell)
        for cell in module.cells.values()
    )


def is_initial(cell: Cell) -> bool:
    """A statement in an `initial` block is triggered, but by no wire."""
    return "1" in cell.parameters.get("TRG_ENABLE", "") and not cell.connections["TRG"]


def _clocks(cell: Cell) -> Iterator[tuple[int | str, str]]:
    """The wire and the edge of each clock of a cell."""
    if gate := _GATE_REGISTER.match(cell.type):
        yield cell.connections["C"][0], "1" if gate[1] == "P" else "0"
    for port in _CLOCK_PORTS:
        bits = cell.connections.get(port, [])
        enabled = _bits(cell.parameters.get(f"{port}_ENABLE", "1" * len(bits)), len(bits))
        edges = _bits(cell.parameters.get(f"{port}_POLARITY", ""), len(bits))
        if port == "TRG":  # one flag for all; any further trigger is an asynchronous reset
            bits = bits[: len(bits) == 1]
        for bit, used, edge in zip(bits, enabled, edges, strict=False):
            if used == "1":
                yield bit, edge


def _bits(value: str, width: int) -> str:
    return value.rjust(width, "0")[::-1][:width]


def check_one_clock(module: Module, sources: Sources) -> None:
    """The solver steps every register in every cycle, so a gated or second clock would be lost."""
    ports = module.ports.values()
    inputs = {bit for port in ports if port.direction == "input" for bit in port.bits}
    seen: set[tuple[int | str, str]] = set()
    for cell in module.cells.values():
        if cell.type == "$dff" and cell.connections["D"] == cell.connections["Q"]:
            continue  # a word of a memory that is never written, whose clock is a constant
        seen.update(_clocks(cell))
        is_latch = cell.type in _LATCHES or cell.type.startswith(_GATE_LATCHES)
        if is_latch or len(seen) > 1 or any(bit not in inputs for bit, _ in seen):
            raise _unmodelled("a latch, or a register on a gated or second clock,", cell, sources)
    # The solver holds the clock low, so it would never see what such logic does while it is high.
    for clock, _ in seen:
        for cell in module.cells.values():
            if _reads_as_data(cell, clock):
                raise _unmodelled("logic that reads the clock as data", cell, sources)


def _reads_as_data(cell: Cell, clock: int | str) -> bool:
    wires = cell.connections
    if cell.type in ("$eq", "$ne") and len(wires["A"]) == len(wires["B"]):
        # A clock that both copies of a design pass on is only compared with itself.
        return any(
            (a == clock) != (b == clock) for a, b in zip(wires["A"], wires["B"], strict=True)
        )
    clock_ports = ("C",) if _GATE_REGISTER.match(cell.type) else _CLOCK_PORTS
    return any(clock in bits for port, bits in wires.items() if port not in clock_ports)


def _unmodelled(what: str, cell: Cell, sources: Sources) -> InputError:
    name, _, line = cell.attributes.get("src", "").split("|")[-1].partition(":")
    return InputError(
        f"{what} cannot be modelled",
        file=sources.origins.get(name),
        place=f"line {line.partition('.')[0]}" if line else None,
        fix="Use one edge of one clock input, or a .sby file with `multiclock on`.",
    )
