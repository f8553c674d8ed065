"""Traces and texts as delimited text, one trace a line. They are parsed once, into a spool."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidelock.captures.leaks.document import REMARKS
from sidelock.captures.traces.names import as_bytes, hex_bytes, role_of
from sidelock.captures.traces.rows import spooled
from sidelock.captures.traces.traceset import GROUP, TEXTS, TRACES, Array, Chunk, Rows
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files import MAX_TEXT_BYTES, read_text

_HEADER_WITHIN = 100
_CELLS_A_CHUNK = 1 << 18
_ROW_NUMBERS = ("", "#", "id", "index", "n", "no", "no.", "row", "trace", "unnamed: 0")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")
_GROUPS = {"0": 0, "fixed": 0, "1": 1, "random": 1}
_NUMBER = re.compile(r"[-+\u2212]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf)", re.I)
_HEX = re.compile(r"(=?[\"'])?((0x|\\x)?[0-9a-f]{2}[\s:_-]*){8,}[\"']?", re.I)
_BYTE = re.compile(r"(0x)?[0-9a-f]{1,2}|[0-9]{3}", re.I)


class _Line(NamedTuple):
    number: int
    cells: list[str]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    if path.stat().st_size <= MAX_TEXT_BYTES:
        yield from enumerate(read_text(path).split("\n"), 1)
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            yield from enumerate(stream, 1)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    quoting = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = next(quoting) if '"' in line else line.split(delimiter)
    return [cell.strip(" \t\n\xa0\ufeff\u200b") for cell in cells]


def _is_data(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:64] if cell]
    fitting = [c for c in filled if _NUMBER.fullmatch(c) or _BYTE.fullmatch(c) or _HEX.fullmatch(c)]
    named = any(role_of(cell) and len(cell) > 1 for cell in filled)
    return not named and (2 * len(fitting) > len(filled) or any(map(_HEX.fullmatch, filled)))


def _table(path: Path) -> tuple[list[str], list[_Line], Iterator[_Line], str]:
    """The header if there is one, the first lines of data, all of them, and the delimiter."""
    lines = (
        (number, line)
        for number, line in _lines(path)
        if line.strip(' \t\n,;|"\xa0') and (number == 1 or not line.lstrip().startswith("# "))
    )
    head = list(itertools.islice(lines, _HEADER_WITHIN))
    late = [line for _, line in head[len(head) // 2 :]]
    delimiter = next((d for d in ";\t|," if 2 * sum(d in line for line in late) > len(late)), " ")
    split = [_Line(number, _split(line, delimiter)) for number, line in head]
    widths = [len(line.cells) for line in split[len(split) // 2 :]]
    width = max(widths, key=widths.count, default=0)
    # A title may hold numbers too, but not as many.
    starts = (i for i, x in enumerate(split) if _is_data(x.cells) and 2 * len(x.cells) > width)
    if (start := next(starts, None)) is None:
        fix = "Give one trace a line, as numbers, or one text a line, as hex."
        raise InputError(f"has no data in its first {_HEADER_WITHIN} lines", fix=fix)
    above = [line.cells for line in split[:start] if len(line.cells) >= width - 1]
    header = max(reversed(above), key=lambda row: sum(map(bool, map(role_of, row))), default=[])
    first = split[start].cells
    if (
        len(first) > 2
        and first[1:] in ([str(i) for i in range(s, s + len(first) - 1)] for s in (0, 1))
        and first[0] in ("", "0")
    ):
        header, start = first, start + 1  # pandas numbers its columns
    rest = (_Line(number, _split(line, delimiter)) for number, line in lines)
    data = (line for line in itertools.chain(split[start:], rest) if line.cells != header)
    return header, split[start:], data, delimiter


def _numbers(cells: Sequence[str], decimal_comma: bool) -> Array:
    try:
        return np.array(cells, float)
    except ValueError:
        pass
    for cell in cells:
        if cell.lower() not in _MISSING and not (
            _NUMBER.fullmatch(cell) and (decimal_comma or "," not in cell)
        ):
            fix = "Save plain numbers, and name any column of hex in a header row."
            raise InputError(f"{quoted(cell)} is not a number", fix=fix)
    plain = (cell.replace(",", ".").replace("\u2212", "-") for cell in cells)
    return np.array(["nan" if cell.lower() in _MISSING else cell for cell in plain], float)


def _chunks(
    lines: Iterator[_Line], width: int, parse: Callable[[list[str]], Chunk]
) -> Iterator[Chunk]:
    while batch := list(itertools.islice(lines, max(1, _CELLS_A_CHUNK // max(width, 16)))):
        rows = []
        for number, cells in batch:
            try:
                if len(cells) < width or any(cells[width:]):
                    cause = f"has {len(cells):,} cells where the first line of data has {width:,}"
                    raise InputError(cause, fix="It may be truncated; make every line as long.")
                rows.append(parse(cells[:width]))
            except InputError as error:
                raise error.at(place=f"line {number}") from None
        yield {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _width(head: Sequence[_Line]) -> int:
    """Without the empty cells that a delimiter at the end of every line leaves."""
    width = len(head[0].cells)
    while not any(any(line.cells[width - 1 : width]) for line in head):
        width -= 1
    return width


def _group(cell: str) -> Array:
    if (group := _GROUPS.get(cell.lower().removesuffix(".0"))) is None:
        raise InputError(f"{quoted(cell)} is no group", fix="Use 0 or fixed, and 1 or random.")
    return np.array([group], "u1")


def _text_parser(examples: Sequence[Sequence[str]]) -> Callable[[Sequence[str]], Array]:
    """A text is one cell of hex, or a cell a byte: hex if they all have two digits."""
    if len(examples[0]) == 1:
        sizes = [len(re.findall("[0-9a-f]", row[0].lower().replace("0x", ""))) for row in examples]
        size = 4 * max(1, round(max(sizes, key=sizes.count) / 8))
        return lambda cells: np.frombuffer(hex_bytes(cells[0], size), "u1")
    tokens = [cell for row in examples for cell in row]
    is_hex = all(len(t) == 2 for t in tokens) or any(re.search("[a-dfx]", t, re.I) for t in tokens)

    def parse(cells: Sequence[str]) -> Array:
        if is_hex:
            return np.frombuffer(
                hex_bytes(
                    " ".join(c.lower().removeprefix("0x").zfill(2) for c in cells), len(cells)
                ),
                "u1",
            )
        return as_bytes(_numbers(cells, True)[None]).ravel()

    return parse


def read_csv(path: Path, role: str = TRACES) -> dict[str, Rows]:
    """Columns that a header names are texts; the others hold `role`."""
    header, head, lines, delimiter = _table(path)
    if not head:
        raise InputError("has a header and no data")
    width = _width(head)
    columns: dict[str, list[int]] = {}
    for at in range(width):
        name = header[at] if at < len(header) else "?"
        named = role_of(re.sub(r"(?<=\w\w)[\s_\[]*\d+\]?$", "", name))
        if named in (*TEXTS, GROUP) and len(name) > 1:
            columns.setdefault(named, []).append(at)
        elif name.lower() not in REMARKS and (at or width == 1 or name.lower() not in _ROW_NUMBERS):
            columns.setdefault("", []).append(at)
    others = columns.pop("", [])
    if role != TRACES:
        columns = {role: columns.get(role, others)}
    elif others:
        columns[TRACES] = others
    parsers: dict[str, Callable[[Sequence[str]], Array]] = {}
    for name, places in columns.items():
        if not places:
            raise InputError(f"has no column of {name}s")
        if name == TRACES:
            parsers[name] = lambda cells: _numbers(cells, delimiter != ",")
        elif name == GROUP:
            parsers[name] = lambda cells: _group(" ".join(cells))
        else:
            whole = [line.cells for line in head if len(line.cells) >= width]
            parsers[name] = _text_parser([[cells[at] for at in places] for cells in whole])

    def parse(cells: list[str]) -> Chunk:
        return {n: parsers[n]([cells[at] for at in places]) for n, places in columns.items()}

    return spooled(_chunks(lines, width, parse))


def read_waveform(path: Path) -> Array:
    """One trace as an oscilloscope saves it: a line of samples, or a column after the time."""
    _, head, lines, delimiter = _table(path)
    width = _width(head)
    rows = _chunks(lines, width, lambda cells: {TRACES: _numbers(cells, delimiter != ",")})
    table = np.concatenate([chunk[TRACES] for chunk in rows])
    if len(table) > 1 and width > 2:
        raise InputError(f"has {width} columns", fix="Keep the samples, with or without the time.")
    return table[0] if len(table) == 1 else table[:, -1]
