"""What the commands that read power traces have in common."""

import os
from dataclasses import asdict, dataclass, field
from typing import TypedDict

from sidelock.api.inputs import cipher_inputs
from sidelock.api.result import Result
from sidelock.captures.traces.source import Source, fingerprint
from sidelock.harness.jobs import Job, Json
from sidelock.harness.options import PathLike, RunOptions
from sidelock.harness.run import Run

_HASHED_FILES = 16
_HASHED_BYTES = 256 << 20


class Reading(TypedDict, total=False):
    """What a file of traces may not say for itself. docs/power-analysis.md describes each."""

    plaintexts: PathLike | None
    ciphertexts: PathLike | None
    ivs: PathLike | None
    groups: PathLike | None
    traces: int | None
    dataset: str | None
    transpose: bool
    dtype: str | None
    samples: int | None
    offset: int


@dataclass(frozen=True, kw_only=True)
class TraceResult(Result):
    traces: int | None = None
    samples: int | None = None
    simulated: bool = False
    warnings: list[str] = field(default_factory=list)


def source_of(path: PathLike, reading: Reading) -> Source:
    fields: Json = {
        k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in reading.items()
    }
    return Source(os.fspath(path), **fields)


def start(command: str, source: Source, parameters: Json, options: RunOptions | None) -> Run:
    """A set too large to hash quickly is told from another by its files' sizes and times."""
    files = source.files()
    parameters = {"source": asdict(source), **parameters}
    if len(files) > _HASHED_FILES or sum(file.stat().st_size for file in files) > _HASHED_BYTES:
        parameters["files"] = fingerprint(files)
    inputs = [*([] if "files" in parameters else files), *cipher_inputs(parameters.get("cipher"))]
    run = Run(command, parameters, options, inputs=inputs, packages=("numba", "numpy"))
    run.share(files)
    return run


def analyse(run: Run, task: str) -> Json:
    """Run a task of the run's parameters. If it is cut short, its last verdict stands.

    It runs here, and hands its passes over the traces to the cluster, if there is one.
    """
    arguments = {name: value for name, value in run.record["parameters"].items() if name != "files"}
    slots = run.workers if "scheduler" in run.record["budgets"] else 1
    shifts = run.scratch / "shifts.bin"
    arguments |= {"threads": run.local_workers, "setting": {"shifts": str(shifts), "slots": slots}}
    try:
        (outcome,) = run.map([Job(f"sidelock.attacks.power.{task}", arguments, local=True)])
    finally:
        shifts.unlink(missing_ok=True)
    outcome.raise_if_bug()
    unread = {"status": "undecided", "reason": "the traces were not all read"}
    answer: Json = outcome.value or {"result": unread}
    if outcome.status != "done" and not answer.get("is_final"):
        answer["result"]["reason"] += f"; {outcome.ending}"
    return answer
