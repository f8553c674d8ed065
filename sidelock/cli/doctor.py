from typing import TYPE_CHECKING

import sidelock
from sidelock.cli.text import table
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Diagnosis


def doctor(options: RunOptions) -> tuple["Diagnosis", str]:
    """Check that the solvers work, and list the extras."""
    found = sidelock.doctor(options=options)
    rows = [[check["name"], check["status"], check["detail"]] for check in found.checks]
    return found, table(["Check", "Status", "Detail"], rows)
