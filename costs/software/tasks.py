"""The job that profiles a program on an unprotected processor."""

import numpy as np

from sidelock.captures.firmware.target import CALL, SETUP
from sidelock.costs.emulation import Program, Stage
from sidelock.costs.parameters import Energy, Parameters, cache_shape
from sidelock.costs.processor.accesses import Count, Integers
from sidelock.costs.processor.schemes import Schemes
from sidelock.costs.processor.simulator import Simulator, nanojoules
from sidelock.harness.records import Json

_MAX_REPEATS = 16
_ENOUGH_INSTRUCTIONS = 200_000

_Spent = tuple[Integers, Integers]
"""Counts as caches by functions by Count, and each function's calls."""


def profile(parameters: Json, image: str, digest: str, calls: Json, seed: int) -> Json:
    """What `Profile` reads. `digest` only ties the job to the image's content.

    Setup runs on empty caches. The call then runs once to fill them, and is averaged over more
    runs, each on a new input.
    """
    settings, program = Parameters.model_validate(parameters), Program(image, calls, seed)
    shapes = map(cache_shape, settings.software.caches)
    machines = [(shape, Schemes(settings, shape).unprotected) for shape in shapes]
    simulator = Simulator(settings.processor, machines, len(program.functions.names))

    def spend(stage: Stage) -> _Spent:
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
    return {
        "functions": program.functions.names,
        "stages": {name: _mean(spent, settings.energy) for name, spent in runs.items()},
        "bytes": len(read),
        "buffer_bytes": program.buffer_bytes,
    }


def _mean(runs: list[_Spent], energy: Energy) -> Json:
    counts, calls = (np.mean(part, axis=0) for part in zip(*runs, strict=True))
    return {
        "cycles": counts[..., Count.CYCLES].tolist(),
        "microjoules": (nanojoules(counts, energy) / 1000).tolist(),
        "instructions": counts[0, :, Count.INSTRUCTIONS].tolist(),
        "calls": calls.tolist(),
    }
