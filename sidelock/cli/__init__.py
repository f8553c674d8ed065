"""The command line. It only parses and prints; each command calls the public API.

A command reaches the API as `sidelock.name` when it runs, so that --help stays quick.
"""

import io
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from sidelock.cli import (
    audit,
    capture,
    cost,
    doctor,
    enabling_sets,
    experiments,
    export,
    forge,
    install,
    leak,
    power,
    project,
    prove,
    recover,
)
from sidelock.cli.command import command
from sidelock.harness.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: list[Callable[..., Any]] = [
    recover.recover,
    enabling_sets.enabling_sets,
    leak.leak,
    export.export,
    experiments.experiments,
    prove.prove,
    forge.forge,
    install.install,
    capture.capture,
    power.dpa,
    power.tvla,
    power.snr,
    power.convert,
    audit.audit,
    cost.cost,
    project.check,
    project.init,
    project.report,
    project.examples,
    doctor.doctor,
]
for _function in _COMMANDS:
    _summary = (_function.__doc__ or "").partition("\n")[0]  # else the list cuts it short
    app.command(short_help=_summary)(command(_function))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sidelock {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Formal verification and side-channel analysis of cryptographic implementations.

    Exit status: 0 achieved, 1 a definite no, 2 bad input, 3 undecided.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="sidelock")
