"""The syntax of CSV leak files: a header of wire names, then one observation a row.

A cell is hex, VALUE/MASK, or WORD|WORD|… for one_of. An empty cell is unknown.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator

from sidelock.captures.leaks.document import REMARKS, Row
from sidelock.captures.leaks.values import Fields
from sidelock.cnf_gen.circuit import Circuit
from sidelock.harness.errors import InputError, quoted

_DELIMITERS = ",;\t| "
_HEADER_WITHIN = 100
_ROW_NUMBERS = ("", "#", "id", "index", "n", "no", "no.", "observation", "row", "unnamed: 0")
_ABSENT = ("", "-", "#n/a", "n/a", "na", "nan", "none", "null")
_DATA = re.compile(r"(0x)?[0-9a-f?]{8,}", re.IGNORECASE)


def _cells(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [cell.strip().strip("\ufeff\u200b") for cell in row]
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", place=f"line {reader.line_num}") from None


def _find_header(text: str, circuit: Circuit) -> tuple[int, str]:
    """The index and delimiter of the line above the data that reads best as wire names."""
    best, best_score = (0, ","), (-1.0, 0)
    for at, line in enumerate(itertools.islice(io.StringIO(text), _HEADER_WITHIN)):
        is_data = False
        for delimiter in _DELIMITERS:
            cells = [c for _, row in _cells(iter([line[:100_000]]), delimiter) for c in row if c]
            if not cells:
                continue
            is_data |= delimiter != " " and 2 * len(list(filter(_DATA.fullmatch, cells))) > len(
                cells
            )
            wires = sum(map(circuit.has_wire, cells[:1000]))
            # A title may mention wires too, but among other words. Of equals, the last wins.
            score = (
                wires / len(cells) if delimiter == " " else min(1.0, 2 * wires / len(cells)),
                wires,
            )
            if score > best_score or (score == best_score and at > best[0] and not is_data):
                best, best_score = (at, delimiter), score
        if is_data:
            break
    return best


def parse_csv(text: str, circuit: Circuit) -> Iterator[Row]:
    csv.field_size_limit(len(text) + 1)
    skipped, delimiter = _find_header(text, circuit)
    rows = _cells(itertools.islice(io.StringIO(text), skipped, None), delimiter)
    _, header = next(rows)
    wires = [name for name in header if circuit.has_wire(name) or not _is_aside(name)]
    if not wires or _DATA.fullmatch(wires[0]):
        fix = "Start with a row such as plaintext,ciphertext,L3."
        raise InputError("has no header row of wire names", fix=fix)
    for name in wires:
        try:
            circuit.find(name)
        except InputError as error:
            raise error.at(place=f"line {skipped + 1} (the header)") from None
    needed = max(at for at, name in enumerate(header) if name in wires) + 1
    for line, cells in rows:
        line += skipped
        if (
            not any(cells)
            or (cells[0].startswith("#") and cells[0].lower() not in _ABSENT)
            or cells == header
        ):
            continue
        if len(cells) < needed:
            cause = f"has {len(cells)} cells where the header has {needed}; it may be truncated"
            raise InputError(cause, place=f"line {line}", fix="Leave unknown cells empty.")
        fields = []
        for column, (name, cell) in enumerate(itertools.zip_longest(header, cells, fillvalue="")):
            if name in wires:
                fields.append((name, _json_value(cell)))
            elif cell and not name and (column or not cell.isdigit() or _DATA.fullmatch(cell)):
                cause = f"{quoted(cell)} is in column {column + 1}, which has no name"
                raise InputError(cause, place=f"line {line}", fix="Name it in the header.")
        yield Row(fields, line)


def _is_aside(name: str) -> bool:
    return name.lower() in _ROW_NUMBERS + REMARKS


def _json_value(cell: str) -> object:
    if cell.lower() in _ABSENT:
        return None
    if "|" not in cell and "/" not in cell:
        return cell
    words, slash, mask = cell.partition("/")
    return Fields([("one_of", words.split("|")), *([("mask", mask)] if slash else [])])
