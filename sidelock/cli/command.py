"""What every command shares: the common options, --json, and exit codes."""

import functools
import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidelock.harness.errors import InputError
from sidelock.harness.exits import BAD_INPUT, INTERRUPTED, UNDECIDED
from sidelock.harness.files import lack_of_room
from sidelock.harness.interrupts import was_interrupted
from sidelock.harness.jobs import NoAnswerError
from sidelock.harness.options import RunOptions
from sidelock.harness.progress import answer, note

if TYPE_CHECKING:
    from sidelock.api.result import Result


def _common(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run's folder; an interrupted run there resumes."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", help="Wall-clock seconds for the whole command.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes (default: one a core).")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Random seed.")] = None,
    memory: Annotated[
        int, typer.Option(metavar="MIB", help="Memory limit of one job.")
    ] = RunOptions.memory,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers."),
    ] = None,
) -> None:
    """Never called: its signature declares the common options."""


def command(function: Callable[..., tuple["Result", str]]) -> Callable[..., None]:
    """Make a command of a function that takes `options` and returns a result and its text."""

    @functools.wraps(function)
    def run(*, as_json: bool, **arguments: Any) -> None:
        settings = {name: arguments.pop(name) for name in common if name != "as_json"}
        try:
            result, text = function(options=RunOptions(progress=True, **settings), **arguments)
            answer(json.dumps(result.to_json()) if as_json else f"{text}\nReport: {result.report}")
        except (KeyboardInterrupt, Exception) as error:
            raise typer.Exit(_fail(error, as_json)) from None
        raise typer.Exit(result.exit_code)

    common = inspect.signature(_common).parameters
    replace_parameter(run, "options", _common)
    return run


def replace_parameter(function: Callable[..., Any], name: str, by: Callable[..., None]) -> None:
    """Show typer the parameters of `by` in place of one of the function's own."""
    own = [p for p in inspect.signature(function).parameters.values() if p.name != name]
    added = inspect.signature(by).parameters.values()
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *added)]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {p.name: p.annotation for p in parameters}


def _fail(error: BaseException, as_json: bool) -> int:
    """Say what went wrong, and give the exit status. Python's own, 1, would read as a verdict."""
    fields: dict[str, str | None] = {}
    error = lack_of_room(error) or error
    if isinstance(error, KeyboardInterrupt) or was_interrupted():
        code, message = INTERRUPTED, " ".join(["Interrupted.", *getattr(error, "__notes__", [])])
    elif isinstance(error, InputError):
        code, message, fields = BAD_INPUT, f"error: {error}", error.fields()
    elif isinstance(error, NoAnswerError):
        code, message = UNDECIDED, f"undecided: {error}"
    else:
        sys.excepthook(type(error), error, error.__traceback__)
        code, message = UNDECIDED, "internal error: nothing was decided. This is a bug in sidelock."
    note(message)
    if as_json:
        with suppress(InputError):
            answer(json.dumps({"status": "error", "error": {"message": message, **fields}}))
    return code
