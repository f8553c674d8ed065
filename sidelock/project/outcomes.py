"""How a check's command ended, and whether the project expected that."""

from dataclasses import dataclass, field
from typing import Literal

from sidelock.harness.exits import ACHIEVED, BAD_INPUT, UNDECIDED

Judgement = Literal["error", "failed", "undecided", "passed"]
WORST_FIRST: tuple[Judgement, ...] = ("error", "failed", "undecided", "passed")


@dataclass(frozen=True, kw_only=True)
class Ending:
    exit_code: int
    status: str
    detail: str
    is_decided: bool = False
    conclusions: set[str] = field(default_factory=set)
    """The words that it bears out, if a check expects one."""
    warnings: list[str] = field(default_factory=list)
    report: str | None = None
    sarif: str | None = None


def judge(ending: Ending, expect: str | None) -> Judgement:
    """With nothing expected, only exit status 0 passes."""
    if ending.status == "error":
        return "error" if ending.exit_code == BAD_INPUT else "undecided"
    if expect is None and ending.exit_code == ACHIEVED:
        return "passed"
    if not ending.is_decided:
        return "undecided"
    if expect in ending.conclusions:
        return "passed"
    return "undecided" if ending.exit_code == UNDECIDED else "failed"
