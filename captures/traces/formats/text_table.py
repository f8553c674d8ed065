"""A table of traces or texts: which lines are rows of it, and the numbers in their cells."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sidelock.captures.tables import (
    ABSENT,
    HEADER_WITHIN,
    REMARKS,
    Cells,
    DelimitedTable,
    Row,
    TableKind,
    lines_of,
    parse_number,
)
from sidelock.captures.traces.names import role_of
from sidelock.captures.traces.traceset import Array, Chunk
from sidelock.harness.errors import InputError, quoted

_CELLS_A_CHUNK = 1 << 18  # parsed at once, which keeps memory flat
_CELLS_JUDGED = 64  # the start of a row shows whether it holds numbers
_EVEN_STEPS = 8
"""No measurement rises by so many equal steps, from its very start."""
_HEX = re.compile(r"(=?[\"'])?((0x|\\x)?[0-9a-f]{2}[\s:_-]*){8,}+[\"']?", re.IGNORECASE)
_BYTE_OR_WORD = re.compile(r"(0x)?[0-9a-f]{1,2}|[-+]?(nan|inf)|fixed|random", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_HUNDREDS = re.compile(r"-?[1-9][0-9]{2}")


def column_role(name: str) -> str | None:
    """One letter is too little to go by: c1 may be a channel."""
    return role_of(name.rstrip("0123456789])")) if sum(map(str.isalpha, name)) > 1 else None


def rises_evenly(cells: Cells) -> bool:
    """As times do, to within their rounding."""
    numbers = [parse_number(cell) for cell in cells[:_CELLS_JUDGED]]
    if len(numbers) <= _EVEN_STEPS or None in numbers:
        return False
    with np.errstate(all="ignore"):
        steps = np.diff(np.array(numbers, float))
        return bool(steps.min() > 0.9 * steps.max() > 0)


def _is_value(cell: str) -> bool:
    is_number = parse_number(cell) is not None or (cell.lower() in ABSENT and cell != "-")
    return is_number or bool(_BYTE_OR_WORD.fullmatch(cell))


def _fit(header: Cells, cells: Cells) -> float:
    if 2 * len(cells) <= len(header):  # a title may hold numbers too, but not as many
        return 0
    notes = {at for at, name in enumerate(header[:_CELLS_JUDGED]) if name.lower() in REMARKS}
    filled = [cell for at, cell in enumerate(cells[:_CELLS_JUDGED]) if cell and at not in notes]
    if not filled or any((role_of(c) and len(c) > 1) or c.lower() in REMARKS for c in filled):
        return 0
    if any(map(_HEX.fullmatch, filled)):
        return 1
    # Of two cells, `0.5,ERROR` is a damaged row, and `Rate,1e9` a title.
    starts_well = len(cells) == len(header) and bool(cells[0]) and _is_value(cells[0])
    return (sum(map(_is_value, filled)) + starts_well / 2) / len(filled)


def _may_be_damaged(header: Cells) -> bool:
    """Half of it is numbers, and it starts as no setting does: `Rate,1e9` is one."""
    is_half = bool(header) and _fit(header, header) == 0.5
    return is_half and bool(re.search(r"#|\d", header[0]))


def _are_labels(rows: Sequence[Row]) -> bool:
    """Columns' numbers, as pandas writes them, perhaps sorted as text; or the samples' times."""
    cells = rows[0].cells
    labels = cells[1:] if cells[0] == "" else cells
    for start in (0, 1) if len(labels) > _EVEN_STEPS or cells[0] == "" else (0,):
        numbers = [str(at) for at in range(start, start + len(labels))]
        if len(cells) > 2 and labels in (numbers, sorted(numbers)):
            return True
    are_bytes = all(label.isdigit() for label in labels)
    is_alone = len(rows) > 1 and not rises_evenly(rows[1].cells[-len(labels) :])
    return is_alone and not are_bytes and rises_evenly(labels)


_TRACES = TableKind(lambda name: bool(column_role(name)), _fit, are_labels=_are_labels)


class TextTable:
    """`header` may be empty. `head` is the first whole rows; `chunks` reads all of them, once."""

    def __init__(self, path: Path, may_be_labelled: bool = True) -> None:
        kind = _TRACES if may_be_labelled else replace(_TRACES, are_labels=lambda rows: False)
        table = self._table = DelimitedTable(lines_of(path), kind)
        self.header, self._delimiter, head = table.header, table.delimiter, table.head
        if not head and _fit(self.header, self.header) > 0.5:
            raise InputError("has a header and no data")
        if not head:
            fix = "Give one trace a line, as numbers, or one text a line, as hex."
            raise InputError(f"has no data in its first {HEADER_WITHIN} lines", fix=fix)
        # Without the empty cells that a delimiter at the end of every line leaves.
        self.width = len(head[0].cells)
        while self.width > 1 and not any(any(r.cells[self.width - 1 : self.width]) for r in head):
            self.width -= 1
        self.head = [row.cells[: self.width] for row in head if len(row.cells) >= self.width]
        self._rows = (row for row in table.rows() if any(row.cells))
        self.warnings = [
            f"line {line} was left out as a title, though it is all numbers: is it a row cut short?"
            for line, cells in table.titles
            if len(words := re.findall(r"[^\s,;|]+", " ".join(cells))) > 2
            and all(map(_is_value, words))
        ]
        if _may_be_damaged(self.header) and table.header_line == head[0].line - 1:
            line = table.header_line
            self.warnings.append(f"line {line} was taken as a header: is it a damaged row?")
        if self._delimiter != ",":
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
        if lines := self._table.commented_out:
            self.warnings.append(f"rows commented out with #: {len(lines):,}, from line {lines[0]}")


def _refuse_thousands(head: list[Row]) -> None:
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
