"""The commands on a project, its runs and the installation."""

import json
import textwrap
from typing import TYPE_CHECKING

from sidelock.cli.text import table

if TYPE_CHECKING:
    from sidelock import Checks, Diagnosis, Examples, ProjectFile, Reports

_SHOWN_DIFFERENCES = 20


def check(found: "Checks") -> list[str]:
    """Run the checks in sidelock.toml, and give one verdict and one report."""
    rows = [
        [row["name"], row["expect"] or "exit 0", row["status"], row["outcome"], str(row["seconds"])]
        for row in found.checks
    ]
    faults = [row for row in found.checks if row["outcome"] != "passed"]
    return [
        table(["Check", "Expected", "Found", "Outcome", "Seconds"], rows),
        "",
        *(f"{row['name']}: {row['detail'] or row['status']}" for row in faults),
        f"{found.status}: {len(rows) - len(faults)} of {len(rows)} ended as expected.",
    ]


def init(made: "ProjectFile") -> list[str]:
    """Write a sidelock.toml to start from."""
    what = f"the proofs found here ({len(made.proofs)})" if made.proofs else "one example check"
    return [f"Wrote {made.file}, with {what}. Add your own, then run: sidelock check"]


def examples(made: "Examples") -> list[str]:
    """Copy the example inputs that the manual uses."""
    return [f"Wrote the examples to {made.file}"]


def report(made: "Reports") -> list[str]:
    """Rebuild the reports of runs, and compare two runs of one command."""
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
    elif len(made.runs) == 2:
        lines.append("They are runs of different commands, so they were not compared.")
    return lines


def _short(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return "-" if value is None else textwrap.shorten(text[:200], 66, placeholder=" …")


def doctor(found: "Diagnosis") -> list[str]:
    """Check that the solvers work, and list the extras."""
    rows = [[check["name"], check["status"], check["detail"]] for check in found.checks]
    return [table(["Check", "Status", "Detail"], rows)]
