"""One self-contained HTML page for a run record."""

from functools import cache
from pathlib import Path

import jinja2

from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import Json


def _plot(name: str, *data: object) -> str:
    """A function of plots.py, for templates. Only a report with a plot imports matplotlib."""
    from sidelock.reports import plots

    return str(getattr(plots, name)(*data))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sidelock.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["plot"] = _plot
    return environment


def template_for(command: str) -> jinja2.Template:
    """templates/COMMAND.html.j2, which extends base.html.j2."""
    _environment().get_template("base.html.j2")
    return _environment().get_template(f"{command}.html.j2")


def write_report(record: Json, path: Path) -> None:
    template = template_for(record["command"])
    page = template.render(record=record, result=record["result"], details=record["details"])
    write_atomic(path, page)
