"""Finding the table in a text file of traces or texts: its delimiter, its header and its rows."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidelock.captures.delimited import ABSENT, HEADER_WITHIN, REMARKS, parse_number, split_line
from sidelock.captures.traces.names import role_of
from sidelock.captures.traces.traceset import Array, Chunk
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.text import MAX_TEXT_BYTES, read_text

MAX_LINE_CHARACTERS = 32 << 20

_LONG_LINE, _LONG_LINES_SEEN = 1 << 16, 6
_CELLS_A_CHUNK = 1 << 18
_HEX = re.compile(r"(=?[\"'])?((0x|\\x)?[0-9a-f]{2}[\s:_-]*){8,}+[\"']?", re.IGNORECASE)
_BYTE_OR_WORD = re.compile(r"(0x)?[0-9a-f]{1,2}|[-+]?(nan|inf)|fixed|random", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_HUNDREDS = re.compile(r"-?[1-9][0-9]{2}")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def _lines(path: Path) -> Iterator[str]:
    if path.stat().st_size <= MAX_TEXT_BYTES:
        yield from read_text(path).split("\n")
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            yield from iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), "")


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(_lines(path), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            cause = f"is longer than the limit of {MAX_LINE_CHARACTERS >> 20} MiB"
            raise InputError(cause, place=f"line {number}", fix="Save the traces as .npy.")
        if line.strip(' \t\n,;|"\xa0') and (number == 1 or not line.lstrip().startswith("# ")):
            yield number, line


def _first(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """Enough to tell the layout by, so that their second half is data. Few, if they are long."""
    first, surplus = [], 0
    for number, line in itertools.islice(lines, HEADER_WITHIN):
        first.append((number, line))
        surplus += 1 if len(line) > _LONG_LINE else -1
        if surplus == _LONG_LINES_SEEN:
            break
    return first


def _is_data(cells: Sequence[str], width: int) -> bool:
    if 2 * len(cells) <= width:  # a title may hold numbers too, but not as many
        return False
    filled = [cell for cell in cells[:64] if cell]
    if any((role_of(cell) and len(cell) > 1) or cell.lower() in REMARKS for cell in filled):
        return False
    fitting = [c for c in filled if parse_number(c) is not None or _BYTE_OR_WORD.fullmatch(c)]
    # Of two cells, `0.5,ERROR` is a damaged row, and `Rate,1e9` a title.
    starts_well = len(cells) == width and bool(fitting) and fitting[0] == cells[0]
    return 2 * len(fitting) + starts_well > len(filled) or any(map(_HEX.fullmatch, filled))


def _numbers_its_columns(cells: list[str]) -> bool:
    """As pandas does, with or without a column of row numbers."""
    counts = ([str(at) for at in range(start, start + len(cells) - 1)] for start in (0, 1))
    return len(cells) > 2 and cells[0] in ("", "0") and cells[1:] in counts


class TextTable:
    """`header` may be empty. `head` is the first whole rows; `chunks` reads all of them, once."""

    def __init__(self, path: Path) -> None:
        lines = _filled_lines(path)
        first = _first(lines)
        late = [line for _, line in first[len(first) // 2 :]]
        usual = (each for each in ";\t|," if 2 * sum(each in line for line in late) > len(late))
        delimiter = self._delimiter = next(usual, " ")
        self.header, head = _header_and_data([_Row(n, split_line(x, delimiter)) for n, x in first])
        # Without the empty cells that a delimiter at the end of every line leaves.
        self.width = len(head[0].cells)
        while self.width > 1 and not any(any(r.cells[self.width - 1 : self.width]) for r in head):
            self.width -= 1
        self.head = [row.cells[: self.width] for row in head if len(row.cells) >= self.width]
        rest = (_Row(number, split_line(line, delimiter)) for number, line in lines)
        self._rows = (row for row in itertools.chain(head, rest) if row.cells != self.header)
        if delimiter != ",":
            _refuse_thousands(head)

    def numbers(self, cells: Sequence[str]) -> Array:
        try:
            return np.array(cells, float)
        except ValueError:
            return np.array(list(map(self._number, cells)))

    def _number(self, cell: str) -> float:
        if cell.lower() in ABSENT:
            return np.nan
        if cell.lower().lstrip("+-") == "inf":
            return np.inf
        if (number := parse_number(cell)) is None or ("," in cell and self._delimiter == ","):
            fix = "Save plain numbers, and name any column of hex in a header row."
            raise InputError(f"{quoted(cell)} is not a number", fix=fix)
        return number

    def chunks(self, parse: Callable[[list[str]], Chunk]) -> Iterator[Chunk]:
        """`parse` gives one row of each array."""
        width = self.width
        while batch := list(itertools.islice(self._rows, max(1, _CELLS_A_CHUNK // max(width, 16)))):
            rows = []
            for line, cells in batch:
                try:
                    if len(cells) < width or any(cells[width:]):
                        cause = (
                            f"has {len(cells):,} cells where the first line of data has {width:,}"
                        )
                        raise InputError(cause, fix="It may be truncated; make every line as long.")
                    rows.append(parse(cells[:width]))
                except InputError as error:
                    raise error.at(place=f"line {line}") from None
            yield {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _header_and_data(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    widths = [len(row.cells) for row in rows[len(rows) // 2 :]]
    width = max(widths, key=widths.count, default=0)
    starts = (at for at, row in enumerate(rows) if _is_data(row.cells, width))
    if (start := next(starts, None)) is None:
        fix = "Give one trace a line, as numbers, or one text a line, as hex."
        raise InputError(f"has no data in its first {HEADER_WITHIN} lines", fix=fix)
    above = [row.cells for row in rows[:start] if len(row.cells) >= width - 1]
    header = max(reversed(above), key=lambda row: sum(map(bool, map(role_of, row))), default=[])
    if _numbers_its_columns(rows[start].cells):
        header, start = rows[start].cells, start + 1
    if start == len(rows):
        raise InputError("has a header and no data")
    return header, rows[start:]


def _refuse_thousands(head: list[_Row]) -> None:
    """Beside 999 or 0.5, the cell 1,024 is more likely a thousand than one."""
    cells = [(line, cell) for line, row in head for cell in row]
    marked = [(n, c) for n, c in cells if ("," in c or "." in c) and parse_number(c) is not None]
    for mark in ",.":
        own = [(line, cell) for line, cell in marked if mark in cell]
        if not own or not all(_THOUSANDS.fullmatch(cell) for _, cell in own):
            continue
        if len(own) < len(marked) or any(_HUNDREDS.fullmatch(cell) for _, cell in cells):
            cause = f"{quoted(own[0][1])} may have a decimal mark or a thousands separator"
            raise InputError(cause, place=f"line {own[0][0]}", fix="Save it with no separator.")
