"""The processor simulator's accesses a second, beside a plain cache simulator in Python.

Times are the least CPU seconds of three runs, so compilation is left out.
"""

import tempfile
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

from sidelock.cli.text import table
from sidelock.costs import workloads
from sidelock.costs.emulation import EmulatedProgram
from sidelock.costs.parameters import cache_shape, read_parameters
from sidelock.costs.processor.accesses import FETCH, Accesses, Count
from sidelock.costs.processor.schemes import BASELINE, Schemes
from sidelock.costs.processor.simulator import Simulator
from sidelock.costs.processor.tasks import machines, sweep
from sidelock.costs.processor.trace_files import read_accesses

PARAMETERS, SHAPE = read_parameters(), cache_shape("4k,4way,32")
SCHEMES = Schemes(PARAMETERS, SHAPE).all


def write_dinero(path: Path, rows: Iterable[tuple[int, int]]) -> Path:
    path.write_text("".join(f"{kind} {address:x}\n" for kind, address in rows))
    return path


def shipped_trace(folder: Path) -> Path:
    image = folder / "shipped.elf"
    workloads.build_shipped(image)
    runs = (EmulatedProgram(image, calls, 0).run()["call"] for calls in workloads.PROGRAMS.values())
    chunks = (zip(c.kinds.tolist(), c.addresses.tolist(), strict=True) for r in runs for c in r)
    return write_dinero(folder / "programs", (row for chunk in chunks for row in chunk))


def random_trace(folder: Path) -> Path:
    """The worst case: nearly every access misses the cache and the TLB."""
    rows = np.random.default_rng(0).integers(0, (3, 1 << 24), (500_000, 2))
    return write_dinero(folder / "random", rows.tolist())


def plain_misses(path: Path) -> int:
    """Only two caches: no TLB, timing or protection."""
    sets, misses = [OrderedDict() for _ in range(2 * SHAPE.sets)], 0
    count, line_bytes = SHAPE.sets, SHAPE.line
    with path.open() as stream:
        for record in stream:
            kind, address = record.split()
            line = int(address, 16) // line_bytes
            ways = sets[(int(kind) == FETCH) * count + line % count]
            if line in ways:
                ways.move_to_end(line)
            else:
                misses, ways[line] = misses + 1, None
                if len(ways) > SHAPE.ways:
                    ways.popitem(last=False)
    return misses


def misses(scheme: str, trace: Iterable[Accesses]) -> int:
    simulator = Simulator(PARAMETERS.processor, [(SHAPE, SCHEMES[scheme])])
    for accesses in trace:
        simulator.feed(accesses)
    return int(simulator.counts()[0, 0, [Count.CODE_MISSES, Count.DATA_MISSES]].sum())


def seconds(work: Callable[[Path], object], path: Path) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        work(path)
        times.append(time.process_time() - started)
    return min(times)


def streamed(scheme: str, path: Path) -> int:
    return misses(scheme, read_accesses(path))


def main() -> None:
    every = f"all {len(list(machines(PARAMETERS)))} machines at once"
    cases = {
        "plain Python, caches only": plain_misses,
        BASELINE: partial(streamed, BASELINE),
        "signed-data-repaired": partial(streamed, "signed-data-repaired"),
        every: lambda path: sweep(PARAMETERS, read_accesses(path)),
    }
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in (shipped_trace(Path(scratch)), random_trace(Path(scratch))):
            if plain_misses(path) != streamed(BASELINE, path):
                raise SystemExit(f"the simulators disagree on the misses of {path.name}")
            count = sum(len(chunk.kinds) for chunk in read_accesses(path))
            shown = [name for name in cases if name != every or path.name == "programs"]
            times = [seconds(cases[name], path) for name in shown]
            for name, taken in zip(shown, times, strict=True):
                rate, ratio = count / taken / 1e6, times[0] / taken
                rows.append([path.name, f"{count:,}", name, f"{rate:.1f}", f"{ratio:.1f}"])
    print("Streamed from Dinero text, parsing included.")
    print(table(["trace", "accesses", "simulator", "million a second", "times plain"], rows))


if __name__ == "__main__":
    main()
