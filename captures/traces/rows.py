"""Arrays that stay on disk. Only the rows asked for are mapped, so that memory stays small."""

import math
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from sidelock.captures.damage import COPY_AGAIN, reading
from sidelock.captures.traces.traceset import (
    CHUNK_BYTES,
    CHUNK_ROWS,
    MAX_ROW_BYTES,
    Array,
    Chunk,
    Rows,
)
from sidelock.harness.errors import InputError


def _row_bytes(rows: Rows) -> int:
    return math.prod(rows.shape[1:]) * rows.dtype.itemsize


@dataclass(frozen=True, eq=False)
class LazyRows:
    """Rows that `fetch(start, stop)` reads when they are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[int, int], Array]

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), self.dtype)
        # A small file can promise any size, if it is compressed or sparse.
        if _row_bytes(self) > MAX_ROW_BYTES:
            cause = (
                f"has rows of shape {self.shape[1:]}, over the limit of {MAX_ROW_BYTES >> 20} MiB"
            )
            raise InputError(cause, fix="Store one trace a row, and crop it.")
        return self.fetch(start, stop)


def check_length(size: int, promised: int) -> None:
    """More than a header promises would be traces that no analysis sees."""
    if size < promised:
        cause = f"is truncated: it has {size:,} bytes, and its header promises {promised:,}"
        raise InputError(cause, fix=COPY_AGAIN)
    if size > promised:
        cause = f"has {size - promised:,} bytes more than its header promises"
        raise InputError(
            cause, fix="It may have been added to, or left open; save it again, whole."
        )


def file_rows(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], by_column: bool = False
) -> Rows:
    """An array stored plainly at `offset`, row after row, or `by_column` as Fortran does."""
    width = math.prod(shape[1:])
    if not width:
        return np.empty(shape, dtype)
    if not by_column:
        return _row_major(path, offset, shape, dtype)

    def fetch(start: int, stop: int) -> Array:
        columns = np.empty((width, stop - start), dtype)
        with path.open("rb", buffering=0) as stream:
            for index, column in enumerate(columns):
                stream.seek(offset + (index * shape[0] + start) * dtype.itemsize)
                stream.readinto(column.view("u1").data)
        return columns.T.reshape(-1, *shape[1:], order="F")

    return LazyRows(shape, dtype, fetch)


def _row_major(
    file: Path | IO[bytes], offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Rows:
    row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def fetch(start: int, stop: int) -> Array:
        part = (stop - start, *shape[1:])
        return np.asarray(np.memmap(file, dtype, "r", offset + start * row_bytes, part))

    return LazyRows(shape, dtype, fetch)


def spooled(chunks: Iterable[Chunk]) -> dict[str, Rows]:
    """Arrays that are dear to make, kept in temporary files that vanish with them."""
    files: dict[str, IO[bytes]] = {}
    count, last = 0, {}
    for chunk in chunks:
        last = dict(chunk)
        for name, array in chunk.items():
            if name not in files:
                files[name] = tempfile.TemporaryFile()  # noqa: SIM115
            files[name].write(array.tobytes())
            files[name].flush()
        count += max(map(len, chunk.values()), default=0)
    arrays = {n: _row_major(files[n], 0, (count, *a.shape[1:]), a.dtype) for n, a in last.items()}
    for name, rows in arrays.items():
        weakref.finalize(rows, files[name].close)
    return arrays


def _rows_a_chunk(rows: Rows) -> int:
    return max(1, CHUNK_BYTES // max(1, _row_bytes(rows)))


def transposed(rows: Rows) -> Rows:
    count, width = rows.shape
    step = _rows_a_chunk(rows)

    def fetch(start: int, stop: int) -> Array:
        return np.hstack(
            [rows[i : i + step][:, start:stop].T.copy() for i in range(0, count, step)]
        )

    return LazyRows((width, count), rows.dtype, fetch)


def mapped(rows: Rows, function: Callable[[Array], Array]) -> Rows:
    """The function of each range of rows; the first row shows the shape and type of its result."""
    probe = function(rows[0:1])
    step = _rows_a_chunk(rows)

    def part(start: int, stop: int) -> Array:
        if (made := function(rows[start:stop])).shape[1:] != probe.shape[1:]:
            raise InputError("its rows are not all of one length", fix="Make them alike.")
        return made

    def fetch(start: int, stop: int) -> Array:
        if stop - start <= step:
            return part(start, stop)
        # A small part of each long row, such as its text, must not keep the whole row mapped.
        starts = range(start, stop, step)
        return np.concatenate([part(at, min(at + step, stop)).copy() for at in starts])

    return LazyRows((rows.shape[0], *probe.shape[1:]), probe.dtype, fetch)


def first_rows(rows: Rows, count: int) -> Rows:
    shape = (min(count, rows.shape[0]), *rows.shape[1:])
    return LazyRows(shape, rows.dtype, lambda start, stop: rows[start:stop])


def ranges(rows: Rows) -> Iterator[Array]:
    step = min(_rows_a_chunk(rows), CHUNK_ROWS)
    return (rows[at : at + step] for at in range(0, rows.shape[0], step))


def spread(rows: Rows, count: int = 64) -> Array:
    """Some rows from all over an array, to see what it holds without a pass over it."""
    places = np.unique(np.linspace(0, rows.shape[0] - 1, count).astype(int)).tolist()
    return np.concatenate([rows[at : at + 1].copy() for at in places])


def guarded(rows: Rows, path: Path) -> Rows:
    """Rows whose faults, which show only as they are read, are blamed on their file."""

    def fetch(start: int, stop: int) -> Array:
        with reading(path, f"traces {start + 1:,} to {stop:,}"):
            return np.asarray(rows[start:stop])

    return LazyRows(rows.shape, rows.dtype, fetch)


def joined(parts: Sequence[Rows]) -> Rows:
    """Arrays of one width, end to end."""
    ends = np.cumsum([part.shape[0] for part in parts])
    dtype = np.result_type(*{part.dtype for part in parts})

    def fetch(start: int, stop: int) -> Array:
        pieces = []
        for index in range(np.searchsorted(ends, start, "right"), np.searchsorted(ends, stop) + 1):
            base = int(ends[index]) - parts[index].shape[0]
            pieces.append(parts[index][max(start - base, 0) : stop - base])
        return (
            np.concatenate(pieces, dtype=dtype) if len(pieces) > 1 else np.asarray(pieces[0], dtype)
        )

    return LazyRows((int(ends[-1]), *parts[0].shape[1:]), dtype, fetch)
