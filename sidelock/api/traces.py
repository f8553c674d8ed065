"""What the commands that read power traces have in common."""

from dataclasses import asdict, dataclass, field
from typing import Annotated

from sidelock.api.inputs import cipher_inputs
from sidelock.api.result import Result
from sidelock.captures.traces.source import Source, fingerprint
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.records import Json
from sidelock.harness.run import Run

_HASHED_FILES = 16
_HASHED_BYTES = 256 << 20


Cipher = Annotated[
    str | None,
    Option(
        "CIPHER",
        "des, 3des, 3des2, aes128, aes192, aes256 or a .py definition (default: the file's).",
    ),
]
Window = Annotated[str | None, Option("FIRST:LAST", "Use only these samples.")]
Align = Annotated[bool, Option("", "Shift the traces to match each other.")]
Against = Annotated[str | None, Option("NAME", "The wire that it replaces in a register.")]


@dataclass(frozen=True, kw_only=True)
class TraceResult(Result):
    reason: str | None = None
    traces: int | None = None
    samples: int | None = None
    simulated: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return self.reason or ""

    @property
    def remarks(self) -> list[str]:
        return self.warnings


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
