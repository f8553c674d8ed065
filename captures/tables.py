"""The one reader of delimited text: leak files, traces, lists of texts and bus transfers.

The first lines show the layout. Where a header is required, it is the line that best splits into
known names, and that gives the delimiter; values may then hold the other delimiters. Otherwise
most of the later lines share the delimiter, the data starts at the first line that reads as a row,
and the header is above it. No later line is passed over if it may be a row.
"""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sidelock.harness.errors import InputError
from sidelock.harness.files.text import MAX_TEXT_BYTES, whole_lines

MAX_LINE_CHARACTERS = 32 << 20
HEADER_WITHIN = 100
"""The lines in which a header is looked for, not counting comments and empty ones."""
REMARKS = ("comment", "comments", "description", "note", "notes", "remark", "remarks", "title")
"""Fields and columns that are for people."""
ROW_NUMBERS = (
    "",
    "#",
    "id",
    "index",
    "n",
    "no",
    "no.",
    "observation",
    "row",
    "trace",
    "unnamed: 0",
)
ABSENT = ("", "-", "#n/a", "n/a", "na", "nan", "none", "null")

_MOST_FIRST_LINES = 10_000  # a table must start within these, so that junk is refused soon
# So much of long lines shows their layout, at a bounded cost.
_LONG_LINE, _LONG_LINES_SEEN = 1 << 16, 6
_MOST_NAMES = 1000
"""Of a line, when looking for the header: enough to tell, however long the line is."""
_NUMBER = re.compile(r"[-+\u2212]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_PADDING = " \t\n\xa0\u2009\u202f\u3000\ufeff\u200b"
_HEX_OR_NAME = re.compile(r"(0x)?([0-9a-f?]{2} ?){4,}+|[a-z][\w.]+|", re.IGNORECASE)
_COMMENT = re.compile(r'\s*"?#(?!([a-z/0]+[!?]|n/a|#+)([",;\t|]|$))', re.IGNORECASE)
"""But for a spreadsheet's errors, such as #DIV/0!"""

Cells = Sequence[str]
_Line = tuple[int, str]


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_aside(name: str) -> bool:
    return name.lower() in ROW_NUMBERS + REMARKS


def parse_number(text: str) -> float | None:
    """With a decimal point or a decimal comma."""
    if not _NUMBER.fullmatch(text):
        return None
    return float(text.replace(",", ".").replace("\u2212", "-"))


def lines_of(path: Path) -> Iterator[str]:
    for run in whole_lines(path, MAX_LINE_CHARACTERS):
        yield from run[:-1].split("\n")


@dataclass(frozen=True)
class TableKind:
    """What the reader of one kind of table knows of it."""

    is_name: Callable[[str], bool]
    fit: Callable[[Cells, Cells], float]
    """Given a header, whose names may be empty: the share of a line's values that read as such."""
    needs_header: bool = False
    is_aside: Callable[[str], bool] = is_aside
    """Whether the column of that name may hold any text."""
    are_labels: Callable[[Sequence[Row]], bool] = lambda rows: False
    """Whether the first of these rows of numbers only labels the columns."""


class DelimitedTable:
    """`header` may be empty. `head` is the first rows; `rows` gives all of them, once."""

    def __init__(self, lines: Iterable[str], kind: TableKind) -> None:
        self._kind = kind
        self.commented_out: list[int] = []
        """The comments so far that would be rows without their #."""
        rest = enumerate(lines, 1)
        first = _first(rest)
        filled = [line for line in first if _is_filled(line[1])]
        find = self._by_names if kind.needs_header else self._by_data
        self.header_line, start = find(filled)
        above = {row.line: row for row in self._split(filled) if row.line < start}
        self._as_written = above.pop(self.header_line, Row(0, [])).cells
        self.header = _without_hash(self._as_written)
        self.titles = list(above.values())
        """The other lines above the data."""
        body = [line for line in first if line[0] >= start]
        self.head = [
            row
            for row in self._split(line for line in body if _is_filled(line[1]))
            if not _COMMENT.match(row.cells[0]) or self._is_noted_row(row.cells)
        ]
        self._lines = itertools.chain(body, rest)

    def _split(self, lines: Iterable[_Line]) -> Iterator[Row]:
        return (Row(number, _cells(line, self.delimiter)) for number, line in lines)

    def _by_names(self, lines: list[_Line]) -> tuple[int, int]:
        """The first line that is all names, or else the nearest to that; and the next line."""
        best, at, self.delimiter = -1.0, 0, ","
        for (number, line), delimiter in itertools.product(lines, ",;\t| "):
            cells = _without_hash(_cells(line[:_LONG_LINE], delimiter)[:_MOST_NAMES])
            known = [self._kind.is_name(c) for c in cells if not self._kind.is_aside(c)]
            share = sum(known) / max(1, len(known))
            # A comment may well name a column or two.
            if (score := share * (0.99 if line.lstrip().startswith("# ") else 1)) > best:
                best, at, self.delimiter = score, number, delimiter
            if best == 1:
                break
        return at, at + 1

    def _by_data(self, lines: list[_Line]) -> tuple[int, int]:
        """The header's line, or 0, and the first line of data."""
        plain = [line for _, line in lines if not _COMMENT.match(line)] or [x for _, x in lines]
        late = [line.partition(" #")[0] for line in plain[len(plain) // 2 :]]
        usual = (each for each in ";\t|," if 2 * sum(each in line for line in late) > len(late))
        self.delimiter = next(usual, " ")
        widths = [len(_cells(line, self.delimiter)) for line in late]
        unnamed = [""] * max(widths, key=widths.count, default=1)
        rows, header, best = list(self._split(lines)), Row(0, unnamed), 0
        for at, row in enumerate(rows):
            self.header = _without_hash(header.cells) if header.line else []
            is_comment = _COMMENT.match(row.cells[0]) and not self._is_noted_row(row.cells)
            if not is_comment and self._kind.fit(self.header or unnamed, row.cells) > 0.5:
                if not header.line and self._kind.are_labels(rows[at:]):
                    return row.line, row.line + 1
                return header.line, row.line
            names = _without_hash(row.cells)
            known = sum(map(self._kind.is_name, names[:_MOST_NAMES]))
            if is_comment and self._kind.fit(unnamed, names) > 0.5:
                self.commented_out.append(row.line)
            elif len(names) >= len(unnamed) - 1 or known == len(names) > 1:
                # Of a comment, only a line of as many names is a header, as NumPy writes one.
                is_prose = is_comment and (len(names) != len(unnamed) or header.line > 0)
                if known > best or (known == best and not is_prose):
                    header, best = row, known
        return header.line, rows[-1].line + 1 if rows else 1

    def _is_noted_row(self, cells: Cells) -> bool:
        """Whether a # starts the note of a row, not a comment."""
        has_note = len(self.header) > 1 and self._kind.is_aside(self.header[0])
        return has_note and self._kind.fit(self.header, cells) >= 0.5

    def _is_row(self, cells: Cells) -> bool:
        unnamed = [""] * len(self.head[0].cells if self.head else cells)
        return self._kind.fit(self.header or unnamed, cells) > 0.5

    def rows(self) -> Iterator[Row]:
        """With empty rows, and without comments or the header again, as joined files have it."""
        for number, line in self._lines:
            cells = _cells(line, self.delimiter)
            if _COMMENT.match(line) and not self._is_noted_row(cells):
                if self._is_row(_without_hash(cells)):
                    self.commented_out.append(number)
                continue
            if '"' in line:
                number, cells = self._quoted(number, line)
            if cells != self._as_written:
                yield Row(number, cells)

    def _quoted(self, number: int, line: str) -> Row:
        """A row whose cells may run on over further lines. It has the number of the last."""
        taken = [(number, line)]

        def lines() -> Iterator[str]:
            yield line
            for further in self._lines:
                taken.append(further)
                yield further[1]

        try:
            cells = _parse(lines(), self.delimiter)
        except InputError as error:
            raise error.at(place=f"line {number}") from None
        for later, text in taken[1:]:
            if self._is_row(_cells(text.replace('"', ""), self.delimiter)) and not (
                later == taken[-1][0] and self._lacks_values(line)
            ):
                cause = 'ends a cell that has run over other rows, since its " was not closed'
                raise InputError(cause, place=f"line {later}", fix='Close or delete the stray ".')
        return Row(taken[-1][0], cells)

    def _lacks_values(self, opening: str) -> bool:
        """Then the row's own values follow its note, on the note's last line."""
        return not self._is_row(_cells(opening.replace('"', ""), self.delimiter))


def _is_filled(line: str) -> bool:
    return bool(line.strip(_PADDING + ',;|"'))


def _first(lines: Iterator[_Line]) -> list[_Line]:
    """Enough to tell the layout by, so that their second half is data. Few, if they are long."""
    first, counted, surplus = [], 0, 0
    for number, line in itertools.islice(lines, _MOST_FIRST_LINES):
        first.append((number, line))
        is_counted = _is_filled(line) and not _COMMENT.match(line)
        counted += is_counted
        surplus += 1 if len(line) > _LONG_LINE else -is_counted
        if counted == HEADER_WITHIN or surplus == _LONG_LINES_SEEN:
            break
    return first


def _without_hash(cells: list[str]) -> list[str]:
    """A lone # is the name of a column of row numbers."""
    if not cells or not cells[0].startswith("#") or cells[0] == "#":
        return cells
    return [cells[0].lstrip("# "), *cells[1:]]


def _parse(lines: Iterable[str], delimiter: str) -> list[str]:
    # The limit is the whole process's, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_BYTES))
    ended = ((" ".join(line.split()) if delimiter == " " else line) + "\n" for line in lines)
    try:
        cells = next(csv.reader(ended, delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}") from None
    return [_trimmed(cell) for cell in cells] or [""]


def _trimmed(cell: str) -> str:
    """U+FFFD may be Windows-1252's no-break space. By a number it may be a sign or a unit too."""
    spaced = cell.replace("\ufffd", " ").strip(_PADDING)
    return spaced if _HEX_OR_NAME.fullmatch(spaced) else cell.strip(_PADDING)


def _cells(line: str, delimiter: str) -> list[str]:
    """A space stands for any run of white space, and there a # is no cell of its own."""
    if delimiter == " ":
        line = re.sub(r"^\s*#\s+", "#", line)
    if '"' in line or "\ufffd" in line:
        return _parse([line], delimiter)
    cells = line.split(None if delimiter == " " else delimiter)
    return [cell.strip(_PADDING) for cell in cells] or [""]
