"""Arrays that stay on disk. Rows are read, not mapped, so that memory stays small."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sidelock.captures.traces.traceset import Array, Rows
from sidelock.harness.errors import InputError

COPY_AGAIN = "Copy or capture it again."


@dataclass(frozen=True)
class LazyRows:
    """Rows that `fetch(start, stop)` reads when they are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[int, int], Array]

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        return self.fetch(start, stop)


def check_length(path: Path, needed: int) -> None:
    if (size := path.stat().st_size) < needed:
        cause = f"is truncated: it has {size:,} bytes, and its header promises {needed:,}"
        raise InputError(cause, file=path, fix=COPY_AGAIN)


def file_rows(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], by_column: bool = False
) -> Rows:
    """An array stored plainly at `offset`, row after row, or `by_column` as Fortran does."""
    width = math.prod(shape[1:])
    check_length(path, offset + shape[0] * width * dtype.itemsize)

    def fetch(start: int, stop: int) -> Array:
        with path.open("rb") as stream:

            def run(first: int, count: int) -> Array:
                stream.seek(offset + first * dtype.itemsize)
                return np.fromfile(stream, dtype, count)

            if by_column:
                columns = [run(column * shape[0] + start, stop - start) for column in range(width)]
                return np.stack(columns, axis=1).reshape(-1, *shape[1:], order="F")
            return run(start * width, (stop - start) * width).reshape(-1, *shape[1:])

    return LazyRows(shape, dtype, fetch)


def mapped(rows: Rows, function: Callable[[Array], Array]) -> Rows:
    """The function of each range of rows; the first row shows the shape and type of its result."""
    probe = function(rows[0:1])
    shape = (rows.shape[0], *probe.shape[1:])
    return LazyRows(shape, probe.dtype, lambda start, stop: function(rows[start:stop]))


def ranged(rows: Rows, first: int, last: int) -> Rows:
    shape = (last - first, *rows.shape[1:])
    return LazyRows(shape, rows.dtype, lambda start, stop: rows[first + start : first + stop])


def joined(parts: Sequence[Rows]) -> Rows:
    """Arrays of one width, end to end."""
    ends = np.cumsum([part.shape[0] for part in parts])
    dtype = np.result_type(*{part.dtype for part in parts})

    def fetch(start: int, stop: int) -> Array:
        pieces = []
        for index in range(np.searchsorted(ends, start, "right"), np.searchsorted(ends, stop) + 1):
            base = int(ends[index]) - parts[index].shape[0]
            pieces.append(parts[index][max(start - base, 0) : stop - base])
        return np.concatenate(pieces, dtype=dtype)

    return LazyRows((int(ends[-1]), *parts[0].shape[1:]), dtype, fetch)
