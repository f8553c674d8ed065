"""Cache-to-cache transfers: rows of cycle, sender and receiver, from a file or made up."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.tables import Cells, DelimitedTable, TableKind
from sidelock.costs.parameters import MAX_PROCESSORS, Synthetic
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files.text import read_text

Transfers = NDArray[np.int64]
CYCLE, SENDER, RECEIVER = range(3)

_COLUMNS = (
    ("cycle", "cycles", "time"),
    ("sender", "from", "source", "src"),
    ("receiver", "to", "destination", "dest", "dst"),
)
_NAMES = {name for names in _COLUMNS for name in names}
_FIELD = re.compile(r"[^\s,;|\"']+")
_COMMENT = re.compile(r"#(?!n/a|[a-z/0]+[!?]).*")  # but for a spreadsheet's errors
_NUMBER = re.compile(r"0x[0-9a-f]{1,12}|[0-9]{1,15}(\.0)?")
_FORM = "Write each line as CYCLE SENDER RECEIVER, such as 1200 0 3."


def _order(names: Cells) -> list[int] | None:
    """Where a header puts each of our columns."""
    places = [[at for at, name in enumerate(names) if name in known] for known in _COLUMNS]
    return [found[0] for found in places] if all(len(found) == 1 for found in places) else None


def _fit(header: Cells, cells: Cells) -> float:
    """A damaged row fits too, so that it is refused and not taken for a title."""
    order = _order(header)
    fields = _fields(cells, order)
    chosen = [fields[at] for at in order or range(3) if at < len(fields)]
    numbers = [bool(re.fullmatch("[-+]?[0-9][0-9a-fx.,+]*", each)) for each in chosen]
    return 1 if len(chosen) > 1 and all(numbers) else sum(numbers) / 3


def _fields(cells: Cells, order: list[int] | None) -> list[str]:
    """Without a comment, or empty cells, at the end. Plain lines may mix their separators."""
    if order is None:
        return _FIELD.findall(_COMMENT.sub("", " ".join(cells)))
    fields = [cell.strip("'") for cell in cells]
    for at in range(max(order), len(fields)):
        if _COMMENT.search(fields[at]):
            fields[at:] = [_COMMENT.sub("", fields[at]).strip()]
            break
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _may_be_header(table: DelimitedTable) -> bool:
    """Three other names may be our columns in another order. A title has spaces."""
    names = list(filter(None, table.header))
    if table.delimiter != " ":
        return len(names) == 3
    usual = zip(names, _COLUMNS, strict=False)
    return len(names) == 3 and any(n in _NAMES - {"to", "from", *own} for n, own in usual)


def _row(fields: list[str], order: list[int], width: int) -> list[int]:
    if not max(order) < len(fields) <= width:
        raise InputError(f"has {len(fields)} fields, not {width}", fix=_FORM)
    row = []
    for (name, *_), text in zip(_COLUMNS, (fields[at] for at in order), strict=True):
        if not _NUMBER.fullmatch(text):
            raise InputError(f"the {name} {quoted(text)} is not a whole number from 0", fix=_FORM)
        row.append(int(text.removesuffix(".0"), 16 if "x" in text else 10))
    if max(row[SENDER], row[RECEIVER]) >= MAX_PROCESSORS:
        raise InputError(f"processors are numbered from 0 to {MAX_PROCESSORS - 1}", fix=_FORM)
    if row[SENDER] == row[RECEIVER]:
        raise InputError("the sender is the receiver", fix=_FORM)
    return row


def _values(lines: list[str]) -> list[int]:
    table = DelimitedTable(
        lines, TableKind(_NAMES.__contains__, _fit, is_aside=lambda name: name not in _NAMES)
    )
    named = _order(table.header)
    order, width = (named, len(table.header)) if named else ([CYCLE, SENDER, RECEIVER], 3)
    is_unread = not named and _may_be_header(table)
    values: list[int] = []
    for line, cells in table.rows():
        try:
            if is_unread:
                fix = "Name the columns cycle, sender and receiver, or leave the header out."
                raise InputError("follows a header with other names", fix=fix)
            values += _row(_fields(cells, named), order, width) if any(cells) else []
        except InputError as error:
            raise error.at(place=f"line {line}") from None
    return values


def read_transfers(path: Path) -> Transfers:
    try:
        values = _values(read_text(path).lower().split("\n"))
    except InputError as error:
        raise error.at(path) from None
    if not values:
        raise InputError("has no transfers", file=path, fix=_FORM)
    transfers = np.array(values, np.int64).reshape(-1, 3)
    transfers[:, CYCLE] -= transfers[:, CYCLE].min()
    # Processors may be numbered from 1, or with gaps.
    transfers[:, SENDER:] = np.searchsorted(np.unique(transfers[:, SENDER:]), transfers[:, SENDER:])
    return transfers


def synthetic_transfers(settings: Synthetic, processors: int, line: int, seed: int) -> Transfers:
    """The same bursts of bytes whatever the line, so longer lines need fewer transfers."""
    random, parts = np.random.default_rng([seed % (1 << 64), processors]), []
    for receiver in range(processors):
        computing = random.exponential(settings.compute_cycles, settings.bursts).astype(np.int64)
        more = random.exponential(settings.burst_bytes / line, settings.bursts)
        lines = 1 + more.astype(np.int64)
        senders = (receiver + random.integers(1, processors, settings.bursts)) % processors
        gaps = np.full(lines.sum(), settings.spacing_cycles)
        gaps[np.cumsum(lines) - lines] = computing
        columns = np.cumsum(gaps), np.repeat(senders, lines), np.full(len(gaps), receiver)
        parts.append(np.stack(columns, axis=1))
    return np.asarray(np.concatenate(parts), np.int64)
