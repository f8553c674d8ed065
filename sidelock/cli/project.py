import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import Force
from sidelock.cli.text import table
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Checks, Examples, ProjectFile, Reports

Project = Annotated[Path, typer.Argument(metavar="PROJECT", help="The file, or its folder.")]
_SHOWN_DIFFERENCES = 20


def check(
    options: RunOptions,
    project: Project = Path("sidelock.toml"),
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Just this check; may be repeated.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write JUnit here too.")
    ] = None,
    sarif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write SARIF here too.")
    ] = None,
    force: Force = False,
) -> tuple["Checks", str]:
    """Run the checks in sidelock.toml, and give one verdict and one report."""
    found = sidelock.check(
        project, only=only or [], junit=junit, sarif=sarif, force=force, options=options
    )
    rows = [
        [row["name"], row["expect"] or "exit 0", row["status"], row["outcome"], str(row["seconds"])]
        for row in found.checks
    ]
    faults = [row for row in found.checks if row["outcome"] != "passed"]
    lines = [table(["Check", "Expected", "Found", "Outcome", "Seconds"], rows), ""]
    lines += (f"{row['name']}: {row['detail'] or row['status']}" for row in faults)
    lines.append(f"{found.status}: {len(rows) - len(faults)} of {len(rows)} ended as expected.")
    return found, "\n".join(lines)


def init(
    options: RunOptions, project: Project = Path("sidelock.toml"), force: Force = False
) -> tuple["ProjectFile", str]:
    """Write a sidelock.toml to start from."""
    made = sidelock.init(project, force=force, options=options)
    what = f"the proofs found here ({len(made.proofs)})" if made.proofs else "one example check"
    return made, f"Wrote {made.file}, with {what}. Add your own, then run: sidelock check"


def examples(
    options: RunOptions,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")] = Path("examples"),
) -> tuple["Examples", str]:
    """Copy the example inputs that the manual uses."""
    made = sidelock.examples(folder, options=options)
    return made, f"Wrote the examples to {made.file}"


def report(
    options: RunOptions,
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
) -> tuple["Reports", str]:
    """Rebuild the reports of runs, and compare two runs of one command."""
    made = sidelock.report(runs, options=options)
    lines = [f"Rebuilt {row['report']}" for row in made.runs]
    if changes := made.differences:
        rows = [
            [row["field"], _short(row["before"]), _short(row["after"])]
            for row in changes[:_SHOWN_DIFFERENCES]
        ]
        lines += ["", table(["Field", "First", "Second"], rows)]
        if len(changes) > len(rows):
            lines.append(f"and {len(changes) - len(rows):,} more in the report")
    elif changes is not None:
        lines.append("The two runs agree, times aside.")
    elif len(runs) == 2:
        lines.append("They are runs of different commands, so they were not compared.")
    return made, "\n".join(lines)


def _short(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return "-" if value is None else textwrap.shorten(text[:200], 66, placeholder=" …")
