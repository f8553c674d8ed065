"""The syntax of CSV leak files: a header of wire names, then one observation a row.

A cell is hex, VALUE/MASK, WORD|WORD|… for one_of, VALUE~RATE for flipped bits, or
hw:WEIGHT:WEIGHT:…~TOLERANCE. An empty cell is unknown.
"""

import io
import itertools
import re
from collections.abc import Iterator

from sidelock.captures.delimited import (
    ABSENT,
    HEADER_WITHIN,
    REMARKS,
    ROW_NUMBERS,
    split_line,
    split_rows,
)
from sidelock.captures.leaks.document import Row
from sidelock.captures.leaks.values import Fields, parse_value
from sidelock.cnf_gen.circuit import Circuit
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.jobs import Json

_DELIMITERS = ",;\t| "
_SNIFFED_CHARACTERS = 100_000
_DATA = re.compile(r"(0x)?[0-9a-f?]{8,}", re.IGNORECASE)
_WEIGHTS = re.compile(r"hw[\s:=]+(.*)", re.IGNORECASE | re.DOTALL)
_BETWEEN_NUMBERS = re.compile(r"\s*[:;,]\s*|\s+")
_SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]|#n/a|##+", re.IGNORECASE)


def _line_cells(line: str, delimiter: str) -> list[str]:
    return split_line(line[:_SNIFFED_CHARACTERS], delimiter)


def _find_header(lines: list[str], circuit: Circuit) -> tuple[int, str]:
    """The first line that is all wire names, or else the nearest to it; and its delimiter."""
    readings = []
    for at, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            names = [cell for cell in _line_cells(line, delimiter)[:1000] if not _is_aside(cell)]
            wires = sum(map(circuit.has_wire, names))
            if 0 < wires == len(names):
                return at, delimiter
            readings.append((wires / max(1, len(names)), at, delimiter))
    _, at, delimiter = max(readings, key=lambda reading: reading[0])
    return at, delimiter


def _is_observation(header: list[str], cells: list[str], circuit: Circuit) -> bool:
    """Whether each cell reads as a value of its column's wire."""
    pairs = zip(header, map(_json_value, cells), strict=False)
    values = [(name, value) for name, value in pairs if value and circuit.has_wire(name)]
    try:
        return bool([parse_value(value, len(circuit.wire(name))) for name, value in values])
    except InputError:
        return False


def _wire_columns(header: list[str], line: int, circuit: Circuit) -> dict[int, str]:
    wires = {at: n for at, n in enumerate(header) if circuit.has_wire(n) or not _is_aside(n)}
    if not wires or _DATA.fullmatch(wires[min(wires)]):
        fix = "Start with a row such as plaintext,ciphertext,L3."
        raise InputError("has no header row of wire names", fix=fix)
    for name in wires.values():
        try:
            circuit.find(name)
        except InputError as error:
            raise error.at(place=f"line {line} (the header)") from None
    return wires


def parse_csv(text: str, circuit: Circuit, is_message: bool) -> Iterator[Row]:
    """In a message a row's place matters, so a row that may or may not be a block is refused."""
    lines = io.StringIO(text)
    top = list(itertools.islice(lines, HEADER_WITHIN))
    skipped, delimiter = _find_header(top, circuit)
    rows = split_rows(itertools.chain(top[skipped:], lines), delimiter)
    _, header = next(rows)
    wires = _wire_columns(header, skipped + 1, circuit)
    needed = max(wires) + 1

    def is_observation(line: str) -> bool:
        return _is_observation(header, _line_cells(line, delimiter), circuit)

    for line, title in enumerate(top[:skipped], 1):
        if is_observation(title):
            raise InputError("has values above the header", place=f"line {line}")
    gap = None
    for line, cells in rows:
        line += skipped
        if not any(cells):
            gap = gap or (line if is_message and len(cells) > 1 else None)
            continue
        if any(is_observation(part) for c in cells if "\n" in c for part in c.split("\n")[1:]):
            cause = 'ends a cell that has run over other observations, since its " was not closed'
            raise InputError(cause, place=f"line {line}", fix='Close or delete the stray ".')
        if cells == header or (cells[0][:1] == "#" and not _SPREADSHEET_ERROR.fullmatch(cells[0])):
            continue
        if gap:
            fix = "Delete it, or write - in its cells if it is a block of the message."
            raise InputError("is a row of empty cells", place=f"line {gap}", fix=fix)
        if len(cells) < needed:
            cause = f"has {len(cells)} cells where the header has {needed}; it may be truncated"
            raise InputError(cause, place=f"line {line}", fix="Write - in unknown cells.")
        for column, cell in enumerate(cells):
            if cell and column not in wires:
                _check_aside(header, cells, column, line)
        yield Row([(name, _json_value(cells[at])) for at, name in wires.items()], line)


def _check_aside(header: list[str], cells: list[str], column: int, line: int) -> None:
    """A cell that is ignored must not be a value, nor the rest of one."""
    cell, is_named = cells[column], column < len(header) and header[column]
    if column and len(cells) > len(header) and cell.isdigit() and "~" in cells[column - 1]:
        cause = f"{quoted(cells[column - 1])} and {quoted(cell)} look like one value"
        raise InputError(cause, place=f"line {line}", fix="Write rates with a decimal point.")
    if not is_named and (column or not cell.isdigit() or _DATA.fullmatch(cell)):
        cause = f"{quoted(cell)} is in column {column + 1}, which has no name"
        raise InputError(cause, place=f"line {line}", fix="Name it in the header.")


def _is_aside(name: str) -> bool:
    return name.lower() in ROW_NUMBERS + REMARKS


def _json_value(cell: str) -> object:
    if cell.lower() in ABSENT:
        return None
    reading, tilde, error = cell.partition("~")
    if weights := _WEIGHTS.fullmatch(reading.strip()):
        listed = _BETWEEN_NUMBERS.split(weights[1])
        return Fields([("hw", listed), *([("tolerance", error)] if tilde else [])])
    if not tilde and "|" not in cell and "/" not in cell:
        return cell
    words, slash, mask = reading.partition("/")
    fields = Fields([("one_of", words.split("|")) if "|" in words else ("value", words)])
    fields += [("mask", mask)] if slash else []
    fields += [("flip", error.split(":"))] if tilde else []
    return fields


def format_cell(value: str | Json) -> str:
    """The cell for a value as `leak` writes it in JSON."""
    if isinstance(value, str):
        return value
    if "one_of" in value:
        return "|".join(value["one_of"])
    if "hw" in value:
        tolerance = f"~{value['tolerance']}" if "tolerance" in value else ""
        return ":".join(map(str, ["hw", *value["hw"]])) + tolerance
    rates = value["flip"] if isinstance(value["flip"], list) else [value["flip"]]
    return f"{value['value']}~{':'.join(map(str, rates))}"
