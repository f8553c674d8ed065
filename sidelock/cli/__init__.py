"""The command line. It only parses and prints; each command calls the public API.

A command reaches the API as `sidelock.name` when it runs, so that --help stays quick.
"""

import io
import signal
import sys
from typing import Annotated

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

app.command("recover")(command(recover.recover))
app.command("leak")(command(leak.leak))
app.command("enabling-sets")(command(enabling_sets.enabling_sets))
app.command("experiments")(command(experiments.experiments))
app.command("export")(command(export.export))
app.command("capture")(command(capture.capture))
app.command("audit")(command(audit.audit))
app.command("dpa")(command(power.dpa))
app.command("tvla")(command(power.tvla))
app.command("snr")(command(power.snr))
app.command("convert")(command(power.convert))
app.command("doctor")(command(doctor.doctor))
app.command("prove")(command(prove.prove))
app.command("forge")(command(forge.forge))
app.command("install")(command(install.install))
app.command("cost")(command(cost.cost))
app.command("check")(command(project.check))
app.command("init")(command(project.init))
app.command("report")(command(project.report))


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
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="sidelock")
