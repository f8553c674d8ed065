"""One question about one model, and its answer. A proof is a few such steps."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

from typing import Literal

from sidelock.harness.files.manifests import Table
from sidelock.harness.records import Json
from sidelock.harness.sources import names_unknown_files
from sidelock.proofs.elaboration.netlist import Netlist
from sidelock.proofs.engines.trace import Trace
from sidelock.proofs.model import Model


class Step(Table):
    kind: Literal["induct", "search", "cover", "vacuity", "unit", "sby", "scheme"]
    model: Model
    depth: int
    prompt: bool = False

    @property
    def self_contained(self) -> bool:
        """Whether its content is all that it reads. A script or a macro could name any file."""
        return self.kind != "sby" and not names_unknown_files(self.model.files.texts.values())


class Finding(Table):
    status: Literal["holds", "open", "violated", "flawed", "undecided"]
    """`open`: induction did not close. `flawed`: passing would mean nothing."""
    reason: str = ""
    netlist: Netlist | None = None
    failed: list[str] = []
    reached: dict[str, int] = {}
    trace: Trace | None = None
    depth: int | None = None
    assumptions: list[str] = []
    """Those that only the netlist shows."""
    search: Json | None = None
    """What `forge` found."""
    seconds: float = 0.0
    cached: bool = False
