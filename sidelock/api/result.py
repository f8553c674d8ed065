"""What every command's result has in common."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from sidelock.harness.folder import REPORT
from sidelock.harness.jobs import Json
from sidelock.harness.run import Run

ACHIEVED, REFUTED, UNDECIDED = 0, 1, 3


@dataclass(frozen=True, kw_only=True)
class Result:
    """The fields of a result are those of its command's --json output."""

    run: str

    @property
    def report(self) -> Path:
        return Path(self.run) / REPORT

    @property
    def exit_code(self) -> int:
        return ACHIEVED

    def to_json(self) -> Json:
        fields = asdict(self)
        run = fields.pop("run")
        return fields | {"run": run, "report": str(self.report)}


R = TypeVar("R", bound=Result)


def conclude(run: Run, result: R, details: Json | None = None) -> R:
    """Record the result, and render the report from the template named for the command."""
    from sidelock.reports.html import write_report

    write_report(run.finish(result.to_json(), details), result.report)
    return result
