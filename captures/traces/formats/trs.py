"""Riscure Inspector's .trs: tag-length-value headers, then each trace's title, data and samples."""

import io
import json
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sidelock.captures.damage import COPY_AGAIN
from sidelock.captures.traces.names import DATA, UNNAMED, role_of
from sidelock.captures.traces.rows import check_length, file_rows, mapped, spread
from sidelock.captures.traces.stored import Stored, TraceFormat, TraceWriter, as_json
from sidelock.captures.traces.traceset import GROUP, METADATA, TRACES, Array, Chunk, Metadata, Rows
from sidelock.harness.errors import InputError

_MAX_DATA_BYTES = 0xFFFF
"""Of all the parameters of one trace."""

_COUNT, _SAMPLES, _CODING, _DATA_BYTES, _TITLE_BYTES = 0x41, 0x42, 0x43, 0x44, 0x45
_DESCRIPTION, _VERSION, _END, _SET_PARAMETERS, _DEFINITIONS = 0x47, 0x4F, 0x5F, 0x76, 0x77
_CODINGS = {0x01: "<i1", 0x02: "<i2", 0x04: "<i4", 0x14: "<f4"}
_STRING = 0x20
_TYPES = {0x31: "?", 0x01: "u1", 0x02: "<i2", 0x04: "<i4", 0x08: "<i8", 0x14: "<f4", 0x18: "<f8"}
"""Of parameters, from the narrowest."""
_PARTS = {"INPUT": (0x6B, 0x6E), "OUTPUT": (0x6C, 0x6F), "KEY": (0x6D, 0x70)}
"""The tags of each part's offset and length, in data that has no named parameters."""
_SETTINGS = {
    0x46: ("TITLE", "S"),
    0x48: ("X_OFFSET", "<i4"),
    0x49: ("DISPLAY_HINT:X_LABEL", "S"),
    0x4A: ("DISPLAY_HINT:Y_LABEL", "S"),
    0x4B: ("X_SCALE", "<f4"),
    0x4C: ("Y_SCALE", "<f4"),
    0x4D: ("TRACE_OFFSET", "<i4"),
    0x55: ("SETUP:OSCILLOSCOPE:RANGE", "<f4"),
    0x56: ("SETUP:OSCILLOSCOPE:COUPLING", "<i4"),
    0x57: ("SETUP:OSCILLOSCOPE:OFFSET", "<f4"),
    0x58: ("SETUP:OSCILLOSCOPE:INPUT_IMPEDANCE", "<f4"),
    0x59: ("SETUP:OSCILLOSCOPE:DEVICE_ID", "S"),
}
"""Version 1's tags, under the names that version 2 gives them."""
_MAX_HEADER_BYTES = 64 << 20  # so that a damaged length cannot claim gigabytes
_ROWS_THAT_SPAN = 4  # fewer traces do not show how far a sample varies
_MOST_ROUNDING = 2**-8
"""Of a sample's usual range: no more than an 8-bit scope would lose."""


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


def _parameters(stream: BinaryIO) -> Iterator[tuple[str, np.dtype[Any], int]]:
    """Each one's name, type and length in bytes. The caller reads what follows it."""
    for _ in range(int.from_bytes(stream.read(2), "little")):
        name = _exactly(stream, int.from_bytes(_exactly(stream, 2), "little"))
        kind, length = struct.unpack("<BH", _exactly(stream, 3))
        if kind not in (*_TYPES, _STRING):
            raise InputError(f"has a parameter of the unknown type {kind:#x}", place="header")
        dtype = np.dtype(f"S{max(length, 1)}" if kind == _STRING else _TYPES[kind])
        size = length if kind == _STRING else length * dtype.itemsize
        yield name.decode(errors="replace"), dtype, size


def _metadata(tags: dict[int, bytes]) -> Metadata:
    metadata: Metadata = {}
    for tag, (name, kind) in _SETTINGS.items():
        if (value := tags.get(tag)) and (kind == "S" or len(value) == 4):
            metadata[name] = as_json(value if kind == "S" else np.frombuffer(value, kind))
    stream = io.BytesIO(tags.get(_SET_PARAMETERS, b""))
    for name, dtype, size in _parameters(stream):
        if size:
            metadata[name] = as_json(np.frombuffer(_exactly(stream, size), dtype))
    return metadata


def _field(data: Rows, offset: int, size: int, dtype: np.dtype[Any]) -> Rows:
    if offset + size > data.shape[1]:
        raise InputError("defines a parameter past the end of a trace's data", place="header")
    return mapped(data, lambda rows: rows[:, offset : offset + size].copy().view(dtype))


def _fields(tags: dict[int, bytes], data: Rows) -> dict[str, Rows]:
    """Version 2 names the parts of each trace's data, and version 1 may give their places."""
    stream, byte = io.BytesIO(tags.get(_DEFINITIONS, b"")), np.dtype("u1")
    places = {
        name: (int.from_bytes(_exactly(stream, 2), "little"), size, dtype)
        for name, dtype, size in _parameters(stream)
    }
    base = next((places[name][0] for name in places if role_of(name) == DATA), 0)
    placed = {}
    for name, pair in _PARTS.items():
        offset, size = (int.from_bytes(tags.get(tag, b""), "little") for tag in pair)
        if size and role_of(name) not in map(role_of, places):
            placed[name] = base + offset, size, byte
    if placed:
        places = {name: place for name, place in places.items() if role_of(name) != DATA} | placed
    fields = {name: _field(data, *place) for name, place in places.items() if place[1]}
    is_spare = np.ones(data.shape[1], bool)
    for offset, size, _ in places.values():
        is_spare[offset : offset + size] = False
    if is_spare.any():
        fields[UNNAMED if places else DATA] = mapped(data, lambda rows: rows[:, is_spare])
    return fields


def _interpret(stored: Stored) -> None:
    """What Inspector's standard parameters say of the traces."""
    arrays = stored.arrays
    if (index := arrays.get("TVLA:SET_INDEX")) is not None:
        names = [str(stored.metadata.get(f"TVLA:SET{at}", "")) for at in (0, 1)]
        if not np.isin(spread(index), (0, 1)).all():
            arrays["TVLA:SETS"] = arrays.pop("TVLA:SET_INDEX")
            stored.warnings.append("TVLA:SET_INDEX is not just 0 and 1, so it gives no groups")
        elif [bool(re.search("fix|const", name, re.I)) for name in names] == [False, True]:
            arrays[GROUP] = mapped(arrays.pop("TVLA:SET_INDEX"), lambda rows: 1 - rows)
            stored.metadata |= {f"TVLA:SET{1 - at}": name for at, name in enumerate(names)}
    if (channels := arrays.get("CHANNEL_INDEX")) is not None and len(np.unique(channels[0:64])) > 1:
        stored.warnings.append("its traces are of several channels (CHANNEL_INDEX), taken as one")


def read_trs(path: Path) -> Stored:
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
    stored = Stored(metadata=_metadata(tags))
    stored.arrays[TRACES] = mapped(records, lambda rows: rows[:, skipped:].view(dtype))
    if not count:
        return stored
    stored.arrays |= _fields(tags, mapped(records, lambda rows: rows[:, title_bytes:skipped]))
    if title_bytes:
        titles = _field(records, 0, title_bytes, np.dtype(f"S{title_bytes}"))
        if {title.strip() for title in spread(titles).flat} - {b"", b"trace"}:
            stored.arrays.setdefault("title", titles)
    if description := as_json(tags.get(_DESCRIPTION, b"")):
        if description.startswith('{"'):
            stored.arrays[METADATA] = np.array([description])
        else:
            stored.metadata["description"] = description
    _interpret(stored)
    return stored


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
    if traces.dtype.kind == "f" and traces.dtype.itemsize > 4:
        _check_rounding(traces, coded)
    return coded


def _check_rounding(traces: Array, coded: Array) -> None:
    """On a large offset, float32 has no digits left for the signal."""
    with np.errstate(all="ignore"):
        spans = np.ptp(traces, axis=0)
        spans = spans[np.isfinite(spans) & (spans > 0)]
        error = np.nan_to_num(np.abs(coded - traces)).max()
    if len(traces) >= _ROWS_THAT_SPAN and len(spans) and error > _MOST_ROUNDING * np.median(spans):
        cause = "holds float32, which would round away the differences between these traces"
        raise InputError(cause, fix="Write .npz or HDF5 instead.")


def _parameter_type(dtype: np.dtype[Any]) -> tuple[int, np.dtype[Any]] | None:
    """The narrowest type of parameter that holds every such value, if any does."""
    if dtype.kind == "S":
        return _STRING, dtype
    if dtype.kind == "u" and dtype.itemsize == 8:  # the same bits, as Java keeps them
        return 0x08, np.dtype("<i8")
    fitting = [(code, np.dtype(held)) for code, held in _TYPES.items() if np.can_cast(dtype, held)]
    return fitting[0] if fitting else None


def _setting_tags(metadata: Metadata) -> dict[int, bytes]:
    """Inspector scales and labels its plots by these."""
    tags = {}
    for tag, (name, kind) in _SETTINGS.items():
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            value = metadata[name]
            tags[tag] = str(value).encode() if kind == "S" else np.array([value], kind).tobytes()
    return tags


def write_trs(path: Path, first: Chunk, chunks: Iterable[Chunk], metadata: str) -> None:
    """Plaintext then ciphertext come first, as readers of version 1 expect."""
    order = {"plaintext": 0, "ciphertext": 1}
    names = sorted(set(first) - {TRACES}, key=lambda name: (order.get(name, 2), name))
    definitions, data_bytes, types = struct.pack("<H", len(names)), 0, {}
    for name in names:
        if (fitting := _parameter_type(first[name].dtype)) is None:
            raise InputError(f"cannot hold {first[name].dtype}", place=name)
        kind, types[name] = fitting
        size = first[name].size * types[name].itemsize
        length = size if kind == _STRING else first[name].size
        definitions += struct.pack("<H", len(name.encode())) + name.encode()
        definitions += struct.pack("<BHH", kind, length, data_bytes)
        data_bytes += size
    coding, count = _coding_for(first[TRACES].dtype), 0
    tags = {
        _COUNT: bytes(4),
        _SAMPLES: struct.pack("<I", first[TRACES].size),
        _CODING: bytes([coding]),
        _DATA_BYTES: struct.pack("<H", data_bytes),
        _TITLE_BYTES: b"\0",
        _DESCRIPTION: metadata.encode(),
        **_setting_tags(json.loads(metadata)),
        _VERSION: b"\2",
        _DEFINITIONS: definitions,
        _END: b"",
    }
    with path.open("wb") as stream:
        stream.write(b"".join(_tag(tag, value) for tag, value in tags.items()))
        for chunk in chunks:
            rows = len(chunk[TRACES])
            parts = [chunk[n].astype(types[n]).reshape(rows, -1).view("u1") for n in names]
            stream.write(np.hstack([*parts, _coded(chunk[TRACES], coding).view("u1")]).data)
            count += rows
        stream.seek(0)
        stream.write(_tag(_COUNT, struct.pack("<I", count)))


def _held_as(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    return fitting[1] if (fitting := _parameter_type(dtype)) else None


_WRITER = TraceWriter(
    write_trs, held_as=_held_as, most_data_bytes=_MAX_DATA_BYTES, widest_float="float32"
)
TRS = TraceFormat((".trs",), read_trs, writer=_WRITER, is_whole_set=True)
