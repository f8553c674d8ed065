"""Traces and texts as delimited text, one trace a line. They are parsed once, into a spool."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sidelock.captures.delimited import REMARKS, ROW_NUMBERS, parse_number
from sidelock.captures.traces.names import as_bytes, hex_bytes, hex_size, role_of
from sidelock.captures.traces.rows import spooled
from sidelock.captures.traces.text_table import TextTable
from sidelock.captures.traces.traceset import GROUP, TEXTS, TRACES, Array, Chunk, Rows
from sidelock.harness.errors import InputError, quoted

_Parser = Callable[[Sequence[str]], Array]

_GROUPS = {"0": 0, "fixed": 0, "1": 1, "random": 1}
_NUMBER_IN_NAME = re.compile(r"[-+]?[0-9][0-9.,]*(e[-+]?[0-9]+)?", re.IGNORECASE)
_ROWS_THAT_COUNT = 4


def _group(cells: Sequence[str]) -> Array:
    cell = " ".join(cells)
    if (group := _GROUPS.get(cell.lower().removesuffix(".0"))) is None:
        raise InputError(f"{quoted(cell)} is no group", fix="Use 0 or fixed, and 1 or random.")
    return np.array([group], "u1")


def _hex_cells(cells: Sequence[str]) -> Array:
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
    first = [parse_number(row[0]) for row in table.head]
    counts_up = any(first == list(range(start, start + len(first))) for start in (0, 1))
    return table.width > 1 and len(first) >= _ROWS_THAT_COUNT and counts_up


def _columns(table: TextTable, role: str) -> dict[str, list[int]]:
    """Columns that a header names are texts; the others hold `role`."""
    header, has_index = table.header, role == TRACES and _counts_the_rows(table)
    if has_index and len(header) == table.width - 1:
        header = ["", *header]  # as R writes it
    columns: dict[str, list[int]] = {}
    others: dict[int, str] = {}
    for at in range(table.width):
        name = header[at] if at < len(header) else "?"
        named = role_of(name.rstrip("0123456789]"))
        is_index = at == 0 and table.width > 1 and (has_index or name.lower() in ROW_NUMBERS)
        # One letter is too little to go by: c1 may be a channel.
        if named in (*TEXTS, GROUP) and sum(map(str.isalpha, name)) > 1:
            columns.setdefault(named, []).append(at)
        elif name.lower() not in REMARKS and not is_index:
            others[at] = name
    if role != TRACES:
        if not (found := columns.get(role) or list(others)):
            raise InputError(f"has no column of {role}s")
        return {role: found}
    _refuse_strangers(list(others.values()))
    return columns | ({TRACES: list(others)} if others else {})


def _refuse_strangers(names: list[str]) -> None:
    """A label among the samples would show as a leak that the device does not have."""
    families = [_NUMBER_IN_NAME.sub("#", name.lower()) for name in names]
    usual, count = next(iter(Counter(families).most_common(1)), ("", 0))
    if "#" not in usual or count < 3:
        return
    example = names[families.index(usual)]
    for name, family in zip(names, families, strict=True):
        if family != usual and name != "?":
            cause = f"the column {quoted(name)} is not named as {quoted(example)} is"
            fix = (
                "If it holds no sample, delete it, or name it plaintext, ciphertext, group or note."
            )
            raise InputError(cause, fix=fix)


def read_csv(path: Path, role: str = TRACES) -> dict[str, Rows]:
    table = TextTable(path)
    columns = _columns(table, role)
    known: dict[str, _Parser] = {TRACES: table.numbers, GROUP: _group}
    parsers = {name: known.get(name) or _text_parser(table, at) for name, at in columns.items()}

    def parse(cells: list[str]) -> Chunk:
        return {n: parsers[n]([cells[at] for at in places]) for n, places in columns.items()}

    return spooled(table.chunks(parse))


def read_waveform(path: Path) -> Array:
    """One trace as an oscilloscope saves it: a line of samples, or a column after the time."""
    table = TextTable(path)
    chunks = table.chunks(lambda cells: {TRACES: table.numbers(cells)})
    values = np.concatenate([chunk[TRACES] for chunk in chunks])
    if len(values) == 1:
        return np.asarray(values[0])
    fix = "Keep the samples, with or without the time before them."
    if table.width > 2:
        raise InputError(f"has {table.width} columns", fix=fix)
    times = values[:, 0]
    if table.width == 2 and not ((times[1:] >= times[:-1]).all() and times[-1] > times[0]):
        cause = "has two columns, or decimal commas, and the first does not rise as a time does"
        raise InputError(cause, fix=fix)
    return values[:, -1]
