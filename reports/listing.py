"""Excerpts of source files, with each finding beside its line."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sidelock.harness.errors import InputError
from sidelock.harness.files.text import read_text

_CONTEXT_LINES = 3
_LINE_LENGTH = 240
_MAX_SOURCE_BYTES = 8 << 20
# An image chooses these paths, so it must not be able to put just any file into a report.
_SOURCE_SUFFIXES = (".c", ".h", ".s", ".inc", ".cc", ".cpp", ".hpp", ".rs", ".zig")


class MarkedLine(NamedTuple):
    file: str
    line: int
    observer: str
    variable: str


@dataclass(frozen=True)
class ListedLine:
    number: int
    text: str
    marks: dict[str, list[str]]
    """The variables that each observer sees here."""


@dataclass(frozen=True)
class Listing:
    file: str
    lines: list[ListedLine]


def _lines(file: str) -> list[str]:
    if Path(file).suffix.lower() not in _SOURCE_SUFFIXES:
        return []
    try:
        return read_text(Path(file), _MAX_SOURCE_BYTES).split("\n")
    except (InputError, ValueError):
        return []


def listings(findings: Iterable[MarkedLine]) -> list[Listing]:
    """One for each file that has findings. It has no lines if the file is not on this machine."""
    marks: dict[str, dict[int, dict[str, dict[str, None]]]] = {}
    for file, line, observer, variable in findings:
        marks.setdefault(file, {}).setdefault(line, {}).setdefault(observer, {})[variable] = None
    found = []
    for file, marked in sorted(marks.items()):
        text = _lines(file)
        near = {n + step for n in marked for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        lines = [
            ListedLine(
                number,
                text[number - 1][:_LINE_LENGTH],
                {name: list(variables) for name, variables in marked.get(number, {}).items()},
            )
            for number in sorted(near)
            if 0 < number <= len(text)
        ]
        found.append(Listing(file, lines))
    return found
