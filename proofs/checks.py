"""A design to prove: its manifest, with every file read and every mutant planted."""

from dataclasses import dataclass, field
from pathlib import Path

from sidelock.proofs.model import Model
from sidelock.proofs.results import Status
from sidelock.proofs.tag_check.properties import HARNESS_FOLDER


@dataclass(frozen=True)
class PlantedBug:
    name: str
    bug: str
    model: Model
    control: Model
    """The same model without the bug."""
    depth: int
    stale: str = ""
    """Why it could not be planted."""


@dataclass
class Check:
    """One property of one design."""

    name: str
    claim: str
    model: Model
    small: Model
    """For covers, mutants and a first search. It is `model` unless the manifest reduces it."""
    origins: dict[str, str]
    """The user's path of each of the model's files."""
    induction_depth: int
    search_depth: int
    assumptions: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    mutants: list[PlantedBug] = field(default_factory=list)
    small_edits: list[str] = field(default_factory=list)
    unit: Model | None = None
    """For a bound design, the model in which the inputs of its MAC unit are checked."""
    plain_sby: bool = False
    cover_tasks: list[Model] = field(default_factory=list)
    expected: Status = "proved"


@dataclass(frozen=True)
class Design:
    name: str
    path: Path
    summary: str
    trusted: list[str]
    checks: list[Check]

    def beneath(self, name: str) -> list[str]:
        """The properties that one rests on, however indirectly."""
        needs = {check.name: check.needs for check in self.checks}
        found = [name]
        for each in found:
            found += [other for other in needs[each] if other not in found]
        return found[1:]

    def files(self) -> list[Path]:
        """All that was read, but for generated sources and sidelock's own properties."""
        origins = (Path(origin) for check in self.checks for origin in check.origins.values())
        return [self.path, *(p for p in origins if p.exists() and p.parent != HARNESS_FOLDER)]
