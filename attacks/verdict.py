"""What key recovery concludes."""

from dataclasses import dataclass, field
from typing import Literal

from sidelock.harness.jobs import Json


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """docs/reference.md describes each field."""

    status: Literal["recovered", "likely", "ambiguous", "inconsistent", "undecided"]
    reason: str
    key: str | None = None
    uniqueness: Literal["exhaustion", "chance", "likelihood"] | None = None
    odds: float | None = None
    candidates: list[str] = field(default_factory=list)
    keys_left: int | None = None
    keys_left_exact: bool | None = None
    fixed: Json | None = None
    conflict: list[int] = field(default_factory=list)
    suspects: list[int] = field(default_factory=list)
    stages: list[Json] = field(default_factory=list)
    advice: list[Json] = field(default_factory=list)
