"""NumPy's .npy and .npz. An array of objects is a pickle, which could run code: it is refused."""

import math
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import numpy as np

from sidelock.captures.npy import NPY, read_header
from sidelock.captures.traces.rows import LazyRows, check_length, file_rows, mapped
from sidelock.captures.traces.stored import Stored, TraceFormat, TraceWriter
from sidelock.captures.traces.traceset import METADATA, TRACES, Array, Chunk, Rows
from sidelock.harness.errors import InputError

MAX_WHOLE_BYTES = 256 << 20
"""The most that is loaded at once from a layout that cannot be read in parts."""
_LOCAL_HEADER = struct.Struct("<26xHH")


class PickleError(InputError):
    def __init__(self, place: str | None = None) -> None:
        fix = "Save it as plain numbers: numpy.save(name, numpy.stack(rows))."
        cause = "is a pickle, which could run code, so sidelock does not load it"
        super().__init__(cause, place=place, fix=fix)


def with_fields(name: str, rows: Rows) -> dict[str, Rows]:
    """An array of records is one array for each field."""
    fields = rows.dtype.names
    return {f"{name}/{f}": mapped(rows, itemgetter(f)) for f in fields} if fields else {name: rows}


def npy_rows(path: Path) -> Rows:
    with path.open("rb") as stream:
        shape, by_column, dtype = header = read_header(stream)
        if dtype.hasobject:
            raise PickleError
        check_length(path.stat().st_size, stream.tell() + header.data_bytes)
        return file_rows(path, stream.tell(), shape, dtype, by_column)


def read_npy(path: Path) -> Stored:
    return Stored(with_fields(TRACES, npy_rows(path)))


def _inflated(
    stream: IO[bytes], shape: tuple[int, ...], by_column: bool, dtype: np.dtype[Any]
) -> Rows:
    origin, row_bytes = stream.tell(), math.prod(shape[1:]) * dtype.itemsize

    def fetch(start: int, stop: int) -> Array:
        stream.seek(origin + start * row_bytes)
        values = np.frombuffer(stream.read((stop - start) * row_bytes), dtype)
        return values.reshape((stop - start, *shape[1:]), order="F" if by_column else "C")

    if not by_column:
        return LazyRows(shape, dtype, fetch)
    if shape[0] * row_bytes > MAX_WHOLE_BYTES:
        cause = f"is compressed column by column, and larger than {MAX_WHOLE_BYTES >> 20} MiB"
        raise InputError(cause, fix="Save it with numpy.savez, which does not compress.")
    return fetch(0, shape[0])


def member_rows(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Rows:
    stream = archive.open(member)  # it outlives the archive
    shape, by_column, dtype = header = read_header(stream)
    if dtype.hasobject:
        raise PickleError
    check_length(member.file_size, stream.tell() + header.data_bytes)
    if member.compress_type != zipfile.ZIP_STORED:
        return _inflated(stream, shape, by_column, dtype)
    with path.open("rb") as raw:
        raw.seek(member.header_offset)
        lengths = _LOCAL_HEADER.unpack(raw.read(_LOCAL_HEADER.size))
        offset = raw.tell() + sum(lengths) + stream.tell()
    if offset + header.data_bytes > path.stat().st_size:
        raise EOFError(f"{member.filename} runs past its end")
    return file_rows(path, offset, shape, dtype, by_column)


def read_npz(path: Path) -> Stored:
    stored, seen = Stored(), set()
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if member.is_dir() or name.startswith("__MACOSX/"):
                continue
            if name in seen:
                raise InputError("is in it twice", place=name, fix="Save it again, whole.")
            seen.add(name)
            if name == member.filename:
                stored.unread[name] = InputError("is no .npy array")
                continue
            try:
                stored.arrays |= with_fields(name, member_rows(path, archive, member))
            except PickleError as error:
                stored.unread[name] = error
            except InputError as error:
                raise error.at(place=name) from None
    return stored


def _write_npz(path: Path, first: Chunk, chunks: Iterable[Chunk], metadata: str) -> None:
    """A zip's members follow one another and start with their length, so each is spooled."""
    with ExitStack() as stack:
        spools = {n: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for n in first}
        count = 0
        for chunk in chunks:
            count += len(chunk[TRACES])
            for name, spool in spools.items():
                spool.write(chunk[name].data)
        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        for name, spool in spools.items():
            shape = (count, *first[name].shape[1:])
            header = {"descr": first[name].dtype.str, "fortran_order": False, "shape": shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                NPY.write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member, 1 << 20)
            spool.close()
        with archive.open(f"{METADATA}.npy", "w") as member:
            NPY.write_array(member, np.array(metadata))


def _refuse_pickle(path: Path) -> Stored:
    raise PickleError


NPY_FILE = TraceFormat((".npy",), read_npy, (b"\x93NUMPY",))
NPZ = TraceFormat((".npz",), read_npz, writer=TraceWriter(_write_npz, holds_unicode=True))
PICKLE = TraceFormat(
    (".pkl", ".pickle"), _refuse_pickle, tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
)
