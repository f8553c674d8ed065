"""Two Dask workers against one, and what a job costs on its way there and back.

The scheduler and the workers are processes on loopback, as in the tests. Times are of whole
commands on the wall clock, connecting and starting the processes included, so they need idle cores.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import sidelock
from sidelock import RunOptions
from sidelock.attacks.enabling.trials import Attacker
from sidelock.captures.traces.write import write_traces
from sidelock.cli.text import table
from sidelock.harness.jobs import Job
from sidelock.harness.run import Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from dask_cluster import LoopbackCluster

EMPTY_JOBS, ATTACKS = 300, 100
TRACES, SAMPLES = 50_000, 2000
DESIGN = Path(__file__).parents[1] / "examples/line_guard/proof.toml"
PROPERTIES = ["tag_bits", "alarm"]


def attacks(options: RunOptions) -> object:
    attacker = Attacker("des", 4, "cadical", 600.0, 1)
    with Run("bench", {}, options) as run:
        outcomes = run.map([attacker.job(["L5", "R5"], case) for case in range(ATTACKS)])
    return [outcome.value.status for outcome in outcomes]


def milliseconds_a_job(options: RunOptions) -> float:
    """From submitting a job that does nothing until its outcome is in the journal."""
    times = []
    with Run("bench", {}, options) as run:
        for number in range(EMPTY_JOBS):
            started = time.perf_counter()
            assert run.value(Job("builtins:dict", {"number": number})) == {"number": number}
            times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def write_noise(path: Path) -> None:
    random, rows = np.random.default_rng(0), 10_000
    chunks = (
        {
            "traces": random.integers(-99, 99, (rows, SAMPLES), np.int16),
            "group": random.integers(0, 2, rows, np.uint8),
        }
        for _ in range(TRACES // rows)
    )
    write_traces(path, chunks, {"simulated": True})


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch, LoopbackCluster(scratch, 1) as cluster:
        write_noise(traces := Path(scratch, "noise.npz"))
        cases: dict[str, Callable[[RunOptions], object]] = {
            f"{ATTACKS} attacks on DES, from L5 and R5": attacks,
            "prove, two properties of line_guard": lambda options: (
                sidelock.prove(DESIGN, properties=PROPERTIES, cache=False, options=options).status
            ),
            f"tvla --align, {TRACES:,} x {SAMPLES:,}": lambda options: (
                sidelock.tvla(traces, align=True, options=options).orders
            ),
        }

        def fresh(scheduler: str | None = cluster.address) -> RunOptions:
            return RunOptions(out=tempfile.mkdtemp(dir=scratch), scheduler=scheduler)

        def timed(case: Callable[[RunOptions], object]) -> tuple[float, object]:
            started, verdict = time.perf_counter(), case(fresh())
            return time.perf_counter() - started, verdict

        sidelock.tvla(traces, traces=100, options=fresh())  # compiles the kernels
        remote, local = milliseconds_a_job(fresh()), milliseconds_a_job(fresh(None))
        alone = {name: timed(case) for name, case in cases.items()}
        cluster.add_workers(1)
        rows = []
        for name, case in cases.items():
            (one, expected), (two, verdict) = alone[name], timed(case)
            assert verdict == expected, name
            rows.append([name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"])
    print(table(["Work", "One worker (s)", "Two (s)", "Speed-up"], rows))
    print(f"\nOverhead a job: {remote:.1f} ms on the cluster, {local:.2f} ms without")


if __name__ == "__main__":
    main()
