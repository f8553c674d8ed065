"""`report`: the reports of finished runs, made again from their records."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypedDict

import jinja2

from sidelock.api.command import command
from sidelock.api.result import Result, conclude
from sidelock.harness.errors import InputError
from sidelock.harness.folder import RECORD, REPORT, check_report_is_ours, read_record
from sidelock.harness.options import Option, Options, RunOptions
from sidelock.harness.records import Json
from sidelock.harness.run import Run
from sidelock.reports.comparison import Difference, differences
from sidelock.reports.html import write_report


@dataclass(frozen=True)
class ReportRequest(Options):
    runs: Annotated[Sequence[str], Option("RUN", "The folders of finished runs.")]


class Rebuilt(TypedDict):
    run: str
    report: str
    command: str
    status: str
    started: str


@dataclass(frozen=True, kw_only=True)
class Reports(Result):
    """docs/projects.md describes each field."""

    status: Literal["written"] = "written"
    runs: list[Rebuilt]
    differences: list[Difference] | None


@command
def report(request: ReportRequest, options: RunOptions) -> Reports:
    """Rebuild each run's report. Two runs of one command are compared as well."""
    folders = [p.parent if p.name in (RECORD, REPORT) else p for p in map(Path, request.runs)]
    if not folders:
        raise InputError("no run was named", fix="Give a folder under sidelock-runs/.")
    for folder in folders:
        for record in (*folder.glob(RECORD), *folder.glob(f"checks/*/{RECORD}")):
            check_report_is_ours(record.parent)
    records = list(map(_rebuild, folders))
    is_pair = len(records) == 2 and records[0]["command"] == records[1]["command"]
    with Run("report", {}, options, inputs=[folder / RECORD for folder in folders]) as run:
        rows: list[Rebuilt] = [
            {
                "run": str(folder),
                "report": str(folder / REPORT),
                "command": record["command"],
                "status": record["result"]["status"],
                "started": record["started"],
            }
            for folder, record in zip(folders, records, strict=True)
        ]
        changes = differences(*records) if is_pair else None
        links = [os.path.relpath(folder / REPORT, run.folder) for folder in folders]
        result = Reports(run=str(run.folder), runs=rows, differences=changes)
        return conclude(run, result, {"links": links})


def _rebuild(folder: Path) -> Json:
    if not (folder / RECORD).is_file():
        cause = f"holds no {RECORD}" if folder.is_dir() else "is not a folder"
        raise InputError(cause, file=folder, fix="Give the folder of one run.")
    record = read_record(folder)
    if record.get("state") != "finished":
        fix = f"Repeat its command with `out` {folder} to finish it."
        raise InputError("holds a run that has not finished", file=folder, fix=fix)
    try:
        if not isinstance(record["result"]["status"], str):
            raise TypeError("its status is not text")
        write_report(record, folder / REPORT)
        differences(record, record)
    except (jinja2.TemplateError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is damaged ({error})", file=folder / RECORD) from None
    # A check's own runs lie inside it. Those that were cut short have no report to rebuild.
    for inner in sorted(folder.glob(f"checks/*/{RECORD}")):
        if not inner.parent.is_symlink() and read_record(inner.parent).get("state") == "finished":
            _rebuild(inner.parent)
    return record
