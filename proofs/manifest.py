"""The TOML file that says what to prove about a design. docs/proofs.md describes each field."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, ValidationError

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files import read_text

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Hierarchical = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_.\[\]]*$")]
Parameters = dict[Identifier, int | bool]
Depth = Annotated[int, Field(ge=1, le=10_000)]
Expression = str | int
"""SystemVerilog over the design's own names."""
Tactic = Literal["bits", "words"]
"""Whether Z3 turns everything into clauses at once, or first reasons about whole words."""


class Table(BaseModel):
    """A misspelt key is an error, since ignoring it could drop a property."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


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
    """A source that a function in `sidelock.proofs` returns as text."""

    file: Name
    function: Annotated[str, StringConstraints(pattern=r"^sidelock\.proofs\.[\w.]+:[a-z]\w*$")]
    arguments: dict[Identifier, JsonValue] = {}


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
    defines: list[Identifier] = []
    induction_depth: Depth = 1
    search_depth: Depth = 20
    tactic: Tactic = "bits"
    assumptions: list[str] = []
    needs: list[Name] = []
    small: Small | None = None
    transactions: list[Transaction] = []


class Mutant(Table):
    """A planted bug, and the property that must catch it."""

    name: Name
    bug: str = ""
    property: Name
    edits: Annotated[list[Edit], Field(min_length=1)]
    parameters: Parameters = {}
    search_depth: Depth | None = None


class CpuBus(Table):
    valid: Expression
    ready: Expression
    write: Expression
    address: Expression
    write_data: Expression
    release: Expression
    take: Expression = 1
    read_data: Expression


class MemoryBus(Table):
    valid: Expression
    ready: Expression = 1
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
    public: Expression = 0
    done: str | None = None
    take: Expression = 1
    tag: str
    result: str | None = None


class SmallTagCheck(Small):
    latency: Expression | None = None


class TagCheck(Table):
    """Binds the shipped tag-check properties to a design."""

    top: Identifier
    parameters: Parameters = {}
    clock: Identifier
    reset: Annotated[str, StringConstraints(pattern=r"^[!~]?[A-Za-z_][A-Za-z0-9_]*$")]
    alarm: Expression | None = None
    secret_inputs: list[Identifier]
    cpu: CpuBus
    memory: MemoryBus
    mac: MacUnit
    skip: list[Literal["completeness"]] = []
    unwritten_reads_zero: bool = True
    read_data_is_gated: bool = False
    alarm_within: Depth = 4
    latency: Expression = 1
    answer_within: Expression = 20
    max_writes: Expression = "32'hffffffff"
    invariants: str | None = None
    slots: Expression | None = None
    induction_depth: Depth = 1
    search_depth: Depth = 20
    search_seals: Annotated[int, Field(ge=1, le=64)] = 4
    small: SmallTagCheck | None = None


class Manifest(Table):
    version: Literal[1] = 1
    name: Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]{1,60}$")] | None = None
    summary: str = ""
    sources: list[str] = []
    include_dirs: list[str] = []
    generated: list[Generated] = []
    trusted: list[str] = []
    tag_check: TagCheck | None = None
    property: list[Property] = []
    mutant: list[Mutant] = []


def read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).removesuffix(")").partition(" (at ")
        raise InputError(f"is not valid TOML ({cause})", file=path, place=place or None) from None
    except RecursionError:
        raise InputError("is nested too deeply", file=path) from None
    except ValidationError as error:
        raise _explain(error).at(path) from None


def _explain(failure: ValidationError) -> InputError:
    # A misspelt key also shows as a missing one; the misspelling is the news.
    error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    steps = [step for step in error["loc"] if step not in ("str", "int", "bool", "[key]")]
    place = re.sub(r"\.(\d+)", lambda n: f" {int(n[1]) + 1}", ".".join(map(str, steps)))
    if error["type"] == "extra_forbidden":
        keys = {key for table in _tables(Table) for key in table.model_fields}
        key = str(steps[-1])
        fix = "It belongs in another table." if key in keys else nearest(key, sorted(keys))
        return InputError("is not a known key", place=place, fix=fix)
    if error["type"] == "missing":
        return InputError("is missing", place=place, fix="docs/proofs.md lists the keys.")
    if error["type"] == "string_pattern_mismatch":
        return InputError(f"{quoted(error['input'])} is not a valid name here", place=place)
    expected = error["msg"].removeprefix("Input ").partition(" or instance of")[0]
    given = error["input"]
    shown = f"the text {quoted(given)}" if isinstance(given, str) else str(given)[:48]
    return InputError(f"{shown} {expected}", place=place)


def _tables(base: type[Table]) -> list[type[Table]]:
    return [base, *(table for child in base.__subclasses__() for table in _tables(child))]
