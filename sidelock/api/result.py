"""What every command's result has in common."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from sidelock.harness.exits import exit_for
from sidelock.harness.folder import REPORT
from sidelock.harness.jobs import Job, Json
from sidelock.harness.journal import stamp
from sidelock.harness.outputs import Mark, check_output
from sidelock.harness.run import Run


@dataclass(frozen=True, kw_only=True)
class Result:
    """The fields of a result are those of its command's --json output."""

    status: str
    run: str

    @property
    def report(self) -> Path:
        return Path(self.run) / REPORT

    @property
    def exit_code(self) -> int:
        return exit_for(self.status)

    def to_json(self) -> Json:
        fields = asdict(self)
        run = fields.pop("run")
        return fields | {"run": run, "report": str(self.report)}


@dataclass(frozen=True, kw_only=True)
class WrittenFile(Result):
    """The result of a command whose work is one file. Unless it is written, `file` is None."""

    status: Literal["written", "undecided"]
    file: str | None = None
    reason: str | None = None


R = TypeVar("R", bound=Result)
W = TypeVar("W", bound=WrittenFile)


def claim(run: Run, output: Path, mark: Mark, force: bool) -> None:
    """Refuse a file that the run may not replace. It may always repeat what it wrote itself."""
    written = (run.earlier or {}).get("details", {}).get("stamp")
    is_repeat = written is not None and tuple(written) == stamp(output)
    check_output(output, mark, force=force or is_repeat, inputs=run.files)


def write_file(run: Run, task: str, arguments: Json, kind: type[W], **fields: Any) -> W:
    """Run a task that writes the claimed file arguments["output"], and returns result fields."""
    output = Path(arguments["output"])
    (outcome,) = run.map([Job(task, arguments, reusable=False)])
    outcome.raise_if_bug()
    if outcome.status == "done":
        fields |= {"status": "written", "file": str(output), **outcome.value}
    else:
        fields |= {"status": "undecided", "reason": outcome.ending}
    details = {"stamp": stamp(output)} if outcome.status == "done" else None
    return conclude(run, kind(run=str(run.folder), **fields), details)


def prepare_report(run: Run) -> None:
    """Compile the report's template now, while a worker is busy."""
    from sidelock.reports.html import template_for

    template_for(run.record["command"])


def conclude(run: Run, result: R, details: Json | None = None) -> R:
    """Record the result, and render the report from the template named for the command."""
    from sidelock.reports.html import write_report

    write_report(run.finish(result.to_json(), details), result.report)
    return result
