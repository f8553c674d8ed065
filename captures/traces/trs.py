"""Riscure Inspector's .trs: tag-length-value headers, then each trace's title, data and samples."""

import io
import struct
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sidelock.captures.damage import COPY_AGAIN
from sidelock.captures.traces.rows import check_length, file_rows, mapped
from sidelock.captures.traces.traceset import METADATA, TRACES, Array, Chunk, Rows
from sidelock.harness.errors import InputError

_COUNT, _SAMPLES, _CODING, _DATA_BYTES, _TITLE_BYTES = 0x41, 0x42, 0x43, 0x44, 0x45
_DESCRIPTION, _VERSION, _END, _DEFINITIONS = 0x47, 0x4F, 0x5F, 0x77
_CODINGS = {0x01: "<i1", 0x02: "<i2", 0x04: "<i4", 0x14: "<f4"}
_BYTE_PARAMETER = 0x01
_MAX_HEADER_BYTES = 64 << 20


def _exactly(stream: BinaryIO, count: int) -> bytes:
    if count > _MAX_HEADER_BYTES or len(data := stream.read(count)) < count:
        raise InputError("is truncated, or is no .trs file", place="header", fix=COPY_AGAIN)
    return data


def _read_header(stream: BinaryIO) -> dict[int, bytes]:
    tags: dict[int, bytes] = {}
    while _END not in tags:
        tag, length = _exactly(stream, 2)
        if tag in tags:
            raise InputError(f"is no .trs file: tag {tag:#x} comes twice", place="header")
        if length & 0x80:
            length = int.from_bytes(_exactly(stream, length & 0x7F), "little")
        tags[tag] = _exactly(stream, length)
    return tags


def _byte_parameters(definitions: bytes) -> dict[str, slice]:
    """Version 2 names the parts of each trace's data."""
    stream, parts = io.BytesIO(definitions), {}
    for _ in range(int.from_bytes(stream.read(2), "little")):
        name = _exactly(stream, int.from_bytes(_exactly(stream, 2), "little"))
        kind, length, offset = struct.unpack("<BHH", _exactly(stream, 5))
        if kind == _BYTE_PARAMETER:
            parts[name.decode(errors="replace")] = slice(offset, offset + length)
    return parts


def read_trs(path: Path) -> dict[str, Rows]:
    with path.open("rb") as stream:
        tags = _read_header(stream)
        offset = stream.tell()
    count, samples, coding, data_bytes, title_bytes = (
        int.from_bytes(tags.get(tag, b""), "little")
        for tag in (_COUNT, _SAMPLES, _CODING, _DATA_BYTES, _TITLE_BYTES)
    )
    if coding not in _CODINGS:
        raise InputError(f"is no .trs file: its sample coding is {coding:#x}", place="header")
    dtype, skipped = np.dtype(_CODINGS[coding]), title_bytes + data_bytes
    record_bytes = skipped + samples * dtype.itemsize
    check_length(path.stat().st_size, offset + count * record_bytes)
    records = file_rows(path, offset, (count, record_bytes), np.dtype("u1"))
    arrays = {TRACES: mapped(records, lambda rows: rows[:, skipped:].view(dtype))}
    data = mapped(records, lambda rows: rows[:, title_bytes:skipped])
    parts = _byte_parameters(tags.get(_DEFINITIONS, b"")) or {"data": slice(0, data_bytes)}
    if any(part.stop > data_bytes for part in parts.values()):
        raise InputError("defines a parameter past the end of a trace's data", place="header")
    arrays |= {n: mapped(data, itemgetter((slice(None), part))) for n, part in parts.items()}
    if tags.get(_DESCRIPTION, b"").startswith(b'{"'):
        arrays[METADATA] = np.array([tags[_DESCRIPTION].decode(errors="replace")])
    return arrays


def _tag(tag: int, value: bytes) -> bytes:
    length = bytes([len(value)]) if len(value) < 0x80 else b"\x84" + struct.pack("<I", len(value))
    return bytes([tag]) + length + value


def _coding_for(dtype: np.dtype[Any]) -> int:
    """The narrowest coding that holds the type, or else the nearest."""
    exact = [code for code, held in _CODINGS.items() if np.can_cast(dtype, held)]
    return exact[0] if exact else 0x14 if dtype.kind == "f" else 0x04


def _coded(traces: Array, coding: int) -> Array:
    with np.errstate(over="ignore"):
        coded = traces.astype(_CODINGS[coding])
    kept = np.isinf(coded) == np.isinf(traces) if traces.dtype.kind == "f" else coded == traces
    if not kept.all():
        raise InputError("cannot hold samples past 32 bits", fix="Write .npz or HDF5 instead.")
    return coded


def write_trs(path: Path, first: Chunk, chunks: Iterable[Chunk], metadata: str) -> None:
    """Plaintext then ciphertext come first, as readers of version 1 expect."""
    order = {"plaintext": 0, "ciphertext": 1}
    names = sorted(set(first) - {TRACES}, key=lambda name: (order.get(name, 2), name))
    definitions, data_bytes = struct.pack("<H", len(names)), 0
    for name in names:
        definitions += struct.pack("<H", len(name)) + name.encode()
        definitions += struct.pack("<BHH", _BYTE_PARAMETER, first[name].size, data_bytes)
        data_bytes += first[name].size
    coding, count = _coding_for(first[TRACES].dtype), 0
    tags = {
        _COUNT: bytes(4),
        _SAMPLES: struct.pack("<I", first[TRACES].size),
        _CODING: bytes([coding]),
        _DATA_BYTES: struct.pack("<H", data_bytes),
        _TITLE_BYTES: b"\0",
        _DESCRIPTION: metadata.encode(),
        _VERSION: b"\2",
        _DEFINITIONS: definitions,
        _END: b"",
    }
    with path.open("wb") as stream:
        stream.write(b"".join(_tag(tag, value) for tag, value in tags.items()))
        for chunk in chunks:
            rows = len(chunk[TRACES])
            parts = [chunk[name].astype("u1").reshape(rows, -1) for name in names]
            stream.write(np.hstack([*parts, _coded(chunk[TRACES], coding).view("u1")]).data)
            count += rows
        stream.seek(0)
        stream.write(_tag(_COUNT, struct.pack("<I", count)))
