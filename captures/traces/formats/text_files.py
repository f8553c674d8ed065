"""Traces and texts as delimited text, one trace a line. They are parsed once, into a spool."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from sidelock.captures.tables import REMARKS, ROW_NUMBERS, Cells, parse_number
from sidelock.captures.traces.formats.text_table import TextTable, column_role, rises_evenly
from sidelock.captures.traces.names import as_bytes, as_groups, hex_bytes, hex_size
from sidelock.captures.traces.rows import spooled
from sidelock.captures.traces.stored import Stored, TraceFormat
from sidelock.captures.traces.traceset import GROUP, TEXTS, TRACES, Array, Chunk
from sidelock.harness.errors import InputError, quoted

_Parser = Callable[[Cells], Array]

_NUMBER_IN_NAME = re.compile(r"((?<!\w)[-+])?[0-9][0-9.,]*(e[-+]?[0-9]+)?", re.IGNORECASE)
_NO_SAMPLE = re.compile("label|class|fixed|mask|target", re.IGNORECASE)
_ROWS_THAT_COUNT = 4  # fewer samples may count up by chance
_LISTED_BYTES = re.compile(rb"[0-9a-fA-FxX \t,;:]+\r?\n[\t\r\n -~]*")


def _group(cells: Cells) -> Array:
    return as_groups(np.array([" ".join(cells)]))


def _hex_cells(cells: Cells) -> Array:
    if "" in cells:
        raise InputError("has an empty cell where a byte belongs")
    digits = " ".join(cell.lower().removeprefix("0x").zfill(2) for cell in cells)
    return np.frombuffer(hex_bytes(digits, len(cells)), "u1")


def _text_parser(table: TextTable, columns: list[int]) -> _Parser:
    """A text is one cell of hex, or a cell a byte: hex if they all have two digits."""
    examples = [row[at] for row in table.head for at in columns]
    if len(columns) == 1:
        ((size, _),) = Counter(map(hex_size, examples)).most_common(1)
        return lambda cells: np.frombuffer(hex_bytes(cells[0], size), "u1")
    if all(re.fullmatch("[1-9][0-9]", cell) for cell in examples):
        cause = f"bytes such as {examples[0]} may be hex or decimal"
        raise InputError(cause, fix="Write each text as one run of hex digits.")
    if all(len(cell) == 2 for cell in examples) or re.search("[a-dfx]", "".join(examples), re.I):
        return _hex_cells
    return lambda cells: as_bytes(table.numbers(cells)[None]).ravel()


def _counts_the_rows(table: TextTable) -> bool:
    """Whether the first column is of row numbers, or of times if the traces are columns."""
    first = [row[0] for row in table.head]
    numbers = list(map(parse_number, first))
    counts_up = any(numbers == list(range(start, start + len(first))) for start in (0, 1))
    return (counts_up and len(first) >= _ROWS_THAT_COUNT) or rises_evenly(first)


def _has_index(table: TextTable, name: str, role: str) -> bool:
    if table.width == 1:
        return False
    if role == TRACES and _counts_the_rows(table):
        return True
    if name.lower() in ("", "trace"):  # which may as well stand over the first sample
        first = [row[0] for row in table.head]
        return len(set(first)) == len(first) and not any(re.match(r"-|\d*[.,]", c) for c in first)
    return name.lower() in ROW_NUMBERS


def _columns(table: TextTable, role: str) -> dict[str, list[int]]:
    """Columns that a header names are texts; the others hold `role`."""
    header = table.header
    if role == TRACES and len(header) == table.width - 1 and _counts_the_rows(table):
        header = ["", *header]  # as R writes it
    names = [*header, *["?"] * table.width][: table.width]
    columns: dict[str, dict[int, str]] = {}
    others: dict[int, str] = {}
    for at, name in enumerate(names):
        if (named := column_role(name)) in (*TEXTS, GROUP):
            columns.setdefault(named, {})[at] = name
        elif name.lower() not in REMARKS and not (at == 0 and _has_index(table, name, role)):
            others[at] = name
    if role != TRACES:
        if not (found := columns.get(role) or others):
            raise InputError(f"has no column of {role}s")
        columns = {role: found}
    elif others:
        _refuse_strangers(list(others.values()))
        columns[TRACES] = others
    return {each: _in_order(named, each, table.warnings) for each, named in columns.items()}


def _family(name: str) -> str:
    return _NUMBER_IN_NAME.sub("#", name.lower())


def _in_order(names: dict[int, str], role: str, warnings: list[str]) -> list[int]:
    """By the numbers in their names, since tools sort pt10 before pt2."""
    named = [name for name in names.values() if name not in ("", "?")]
    families = {_family(name): name for name in named}
    if role != TRACES and len([name for name in families.values() if column_role(name)]) > 1:
        first, second = map(quoted, list(families.values())[:2])
        raise InputError(f"both {first} and {second} could be the {role}", fix="Keep one of them.")
    if len(named) < max(2, len(names)) or len(families) > 1 or "#" not in _family(named[0]):
        return list(names)
    numbers = {
        at: [parse_number(each[0].rstrip(".,")) or 0 for each in _NUMBER_IN_NAME.finditer(name)]
        for at, name in names.items()
    }
    order = sorted(names, key=numbers.__getitem__)
    for before, after in itertools.pairwise(order):
        step = numbers[after][-1] - numbers[before][-1]
        if role != TRACES and step != 1 and len(numbers[after]) == 1:
            cause = f"the column {quoted(names[after])} follows {quoted(names[before])}"
            raise InputError(cause, fix=f"Give each byte of the {role} one column.")
    if order == list(reversed(names)):
        first = quoted(names[order[0]])
        warnings.append(f"the columns count down: {first} was taken as the first, not the last")
    return order


def _refuse_strangers(names: list[str]) -> None:
    """A label among the samples would show as a leak that the device does not have."""
    fix = "If it holds no sample, delete it, or name it plaintext, ciphertext, group or note."
    families = list(map(_family, names))
    usual, count = next(iter(Counter(families).most_common(1)), ("", 0))
    for name, family in zip(names, families, strict=True):
        if "#" in usual and count >= 3 and family != usual and name != "?":
            example = quoted(names[families.index(usual)])
            raise InputError(f"the column {quoted(name)} is not named as {example} is", fix=fix)
        if family != usual and _NO_SAMPLE.search(name):
            raise InputError(f"the column {quoted(name)} is not named as a sample is", fix=fix)


def _read(table: TextTable, role: str) -> Stored:
    columns = _columns(table, role)
    known: dict[str, _Parser] = {TRACES: table.numbers, GROUP: _group}
    parsers = {name: known.get(name) or _text_parser(table, at) for name, at in columns.items()}

    def parse(cells: list[str]) -> Chunk:
        return {n: parsers[n]([cells[at] for at in places]) for n, places in columns.items()}

    return Stored(spooled(table.chunks(parse)), warnings=table.warnings)


def read_csv(path: Path) -> Stored:
    return _read(TextTable(path), TRACES)


def read_list(path: Path, role: str, count: int) -> Stored:
    """One text a line. `count` tells a header of 0, 1, 2, ... from a text of those bytes."""
    table = TextTable(path)
    if table.header != [str(at) for at in range(table.width)]:
        return _read(table, role)
    rows = _read(TextTable(path, may_be_labelled=False), role)
    if rows.arrays[role].shape[0] == count:
        return rows
    if (rows := _read(table, role)).arrays[role].shape[0] != count:
        cause = f"its first row may be a header or a {role}, and neither gives {count:,} of them"
        raise InputError(cause, fix="Add a header of names, such as b0,b1,b2.")
    return rows


def is_list(path: Path) -> bool:
    """Whether a file of any name starts with lines of numbers, as raw bytes never do."""
    with path.open("rb") as stream:
        return bool(_LISTED_BYTES.fullmatch(stream.read(256)))


def read_waveform(path: Path) -> Stored:
    """One trace as an oscilloscope saves it: a line of samples, or a column after the time."""
    table = TextTable(path)
    chunks = table.chunks(lambda cells: {TRACES: table.numbers(cells)})
    values = np.concatenate([chunk[TRACES] for chunk in chunks])
    if len(values) == 1:
        return Stored({TRACES: values}, warnings=table.warnings)
    fix = "Keep the samples, with or without the time before them."
    if table.width > 2:
        raise InputError(f"has {table.width} columns", fix=fix)
    times = values[:, 0]
    if table.width == 2 and not ((times[1:] >= times[:-1]).all() and times[-1] > times[0]):
        cause = "has two columns, or decimal commas, and the first does not rise as a time does"
        raise InputError(cause, fix=fix)
    return Stored({TRACES: values[None, :, -1]}, warnings=table.warnings)


TEXT = TraceFormat((".csv", ".tsv", ".txt"), read_csv)
