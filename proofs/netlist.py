"""Turning sources into a flat, checked Yosys netlist, and listing its statements."""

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
from sidelock.proofs.clocks import check_one_clock, is_sequential
from sidelock.proofs.model import Model

NETLIST = "model.il"
FLATTEN = "setattr -unset keep_hierarchy; setattr -mod -unset keep_hierarchy; flatten"
# Larger memories stay arrays, which Z3 handles without spelling out each word.
MAP_SMALL_MEMORIES = ["memory_collect", "memory_map -keepdc t:$mem_v2 r:SIZE<=256 %i"]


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
    """Write NETLIST into `folder`, for a model whose top module is among its own files."""
    sources = model.files.sources(origins)
    reading = sources.read_commands([*model.defines, *defines], formal=True)
    return compile_netlist(sources, [*reading, elaborate(model.top, model.parameters)], folder)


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
        check_one_clock(optimised, sources)
    return Netlist(
        statements=list(_statements(written)),
        parameters=integer_parameters(written),
        ports=list(written["ports"]),
        sequential=is_sequential(optimised),
        arrays=any(cell["type"] == "$mem_v2" for cell in optimised["cells"].values()),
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
