"""One question about one model, and its answer. A proof is a few such steps."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

import re
from typing import Literal

from sidelock.harness.jobs import Json
from sidelock.harness.manifests import Table
from sidelock.proofs.model import Model
from sidelock.proofs.netlist import Netlist
from sidelock.proofs.trace import Trace

_COMPUTED_FILE = re.compile(r'`include\s*[^\s"]|\$readmem[hb]\s*\(\s*[^\s"]')


class Step(Table):
    kind: Literal["induct", "search", "cover", "vacuity", "sby", "scheme"]
    model: Model
    depth: int
    prompt: bool = False

    @property
    def self_contained(self) -> bool:
        """Whether its content is all that it reads. A script or a macro could name any file."""
        texts = self.model.files.texts.values()
        return self.kind != "sby" and not any(map(_COMPUTED_FILE.search, texts))


class Finding(Table):
    status: Literal["holds", "open", "violated", "flawed", "undecided"]
    """`open`: induction did not close. `flawed`: passing would mean nothing."""
    reason: str = ""
    netlist: Netlist | None = None
    failed: list[str] = []
    reached: dict[str, int] = {}
    trace: Trace | None = None
    depth: int | None = None
    search: Json | None = None
    """What `forge` found."""
    seconds: float = 0.0
    cached: bool = False
