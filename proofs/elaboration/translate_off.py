"""Refuses statements that Yosys would never read."""

import re
from pathlib import Path

from sidelock.harness.errors import InputError

_TRANSLATE_OFF = re.compile(
    r"(?://|/\*)\s*(?:synopsys|synthesis)\s+translate_off(.*?)(?:translate_on|\Z)", re.DOTALL
)
_COMMENT_OR_STATEMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)|\b(assert|cover)\b")


def check_nothing_is_skipped(text: str, path: Path) -> None:
    """Yosys reads no further than translate_off, so the rest of a property would pass alone."""
    for region in _TRANSLATE_OFF.finditer(text):
        for found in _COMMENT_OR_STATEMENT.finditer(text, *region.span(1)):
            if found[1]:
                line = text.count("\n", 0, found.start()) + 1
                cause = f"this {found[1]} follows translate_off, so it would not be checked"
                fix = "Put it under `ifndef SYNTHESIS instead."
                raise InputError(cause, file=path, place=f"line {line}", fix=fix)
