"""Refuses statements that Yosys would never read."""

import re
from collections.abc import Iterable
from pathlib import Path

from sidelock.harness.errors import InputError

_TRANSLATE_OFF = re.compile(
    r"(?:(?://|/\*|--)\s*(?:synopsys|synthesis)|--\s*pragma)\s+(?:translate|synthesis)_off"
    r"(.*?)(?:(?:translate|synthesis)_on|\Z)",
    re.DOTALL,
)
_BIND = r"^[ \t]*(bind)\s+[\w.\[\]]+(?:\s*:[\w\s.,\[\]]*?\w)?\s+(\w+)\s*(?:#|\w+\s*\()"
_COMMENT_OR_STATEMENT = re.compile(
    rf"//.*|/\*(?s:.*?)(?:\*/|\Z)|\b(assert|cover)\b|{_BIND}", re.MULTILINE
)


def property_modules(tops: Iterable[str], texts: Iterable[str]) -> re.Pattern[str]:
    """Finds a bind, or the start of a module that is a top one or is bound."""
    bound = (name for text in texts for _, name in re.findall(_BIND, text, re.MULTILINE))
    return re.compile(
        rf"\b(?:module|entity)\s+(?:{'|'.join([*tops, *bound])})\b|{_BIND}", re.MULTILINE
    )


def check_nothing_is_skipped(text: str, path: Path) -> None:
    """Yosys reads no further than translate_off, so the rest of a property would pass alone."""
    for region in _TRANSLATE_OFF.finditer(text):
        for found in _COMMENT_OR_STATEMENT.finditer(text, *region.span(1)):
            if word := found[1] or found[2]:
                line = text.count("\n", 0, found.start()) + 1
                cause = f"this {word} follows translate_off, so it would not be checked"
                fix = "Put it under `ifndef SYNTHESIS instead."
                raise InputError(cause, file=path, place=f"line {line}", fix=fix)
