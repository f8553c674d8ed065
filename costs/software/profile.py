"""The cycles, energy, instructions and calls of each function of a program."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from sidelock.captures.firmware.target import CALL, SETUP, Calls
from sidelock.costs.parameters import Energy, Parameters, cache_shape
from sidelock.costs.processor.accesses import Count, Integers
from sidelock.costs.processor.schemes import Schemes
from sidelock.costs.processor.simulator import Simulator, nanojoules
from sidelock.costs.software.break_even import Line

Quantity = Literal["cycles", "microjoules", "instructions", "calls"]

# A short call is averaged over several inputs, until it has run this often or this long.
_MAX_REPEATS = 16
_ENOUGH_INSTRUCTIONS = 200_000

_Spent = tuple[Integers, Integers]
"""Counts as caches by functions by Count, and each function's calls."""


@dataclass(frozen=True)
class Profile:
    """A call takes `size` bytes, if it is a cipher's. Its input buffer has `buffer_bytes`."""

    functions: list[str]
    stages: dict[str, dict[Quantity, list[list[float]]]]
    """Each quantity has a row for each cache, and a column for each function."""
    size: int
    buffer_bytes: int

    def by_function(self, stage: str, field: Quantity, cache: int = -1) -> dict[str, float]:
        if stage not in self.stages:
            return {}
        return dict(zip(self.functions, self.stages[stage][field][cache], strict=True))

    def total(self, stage: str, field: Quantity, cache: int = -1) -> float:
        """Of the setup, and of a byte or else a call."""
        share = (self.size or 1) if stage == CALL else 1
        return sum(self.by_function(stage, field, cache).values()) / share

    def stage_name(self, stage: str) -> str:
        return "byte" if stage == CALL and self.size else stage

    def line(self, field: Quantity) -> Line:
        return self.total(SETUP, field), self.total(CALL, field)


def profile(settings: Parameters, image: Path, digest: str, calls: Calls, seed: int) -> Profile:
    """On an unprotected processor. `digest` only ties the job to the image's content.

    Setup runs on empty caches. The call then runs once to fill them, and is averaged over more
    runs, each on a new input. Its size is the bytes that it reads from that input.
    """
    from sidelock.costs.emulation import EmulatedProgram, StageAccesses

    program = EmulatedProgram(image, calls, seed)
    shapes = map(cache_shape, settings.software.caches)
    machines = [(shape, Schemes(settings, shape).unprotected) for shape in shapes]
    simulator = Simulator(settings.processor, machines, len(program.functions.names))

    def spend(stage: StageAccesses) -> _Spent:
        before = simulator.counts()
        for accesses in stage:
            simulator.feed(accesses)
        return simulator.counts() - before, stage.calls()

    first = {name: spend(stage) for name, stage in program.run().items()}
    instructions = max(1, int(first[CALL][0][0, :, Count.INSTRUCTIONS].sum()))
    runs = {SETUP: [first[SETUP]], CALL: []} if SETUP in first else {CALL: []}
    read: set[int] = set()
    for _ in range(min(_MAX_REPEATS, -(-_ENOUGH_INSTRUCTIONS // instructions))):
        stage = program.run()[CALL]
        runs[CALL].append(spend(stage))
        read.update(*map(stage.bytes_read, program.input_buffers))
    stages = {name: _mean(spent, settings.energy) for name, spent in runs.items()}
    return Profile(program.functions.names, stages, len(read), program.buffer_bytes)


def _mean(runs: list[_Spent], energy: Energy) -> dict[Quantity, list[list[float]]]:
    counts, calls = (np.mean(part, axis=0) for part in zip(*runs, strict=True))
    return {
        "cycles": counts[..., Count.CYCLES].tolist(),
        "microjoules": (nanojoules(counts, energy) / 1000).tolist(),
        "instructions": counts[..., Count.INSTRUCTIONS].tolist(),
        "calls": [calls.tolist()] * len(counts),
    }
