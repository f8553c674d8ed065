"""The options and the closing lines of every command that reads power traces."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidelock.cli.command import replace_parameter
from sidelock.cli.shared import option
from sidelock.harness.progress import warn

if TYPE_CHECKING:
    from sidelock.api.traces import TraceResult


Traces = Annotated[Path, typer.Argument(metavar="TRACES", help="A file or a folder of traces.")]
Cipher = Annotated[
    str | None,
    typer.Option(
        "--cipher",
        metavar="CIPHER",
        help="des, 3des, 3des2, aes128, aes192, aes256 or a .py definition (default: the file's).",
    ),
]
Window = Annotated[str | None, option("FIRST:LAST", "Use only these samples.")]
Align = Annotated[bool, typer.Option("--align", help="Shift the traces to match each other.")]
Against = Annotated[str | None, option("NAME", "The wire that --wire replaces in a register.")]


def _reading(
    plaintexts: Annotated[Path | None, option("FILE", "One plaintext for each trace.")] = None,
    ciphertexts: Annotated[Path | None, option("FILE", "One ciphertext for each trace.")] = None,
    ivs: Annotated[Path | None, option("FILE", "GCM: one 96-bit IV for each trace.")] = None,
    groups: Annotated[Path | None, option("FILE", "0 (fixed) or 1 (random) for each.")] = None,
    traces: Annotated[int | None, option("N", "Use only the first N traces.")] = None,
    dataset: Annotated[str | None, option("NAME", "The array or group with the traces.")] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="A trace is a column.")] = False,
    dtype: Annotated[str | None, option("TYPE", "Raw binary: int16, float32, '>i2'…")] = None,
    samples: Annotated[int | None, option("N", "Raw binary: samples a trace.")] = None,
    offset: Annotated[int, option("BYTES", "Raw binary: the header to skip.")] = 0,
) -> None:
    """Never called: its signature declares the options."""


def reads_traces(function: Callable[..., tuple[Any, list[str]]]) -> Callable[..., tuple[Any, str]]:
    """Give a command's **reading its options, and add what must be said of any trace set."""

    @functools.wraps(function)
    def run(**arguments: Any) -> tuple["TraceResult", str]:
        result, lines = function(**arguments)
        for warning in result.warnings:
            warn(warning)
        return result, "\n".join(lines + ["The traces were simulated."] * result.simulated)

    replace_parameter(run, "reading", _reading)
    return run
