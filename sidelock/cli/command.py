"""What every command shares: calling its function, --json, errors and exit codes."""

import inspect
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

import sidelock
from sidelock.cli.parameters import given, parameters, spelling
from sidelock.harness.errors import InputError
from sidelock.harness.exits import BAD_INPUT, INTERRUPTED, UNDECIDED
from sidelock.harness.files import lack_of_room
from sidelock.harness.interrupts import was_interrupted
from sidelock.harness.options import Declaration, RunOptions, declarations, spelt_as_flags
from sidelock.harness.progress import answer, note, warn

if TYPE_CHECKING:
    from sidelock.api.result import Result

COMMON = [each for each in declarations(RunOptions) if each.name != "progress"]


def _options_of(function: Callable[..., "Result"]) -> list[Declaration]:
    from sidelock.api.command import request_of

    return declarations(request_of(function))


def checked_call(
    function: Callable[..., "Result"], values: dict[str, object], options: RunOptions
) -> "Result":
    for each in _options_of(function):
        if each.is_required and each.name not in values:
            raise InputError("is missing", place=f"`{each.name}`", fix=each.option.help)
    return function(**values, options=options)


class _Parser(click.Command):
    """click gives a flag one value, so each of the `spaced` ones is repeated for the others."""

    spaced: list[str]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if len(words) > 1 and words[-2] in self.spaced and not word.startswith("-"):
                words.append(words[-2])
            words.append(word)
        return super().parse_args(ctx, words)


class Command:
    """`show` has the name of a function of the API, and turns its result into lines of text.

    Its docstring is the command's line in --help.
    """

    def __init__(self, show: Callable[[Any], list[str]]) -> None:
        self._show = show
        self.name, self.summary = show.__name__.replace("_", "-"), show.__doc__ or ""

    @property
    def function(self) -> Callable[..., "Result"]:
        function: Callable[..., Result] = getattr(sidelock, self._show.__name__)
        return function

    def declared(self) -> list[Declaration]:
        return _options_of(self.function)

    def perform(self, values: dict[str, object], options: RunOptions) -> "Result":
        return checked_call(self.function, values, options)

    def parser(self) -> click.Command:
        declared = self.declared()
        own = [parameter for each in declared for parameter in parameters(each)]
        common = [parameter for each in COMMON for parameter in parameters(each)]
        as_json = click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object.")
        described = (f"{e.option.metavar}: {e.option.help}" for e in declared if e.is_argument)
        text = "\n\n".join([inspect.getdoc(inspect.unwrap(self.function)) or "", *described])
        help_text = spelt_as_flags(text, self._flags())
        parser = _Parser(
            self.name, params=[*own, as_json, *common], callback=self._run, help=help_text
        )
        parser.spaced = [flag for each in declared if each.option.spaces for flag in each.flags]
        return parser

    def _flags(self) -> dict[str, str]:
        return {each.name: spelling(each) for each in (*self.declared(), *COMMON)}

    def _run(self, as_json: bool, **_: object) -> None:
        context = click.get_current_context()
        try:
            common: dict[str, Any] = given(COMMON, context)
            options = RunOptions(progress=True, **common)
            result = self.perform(given(self.declared(), context), options)
            for remark in result.remarks:
                warn(remark)
            if as_json:
                answer(json.dumps(result.to_json()))
            else:
                answer("\n".join([*self._show(result), f"Report: {result.report}"]))
        except (KeyboardInterrupt, Exception) as error:
            context.exit(_fail(error, as_json, self._flags()))
        context.exit(result.exit_code)


def _fail(error: BaseException, as_json: bool, flags: dict[str, str]) -> int:
    """Say what went wrong, and give the exit status. Python's own, 1, would read as a verdict."""
    from sidelock.harness.jobs import NoAnswerError

    fields: dict[str, str | None] = {}
    error = lack_of_room(error) or error
    if isinstance(error, KeyboardInterrupt) or was_interrupted():
        notes = (spelt_as_flags(each, flags) for each in getattr(error, "__notes__", []))
        code, message = INTERRUPTED, " ".join(["Interrupted.", *notes])
    elif isinstance(error, InputError):
        error.cause = spelt_as_flags(error.cause, flags)
        error.place, error.fix = (t and spelt_as_flags(t, flags) for t in (error.place, error.fix))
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
