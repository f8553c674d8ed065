"""What `prove` says of each property and each mutant."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["proved", "bounded", "undecided", "failed"]


@dataclass(frozen=True, kw_only=True)
class PropertyResult:
    design: str
    name: str
    status: Status
    depth: int | None
    """Of a bounded property: the cycles from reset in which it holds."""
    reason: str
    claim: str
    parameters: dict[str, int]
    assumptions: list[str]
    needs: list[str]
    covers: dict[str, int | None]
    """The cycle in which each was reached, or None."""
    vcd: str | None
    seconds: float
    cached: bool


@dataclass(frozen=True, kw_only=True)
class MutantResult:
    design: str
    name: str
    property: str
    killed: bool
    reason: str
    vcd: str | None
