"""Refuses statements that Yosys would never read."""

import re
from collections.abc import Container, Iterable
from pathlib import Path

from sidelock.harness.errors import InputError

_TRANSLATE_OFF = re.compile(
    r"(?:(?://|/\*|--)\s*(?:synopsys|synthesis)|--\s*pragma)\s+(?:translate|synthesis)_off"
    r"(.*?)(?:(?:translate|synthesis)_on|\Z)",
    re.DOTALL,
)
_BIND = r"^[ \t]*(bind)\s+[\w.\[\]]+(?:\s*:[\w\s.,\[\]]*?\w)?\s+(\w+)\s*(?:#|\w+\s*\()"
_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_STATEMENT = r"\b(?:assert|cover)\b|`(?i:\w*(?:assert|cover)\w*)"
_COMMENT_OR_INSTANCE = re.compile(rf"{_COMMENT}|\b(\w+)(?=\s*#|\s+\w+\s*[(\[])")
_COMMENT_OR_STATEMENT = re.compile(rf"{_COMMENT}|({_STATEMENT})|{_BIND}", re.MULTILINE)
_MODULE = re.compile(r"\bmodule\s+(\w+)(.*?)(?:\bendmodule\b|\Z)", re.DOTALL)


def property_modules(tops: Iterable[str], texts: Iterable[str]) -> re.Pattern[str]:
    """Finds a bind, or the start of a module that is a top one or is bound."""
    bound = (name for text in texts for _, name in re.findall(_BIND, text, re.MULTILINE))
    return re.compile(
        rf"\b(?:module|entity)\s+(?:{'|'.join([*tops, *bound])})\b|{_BIND}", re.MULTILINE
    )


def checkers(texts: Iterable[str]) -> set[str]:
    """The modules that have statements."""
    code = (re.sub(_COMMENT, "", text) for text in texts)
    modules = (each for text in code for each in _MODULE.findall(text))
    return {name for name, body in modules if re.search(_STATEMENT, body)}


def check_nothing_is_skipped(text: str, path: Path, modules: Container[str] = ()) -> None:
    """Yosys reads no further than translate_off, so the rest of a property would pass alone.

    An instance of one of these `modules` counts as a statement.
    """

    def refusal(what: str, found: re.Match[str]) -> InputError:
        line = text.count("\n", 0, found.start()) + 1
        cause = f"this {what} follows translate_off, so it would not be checked"
        fix = "Put it under `ifndef SYNTHESIS instead."
        return InputError(cause, file=path, place=f"line {line}", fix=fix)

    for region in _TRANSLATE_OFF.finditer(text):
        for found in _COMMENT_OR_STATEMENT.finditer(text, *region.span(1)):
            if word := found[1] or found[2]:
                raise refusal(word, found)
        for found in _COMMENT_OR_INSTANCE.finditer(text, *region.span(1)):
            if found[1] and found[1] in modules:
                raise refusal(f"instance of {found[1]}", found)
