"""One self-contained HTML page for a run record."""

from pathlib import Path

import jinja2

from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import Json


def write_report(record: Json, path: Path) -> None:
    """Render templates/COMMAND.html.j2, which extends base.html.j2."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sidelock.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.get_template(f"{record['command']}.html.j2")
    page = template.render(record=record, result=record["result"], details=record["details"])
    write_atomic(path, page)
