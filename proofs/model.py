"""What one solver run is about, and turning that into a checked Yosys netlist."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json
from sidelock.harness.manifests import Table
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import elaborate
from sidelock.proofs.manifest import Engine, Parameters, Tactic, TagCheck, Transaction
from sidelock.proofs.results import Layer

NETLIST = "model.il"
INDUCTION, PROMPT = "SIDELOCK_INDUCTION", "SIDELOCK_PROMPT"
FLATTEN = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten"
# Larger memories stay arrays, which Z3 handles without spelling out each word.
MAP_SMALL_MEMORIES = ["memory_collect", "memory_map -keepdc t:$mem_v2 r:SIZE<=256 %i"]

_LATCHES = ("$dlatch", "$adlatch", "$dlatchsr", "$sr")
_CLOCK_PORTS = ("CLK", "WR_CLK", "RD_CLK", "TRG")
_REMEMBERS = ("$ff", "$initstate", "$mem_v2", "$anyinit")


class Files(Table):
    """Sources by content, so that a job cannot see a file change under it."""

    texts: dict[str, str] = {}
    units: list[str] = []

    @classmethod
    def of(cls, sources: Sources) -> "Files":
        return cls(texts=dict(sources.texts), units=list(sources.units))

    def sources(self, origins: dict[str, str]) -> Sources:
        sources = Sources()
        sources.texts, sources.units = dict(self.texts), list(self.units)
        sources.origins = {name: Path(origin) for name, origin in origins.items()}
        return sources


class Binding(Table):
    """A design to put under one tag-check property. The names are among the model's files."""

    spec: TagCheck
    units: list[str]
    property: str
    invariants: str | None


class SchemeBinding(Table):
    """A scheme's model, and the layer at which to check it."""

    name: str
    layer: Layer
    claim: str
    settings: dict[str, int | bool]
    engine: Engine | None
    variant: str | None = None


class Model(Table):
    files: Files
    top: str
    parameters: Parameters = {}
    defines: list[str] = []
    tactic: Tactic = "bits"
    transactions: list[Transaction] = []
    binding: Binding | None = None
    scheme: SchemeBinding | None = None

    def mentions(self, define: str) -> bool:
        return any(define in text for text in self.files.texts.values())


class Statement(Table):
    kind: Literal["assert", "assume", "cover"]
    name: str
    source: str
    """File, line and columns."""

    @property
    def place(self) -> str:
        file, _, span = self.source.split("|")[-1].partition(":")
        return f"{re.sub(r'^[0-9]+_', '', file)}:{span.partition('.')[0]}"

    @property
    def title(self) -> str:
        """Its label, or else where it is."""
        return self.place if "_witness_" in self.name else self.name


class Netlist(Table):
    """What the solver will be given."""

    statements: list[Statement]
    parameters: dict[str, int]
    ports: list[str]
    sequential: bool
    arrays: bool

    def of_kind(self, kind: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.kind == kind]


class FlawError(Exception):
    """The proof is set up so that passing would mean nothing."""


def build(model: Model, defines: Sequence[str], folder: Path, origins: dict[str, str]) -> Netlist:
    """Write NETLIST into `folder`."""
    sources = model.files.sources(origins)
    reading = sources.read_commands([*model.defines, *defines], formal=True)
    if model.binding is None:
        return compile_netlist(sources, [*reading, elaborate(model.top, model.parameters)], folder)

    from sidelock.proofs.binding import build_bound

    return build_bound(model, model.binding, sources, reading, folder)


def compile_netlist(
    sources: Sources, reading: Sequence[str], folder: Path, *, multiclock: bool = False
) -> Netlist:
    """Flatten and check the design that the commands in `reading` leave, and write NETLIST."""
    run_checked(
        sources,
        folder,
        [
            *reading,
            "hierarchy -smtcheck",
            "proc",
            FLATTEN,
            "hierarchy -smtcheck",
            "check -assert",
            # Listed before optimising, which drops a cover that can plainly never be reached.
            "rename -witness; write_json written.json",
            "prep",
            *MAP_SMALL_MEMORIES,
            "opt -fast -keepdc -nodffe -nosdff",
            f"write_json optimised.json; write_rtlil {NETLIST}",
        ],
    )
    written, optimised = top_module(folder / "written.json"), top_module(folder / "optimised.json")
    if not multiclock:
        _check_one_clock(optimised, sources)
    cells = optimised["cells"].values()
    return Netlist(
        statements=list(_statements(written)),
        parameters=integer_parameters(written),
        ports=list(written["ports"]),
        sequential=any(cell["type"] in _REMEMBERS or any(_clocks(cell)) for cell in cells),
        arrays=any(cell["type"] == "$mem_v2" for cell in cells),
    )


def run_checked(sources: Sources, folder: Path, script: Sequence[str]) -> None:
    try:
        sources.run_yosys(folder, script)
    except InputError as error:
        # The solver would be free to drive the wire, in whatever way suits an assumption.
        if "has no driver" in error.cause:
            raise FlawError(f"undriven wire: {error.cause}") from None
        raise


def top_module(path: Path) -> Json:
    modules = json.loads(path.read_text(encoding="utf-8", errors="replace"))["modules"]
    [top] = (module for module in modules.values() if int(module["attributes"].get("top", "0"), 2))
    return dict(top)


def integer_parameters(module: Json) -> dict[str, int]:
    values = module.get("parameter_default_values", {})
    return {name: int(bits, 2) for name, bits in values.items() if bits and not bits.strip("01")}


def _statements(module: Json) -> Iterator[Statement]:
    for name, cell in module["cells"].items():
        kind = cell["parameters"]["FLAVOR"] if cell["type"] == "$check" else cell["type"][1:]
        source = cell["attributes"].get("src", "")
        if kind in ("live", "fair"):
            raise InputError(f"liveness is not supported ({source})", fix="Assert a bound instead.")
        if kind in ("assert", "assume", "cover"):
            yield Statement(kind=kind, name=name, source=source)


def _clocks(cell: Json) -> Iterator[tuple[int | str, str]]:
    """The wire and the edge of each clock of a cell."""
    for port in _CLOCK_PORTS:
        bits = cell["connections"].get(port, [])
        enabled = _bits(cell["parameters"].get(f"{port}_ENABLE", "1" * len(bits)), len(bits))
        edges = _bits(cell["parameters"].get(f"{port}_POLARITY", ""), len(bits))
        if port == "TRG":  # one flag for all; any further trigger is an asynchronous reset
            bits = bits[: len(bits) == 1]
        for bit, used, edge in zip(bits, enabled, edges, strict=False):
            if used == "1":
                yield bit, edge


def _bits(value: str, width: int) -> str:
    return value.rjust(width, "0")[::-1][:width]


def _check_one_clock(module: Json, sources: Sources) -> None:
    """The solver steps every register in every cycle, so a gated or second clock would be lost."""
    ports = module["ports"].values()
    inputs = {bit for port in ports if port["direction"] == "input" for bit in port["bits"]}
    seen: set[tuple[int | str, str]] = set()
    for cell in module["cells"].values():
        seen.update(_clocks(cell))
        if cell["type"] in _LATCHES or len(seen) > 1 or any(bit not in inputs for bit, _ in seen):
            raise _unmodelled("a latch, or a register on a gated or second clock,", cell, sources)
    # The solver holds the clock low, so it would never see what such logic does while it is high.
    for clock, _ in seen:
        for cell in module["cells"].values():
            if _reads_as_data(cell, clock):
                raise _unmodelled("logic that reads the clock as data", cell, sources)


def _reads_as_data(cell: Json, clock: int | str) -> bool:
    wires = cell["connections"]
    if cell["type"] in ("$eq", "$ne") and len(wires["A"]) == len(wires["B"]):
        # A clock that both copies of a design pass on is only compared with itself.
        return any(
            (a == clock) != (b == clock) for a, b in zip(wires["A"], wires["B"], strict=True)
        )
    return any(clock in bits for port, bits in wires.items() if port not in _CLOCK_PORTS)


def _unmodelled(what: str, cell: Json, sources: Sources) -> InputError:
    name, _, line = cell["attributes"].get("src", "").split("|")[-1].partition(":")
    return InputError(
        f"{what} cannot be modelled",
        file=sources.origins.get(name),
        place=f"line {line.partition('.')[0]}" if line else None,
        fix="Use one edge of one clock input, or a .sby file with `multiclock on`.",
    )
