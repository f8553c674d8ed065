"""What the commands that read power traces have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from sidelock.api.arrays import as_recorded, holds_arrays
from sidelock.api.inputs import cipher_inputs
from sidelock.api.result import Result
from sidelock.attacks.power.options import Sharing
from sidelock.attacks.power.results import CURVES_MARK, Analysis, F, TraceFindings
from sidelock.captures.damage import reading
from sidelock.captures.traces.source import Source, fingerprint
from sidelock.harness.files import check_readable
from sidelock.harness.files.outputs import free_name, opens_with
from sidelock.harness.folder import RECORD
from sidelock.harness.jobs import Job
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.records import to_json
from sidelock.harness.run import Run

if TYPE_CHECKING:
    from sidelock.captures.traces.traceset import Array

D = TypeVar("D")

# A set past either of these would take over a second to hash.
_HASHED_FILES = 16
_HASHED_BYTES = 256 << 20


Cipher = Annotated[
    str | None,
    Option(
        "CIPHER",
        "des, 3des, 3des2, aes128, aes192, aes256 or a .py definition (default: the file's).",
    ),
]
Window = Annotated[str | None, Option("START:END", "Use only these samples, without END.")]
Align = Annotated[bool, Option("", "Shift the traces to match each other.")]
Against = Annotated[str | None, Option("NAME", "The wire that it replaces in a register.")]


@dataclass(frozen=True, kw_only=True)
class TraceResult(TraceFindings, Result):
    @property
    def summary(self) -> str:
        return self.reason or ""

    @property
    def remarks(self) -> list[str]:
        return self.warnings

    @property
    def curves(self) -> dict[str, "Array"]:
        """What the report plots, at every sample. It is read from the run's folder."""
        import numpy as np

        check_readable(Path(self.run, RECORD))  # as after a change of the working directory
        if not (path := _curves_file(Path(self.run))).exists():
            return {}
        with reading(path), np.load(path) as stored:
            return {name: stored[name] for name in stored if name != CURVES_MARK}


def _curves_file(folder: Path) -> Path:
    return free_name(folder / "curves.npz", opens_with(b"PK.{28}" + CURVES_MARK.encode()))


def start(
    command: str,
    source: Source,
    parameters: Mapping[str, object],
    options: RunOptions | None,
    other: Source | None = None,
    code: Sequence[Path] = (),
) -> Run:
    """A set too large to hash quickly is told from another by its files' sizes and times."""
    every_file = list(dict.fromkeys([*source.files(), *(other.files() if other else ())]))
    files = [file for file in every_file if not holds_arrays(file)]
    recorded = as_recorded(to_json({"source": source, **parameters}))
    if len(files) > _HASHED_FILES or sum(file.stat().st_size for file in files) > _HASHED_BYTES:
        recorded["files"] = fingerprint(files)
    cipher = str(parameters.get("cipher") or "")
    inputs = [*([] if "files" in recorded else files), *cipher_inputs(cipher), *code]
    run = Run(command, recorded, options, inputs=inputs, packages=("numba", "numpy"))
    run.share(every_file)
    return run


def analyse(
    run: Run, job: Callable[[Sharing], Job[Analysis[F, D]]], kind: type[F]
) -> Analysis[F, D]:
    """Run a task. If it is cut short, its last verdict stands.

    It runs here, and hands its passes over the traces to the cluster, if there is one.
    """
    slots = run.workers if "scheduler" in run.record["budgets"] else 1
    shifts = run.scratch / "shifts.bin"
    sharing = Sharing(
        run.local_workers, str(shifts), slots, str(_curves_file(run.folder.resolve()))
    )
    try:
        outcome = run.perform(job(sharing).here())
    finally:
        shifts.unlink(missing_ok=True)
    answer = outcome.value or Analysis(kind(reason="the traces were not all read"), is_final=False)
    if answer.is_final:
        return answer
    reason = f"{answer.result.reason}; {outcome.ending}"
    return replace(answer, result=replace(answer.result, reason=reason))
