"""Cache-to-cache transfers: rows of cycle, sender and receiver, from a file or made up."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelock.costs.parameters import MAX_PROCESSORS, Synthetic
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.text import read_text

Transfers = NDArray[np.int64]
CYCLE, SENDER, RECEIVER = range(3)

_COLUMNS = (
    ("cycle", "cycles", "time"),
    ("sender", "from", "source"),
    ("receiver", "to", "destination"),
)
_FIELD = re.compile(r"[^\s,;|\"']+")
_COMMENT = re.compile(r"#(?!n/a|[a-z/0]+[!?]).*")  # but for a spreadsheet's errors
_NUMBER = re.compile(r"0x[0-9a-f]{1,12}|[0-9]{1,15}(\.0)?")
_FORM = "Write each line as CYCLE SENDER RECEIVER, such as 1200 0 3."
_HEADER_WITHIN = 5


def _order(names: list[str]) -> list[int] | None:
    """Where a header puts each of our columns."""
    places = [[at for at, name in enumerate(names) if name in known] for known in _COLUMNS]
    return [found[0] for found in places] if all(len(found) == 1 for found in places) else None


def _row(fields: list[str], order: list[int], width: int) -> list[int]:
    if len(fields) != width:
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


def read_transfers(path: Path) -> Transfers:
    values: list[int] = []
    order, width, titles, unread = [CYCLE, SENDER, RECEIVER], 3, 0, False
    for number, line in enumerate(read_text(path).lower().split("\n"), 1):
        if not (fields := _FIELD.findall(_COMMENT.sub("", line))):
            continue
        try:
            is_text = not fields[0][0].isdigit() and not all(map(str.isdigit, fields[1:] or "?"))
            if values or not is_text or titles == _HEADER_WITHIN:
                if unread:
                    fix = "Name the columns cycle, sender and receiver, or leave the header out."
                    raise InputError("follows a header with other names", fix=fix)
                values += _row(fields, order, width)
            elif found := _order(fields):
                order, width, titles, unread = found, len(fields), _HEADER_WITHIN, False
            else:
                # Three unknown names may be our columns in another order.
                titles, unread = titles + 1, len(fields) == 3 and bool(re.search("[,;\t|]", line))
        except InputError as error:
            raise error.at(path, f"line {number}") from None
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
