"""Turning sources into a flat, checked Yosys netlist, and listing its statements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from sidelock.cnf_gen.netlist.yosys_json import Module, top_module
from sidelock.harness.errors import InputError
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.clocks import check_one_clock, is_sequential
from sidelock.proofs.elaboration.flattening import FlawError, flatten
from sidelock.proofs.elaboration.selects import free_stray_reads, has_missing_words
from sidelock.proofs.manifest.tables import Transaction
from sidelock.proofs.model import ProofModel

NETLIST = "model.il"
# Larger memories stay arrays, which Z3 handles without spelling out each word.
MAP_SMALL_MEMORIES = ["memory_collect", "memory_map -keepdc t:$mem_v2 r:SIZE<=256 %i"]

StatementKind = Literal["assert", "assume", "cover"]
_KINDS: dict[str, StatementKind] = {kind: kind for kind in get_args(StatementKind)}


@dataclass(frozen=True)
class Statement:
    kind: StatementKind
    name: str
    source: str
    """File, line and columns."""
    instance: str = ""
    """Its path from the top module, in which it is empty."""

    @property
    def place(self) -> str:
        file, _, span = self.source.split("|")[-1].partition(":")
        return f"{re.sub(r'^[0-9]+_', '', file)}:{span.partition('.')[0]}"

    @property
    def title(self) -> str:
        """Its label, or else where it is, with its path."""
        if "_witness_" not in self.name:
            return self.name
        return f"{self.place} in {self.instance}" if self.instance else self.place


@dataclass(frozen=True)
class Compiled:
    """What the solver will be given."""

    statements: list[Statement]
    parameters: dict[str, int]
    ports: list[str]
    sequential: bool
    arrays: bool
    multiclock: bool = False
    stray_reads: bool = False
    """Whether the design may read past the end of a vector or memory. NETLIST gives x there."""
    guesses: list[str] = field(default_factory=list)
    """Helper assertions that sidelock added, and that an induction drops if they do not hold."""
    rows: list[Transaction] = field(default_factory=list)
    """For a counterexample's table: those that depend on the design's ports."""

    def of_kind(self, kind: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.kind == kind]

    def require_assertions(self) -> None:
        if not self.of_kind("assert"):
            raise FlawError("there is no assertion to prove")


def read_commands(model: ProofModel, sources: Sources, *defines: str) -> list[str]:
    """For a model whose top module is among its own files."""
    macros = [*model.defines, *defines]
    return sources.read(model.top, model.parameters, macros, formal=True, free_cases=True)


def build(model: ProofModel, folder: Path, origins: dict[str, Path]) -> Compiled:
    """Write such a model's NETLIST into `folder`, without helper code."""
    sources = model.files.sources(origins)
    return compile_netlist(sources, read_commands(model, sources), folder)


def compile_netlist(
    sources: Sources,
    reading: Sequence[str],
    folder: Path,
    *,
    multiclock: bool = False,
    outline: bool = False,
) -> Compiled:
    """Flatten and check the design that the commands in `reading` leave, and write NETLIST."""
    script = [
        # Listed before optimising, which drops a cover that can plainly never be reached.
        "rename -witness; write_json written.json",
        "prep",
        *MAP_SMALL_MEMORIES,
        "opt -fast -keepdc -nodffe -nosdff",
        f"write_json optimised.json; write_rtlil {NETLIST}",
    ]
    flatten(sources, reading, folder, script, outline=outline)
    written, optimised = top_module(folder / "written.json"), top_module(folder / "optimised.json")
    _check_initial_values(written)
    if not multiclock:
        check_one_clock(optimised, sources)
    has_strays = free_stray_reads(folder / "optimised.json", NETLIST)
    return Compiled(
        statements=list(statements_of(written)),
        parameters=written.integer_parameters(),
        ports=list(written.ports),
        sequential=is_sequential(optimised),
        arrays=any(cell.type == "$mem_v2" for cell in optimised.cells.values()),
        multiclock=multiclock,
        stray_reads=has_strays or has_missing_words(written),
    )


def _check_initial_values(graph: Module) -> None:
    """On anything but a register, the solver would take one as an assumption that nothing lists."""
    for bit, values in graph.initial_values().items():
        for value, wire in values.items():
            if len(values) > 1:
                raise FlawError(f"{wire} has two initial values")
            if bit != value and not graph.is_register(bit) and not graph.is_undriven(bit):
                raise FlawError(f"{wire} has an initial value, but is not a register")


def statements_of(module: Module) -> Iterator[Statement]:
    scopes = [name for name, cell in module.cells.items() if cell.type == "$scopeinfo"]
    for name, cell in module.cells.items():
        kind = cell.parameters["FLAVOR"] if cell.type == "$check" else cell.type[1:]
        source = cell.attributes.get("src", "")
        if kind in ("live", "fair"):
            place = Statement("assert", name, source).place
            cause = f"liveness, as `s_eventually` at {place} asks for, is not supported"
            raise InputError(cause, fix="Assert a bound instead, with ##[m:n].")
        if kind in _KINDS:
            yield Statement(_KINDS[kind], name, source, _instance(name, scopes))


def _instance(statement: str, scopes: Sequence[str]) -> str:
    path, _, generated = statement.partition("_witness_")
    if path or "flatten_" not in generated:
        return path.rpartition(".")[0]
    # A script flattened it before it had a name, which then holds the path without punctuation.
    mangled = re.sub(r"_+", "_", generated.partition("flatten_")[2])
    fitting = (each for each in scopes if mangled.startswith(re.sub(r"[\W_]+", "_", f"{each}.")))
    return max(fitting, key=len, default="")
