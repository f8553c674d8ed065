"""In traces from the emulator: the instruction behind each sample, as their metadata holds it."""

from dataclasses import dataclass

import pydantic

from sidelock.captures.traces.traceset import TraceSet

PROGRAM = "program"


@dataclass(frozen=True)
class Instruction:
    address: int
    function: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True)
class ProgramMap:
    """From `first_sample` on, each instruction that ran has one sample for each of the `leaks`.

    `path` numbers those instructions. Every trace that was tried took its first `steady` steps.
    """

    first_sample: int
    leaks: list[str]
    instructions: list[Instruction]
    path: list[int]
    steady: int

    def step(self, sample: int) -> int | None:
        step = (sample - self.first_sample) // len(self.leaks)
        return step if 0 <= step < len(self.path) else None

    def leak(self, sample: int) -> str:
        return self.leaks[(sample - self.first_sample) % len(self.leaks)]


def program_of(traces: TraceSet) -> ProgramMap | None:
    """None too if another tool has used the name for something else."""
    if PROGRAM not in traces.metadata:
        return None
    try:
        found = pydantic.TypeAdapter(ProgramMap).validate_python(traces.metadata[PROGRAM])
    except pydantic.ValidationError:
        return None
    is_whole = found.leaks and all(0 <= at < len(found.instructions) for at in found.path)
    return found if is_whole else None
