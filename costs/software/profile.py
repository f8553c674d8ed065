"""The cycles and energy of each function of a program, on an unprotected processor."""

from collections.abc import Iterable

import numpy as np

from sidelock.captures.firmware.target import CALL, SETUP
from sidelock.costs.emulation import Program
from sidelock.costs.parameters import Parameters, cache_shape
from sidelock.costs.processor.accesses import Accesses, Count, Integers
from sidelock.costs.processor.schemes import Scheme, Schemes
from sidelock.costs.processor.simulator import Simulator, nanojoules
from sidelock.harness.jobs import Json

MAX_REPEATS = 16
_ENOUGH_INSTRUCTIONS = 200_000


def profile(parameters: Json, image: str, digest: str, calls: Json, seed: int) -> Json:
    """For each stage, `cycles` and `microjoules` as caches by functions, and each one's `entries`.

    Setup runs on empty caches. The call then runs once to fill them, and is averaged over more
    runs, each on a new input. `bytes` is how much of its input the call reads.
    """
    settings, program = Parameters.model_validate(parameters), Program(image, calls, seed)
    shapes = [cache_shape(text) for text in settings.software.caches]
    plain = [Schemes(settings, shape).plain for shape in shapes]
    machines = [(s, Scheme("", side, side)) for s, side in zip(shapes, plain, strict=True)]
    simulator = Simulator(settings.processor, machines, len(program.functions))

    read: set[int] = set()

    def spend(trace: Iterable[Accesses]) -> tuple[Integers, Integers]:
        before, entries = simulator.counts(), np.zeros(len(program.functions), np.int64)
        for accesses in trace:
            simulator.feed(accesses)
            entries += program.entries(accesses)
            read.update(program.input_read(accesses))
        return simulator.counts() - before, entries

    first = {stage: spend(trace) for stage, trace in program.run().items()}
    instructions = max(1, int(first[CALL][0][0, :, Count.INSTRUCTIONS].sum()))
    repeats = min(MAX_REPEATS, -(-_ENOUGH_INSTRUCTIONS // instructions))
    stages = {SETUP: [first[SETUP]]} if SETUP in first else {}
    read.clear()
    stages[CALL] = [spend(program.run()[CALL]) for _ in range(repeats)]
    result: Json = {"functions": program.functions, "stages": {}}
    result |= {"bytes": len(read), "buffer_bytes": program.buffer_bytes}
    for stage, runs in stages.items():
        counts, entries = (np.mean(part, axis=0) for part in zip(*runs, strict=True))
        result["stages"][stage] = {
            "cycles": counts[..., Count.CYCLES].tolist(),
            "microjoules": (nanojoules(counts, settings.energy) / 1000).tolist(),
            "instructions": counts[0, :, Count.INSTRUCTIONS].tolist(),
            "entries": entries.tolist(),
        }
    return result
