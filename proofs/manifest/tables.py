"""The TOML file that says what to prove about a design. docs/proofs.md describes each field."""

# ruff: noqa: RUF012 - pydantic copies mutable defaults

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files.manifests import Table
from sidelock.proofs.results import Layer

MANIFEST = "proof.toml"

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Hierarchical = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_.\[\]]*$")]
Reset = Annotated[str, StringConstraints(pattern=r"^[!~]?[A-Za-z_][A-Za-z0-9_]*$")]
Macro = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*(=.*)?$")]
Parameters = dict[Identifier, int]
Depth = Annotated[int, Field(ge=1, le=10_000)]
Expression = Annotated[str, BeforeValidator(lambda v: str(int(v)) if isinstance(v, int) else v)]
"""SystemVerilog over the design's own names."""
DEFAULT_TACTIC = "bits"


class Edit(Table):
    """A change to a copy of one source. `find` must occur exactly once."""

    file: str
    find: Annotated[str, StringConstraints(min_length=1)]
    replace: str


class Small(Table):
    """A reduced design on which the long searches run: covers, mutants, counterexamples."""

    parameters: Parameters = {}
    edits: list[Edit] = []


class Generated(Table):
    """A source that sidelock writes: the modules that a built-in cipher declares."""

    file: Name
    cipher: str


class Transaction(Table):
    """One kind of row in a counterexample's table: in each cycle where `when` is 1, `show`."""

    name: str
    when: Hierarchical
    show: list[Hierarchical] = []


class Property(Table):
    """A top module whose assertions are to be proved and whose covers are to be reached."""

    name: Name
    claim: str
    top: Identifier
    sources: list[str] = []
    parameters: Parameters = {}
    defines: list[Macro] = []
    induction_depth: Depth = 1
    search_depth: Depth = 20
    tactic: str = DEFAULT_TACTIC
    assumptions: list[str] = []
    needs: list[Name] = []
    small: Small | None = None
    transactions: list[Transaction] = []


class Mutant(Table):
    """A planted bug, and the property that must catch it."""

    name: Name
    bug: str = ""
    property: Name
    edits: list[Edit] = []
    variant: Name | None = None
    """In place of edits, for a property of a scheme's model: a flawed form of that model."""
    parameters: Parameters = {}
    search_depth: Depth | None = None


class CpuBus(Table):
    valid: Expression
    ready: Expression
    write: Expression
    address: Expression
    write_data: Expression
    release: Expression
    take: Expression = "1"
    read_data: Expression


class MemoryBus(Table):
    valid: Expression
    ready: Expression = "1"
    write: Expression
    address: Expression
    write_data: Expression
    write_tag: Expression
    reply: Expression
    take: Expression | None = None
    read_data: Expression
    read_tag: Expression


class MacUnit(Table):
    instance: Hierarchical
    key_valid: Expression | None = None
    key_ready: str | None = None
    start: Expression
    ready: str | None = None
    seal: Expression
    nonce: Expression
    data: Expression
    public: Expression | None = None
    done: str | None = None
    take: Expression = "1"
    tag: str
    result: str | None = None


class SmallTagCheck(Small):
    latency: Expression | None = None


class TagCheck(Table):
    """Binds the shipped tag-check properties to a design."""

    top: Identifier
    parameters: Parameters = {}
    clock: Identifier
    reset: Reset
    alarm: Expression | None = None
    secret_inputs: list[Identifier]
    cpu: CpuBus
    memory: MemoryBus
    mac: MacUnit
    skip: list[Literal["completeness"]] = []
    unwritten_reads_zero: bool = True
    read_data_is_gated: bool = False
    alarm_within: Depth = 4
    latency: Expression = "1"
    answer_within: Expression = "20"
    max_writes: Expression = "32'hffffffff"
    invariants: str | None = None
    slots: Expression | None = None
    induction_depth: Depth = 1
    search_depth: Depth = 20
    search_seals: Annotated[int, Field(ge=1, le=64)] = 4
    small: SmallTagCheck | None = None


class SecretFlow(Table):
    """Which ports of a design are secret. No other output may depend on them."""

    top: Identifier
    sources: list[str] = []
    parameters: Parameters = {}
    clock: Identifier | None = None
    reset: Reset | None = None
    secret_inputs: Annotated[list[Identifier], Field(min_length=1)]
    secret_outputs: list[Identifier] = []
    name: Name = "flow"
    induction_depth: Depth = 1
    search_depth: Depth = 40


class SchemeRtl(Table):
    """How a scheme's RTL corresponds to its model."""

    top: Identifier
    parameters: Parameters = {}
    cores: list[str]
    """The sources of AES and the multiplier, which only the replay of an attack needs."""
    keys: list[str]
    regions: list[str]
    held: list[Hierarchical]
    """The registers that have the same value in every idle cycle."""
    state: dict[Identifier, Hierarchical]
    """For each attribute of the model that changes, its register."""
    covers: dict[Identifier, dict[Hierarchical, int]] = {}


class SchemeProperty(Table):
    name: Name
    claim: str
    layer: Layer
    settings: dict[Identifier, int | bool] = {}
    """Of the model, and in capitals the RTL's parameters."""
    search_depth: Annotated[int, Field(ge=1, le=32)] = 5
    expect: Literal["proved", "bounded", "failed"] = "proved"


class SchemeTable(Table):
    """A shipped scheme, proved in layers."""

    name: Name
    engine: SchemeRtl | None = None
    property: list[SchemeProperty]


class Manifest(Table):
    version: Literal[1] = 1
    name: Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]{1,60}$")] | None = None
    summary: str = ""
    sources: list[str] = []
    include_dirs: list[str] = []
    defines: list[Macro] = []
    generated: list[Generated] = []
    trusted: list[str] = []
    tag_check: TagCheck | None = None
    flow: SecretFlow | None = None
    scheme: SchemeTable | None = None
    property: list[Property] = []
    mutant: list[Mutant] = []


def beside(manifest: Path, name: str) -> Path:
    """The file that a manifest means by a name."""
    if "\0" in name:
        raise InputError(f"{quoted(name)} is not a file name")
    return manifest.parent / name.replace("\\", "/")
