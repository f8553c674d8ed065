"""The cycles, energy, instructions and calls of each function of a program."""

from typing import NamedTuple

from sidelock.captures.firmware.target import CALL, SETUP
from sidelock.costs.software.break_even import Line
from sidelock.harness.records import Json


class Profile(NamedTuple):
    """`found` is what the profile job returned. A call takes `size` bytes, if it is a cipher's."""

    found: Json
    size: int | None

    def by_function(self, stage: str, field: str, cache: int = -1) -> dict[str, float]:
        if stage not in self.found["stages"]:
            return {}
        values = self.found["stages"][stage][field]
        values = values[cache] if field in ("cycles", "microjoules") else values
        return dict(zip(self.found["functions"], values, strict=True))

    def total(self, stage: str, field: str, cache: int = -1) -> float:
        """Of the setup, and of a byte or else a call."""
        share = (self.size or 1) if stage == CALL else 1
        return sum(self.by_function(stage, field, cache).values()) / share

    def stage_name(self, stage: str) -> str:
        return "byte" if stage == CALL and self.size else stage

    def line(self, field: str) -> Line:
        return self.total(SETUP, field), self.total(CALL, field)
