"""A folder that holds one set of traces, or one file for each trace."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sidelock.captures.damage import reading
from sidelock.captures.traces.formats import (
    SUFFIXES,
    is_zarr_folder,
    raw_rows,
    reader_for,
    unknown_format,
)
from sidelock.captures.traces.names import as_bytes, hex_bytes, role_of
from sidelock.captures.traces.rows import spooled
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.text_files import read_csv, read_waveform
from sidelock.captures.traces.traceset import (
    GROUP,
    MAX_ROW_BYTES,
    TEXTS,
    TRACES,
    Array,
    Chunk,
    Rows,
)
from sidelock.harness.errors import InputError, quoted

_WHOLE_SETS = (".cwp", ".trs", ".ets")


def holds_files(path: Path) -> bool:
    return path.is_dir() and not is_zarr_folder(path)


def set_within(folder: Path) -> Path:
    """The one file that stands for a folder's whole set, or else the folder."""
    if not holds_files(folder):
        return folder
    sets = [
        file
        for file in _data_files(folder)
        if file.suffix.lower() in _WHOLE_SETS or role_of(file.stem) == TRACES
    ] or _data_files(folder)
    if len(sets) > 1 and sets[0].suffix.lower() in _WHOLE_SETS:
        fix = f"Name one, such as {sets[0]}."
        raise InputError(f"holds {len(sets)} sets of traces", file=folder, fix=fix)
    return sets[0] if len(sets) == 1 else folder


def _data_files(folder: Path) -> list[Path]:
    """In the order of their numbers: trace2 comes before trace10."""
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    ]
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda d: d[0].zfill(20), f.name))


def read_folder(folder: Path, source: Source) -> dict[str, Rows]:
    named = {file.resolve() for file in source.named_files.values()}
    files = [f for f in _data_files(folder) if not role_of(f.stem) and f.resolve() not in named]
    if not files:
        raise InputError("holds no files of traces", fix="Name the file, or its own folder.")
    ((usual, _),) = Counter(file.suffix.lower() for file in files).most_common(1)
    files = [file for file in files if file.suffix.lower() == usual]

    def chunks() -> Iterator[Chunk]:
        first: Chunk = {}
        for file in files:
            with reading(file):
                chunk = {name: row[None] for name, row in _one_trace(file, source).items()}
                first = first or chunk
                if _layout(chunk) != _layout(first):
                    cause = f"has {_layout(chunk)}, and {files[0].name} has {_layout(first)}"
                    raise InputError(cause, fix="It may be truncated; make them alike.")
            yield chunk

    return spooled(chunks())


def _layout(chunk: Chunk) -> str:
    return ", ".join(f"{name} of {a.size:,} {a.dtype}" for name, a in sorted(chunk.items()))


def _one_trace(file: Path, source: Source) -> dict[str, Array]:
    """A file's samples, and its texts: in the file, or in its name as `_m=HEX_c=HEX`."""
    if (reader := reader_for(file)) is read_csv:
        arrays = {TRACES: read_waveform(file)}
    elif reader:
        stored = reader(file)
        if sum(math.prod(a.shape) * a.dtype.itemsize for a in stored.values()) > MAX_ROW_BYTES:
            cause = f"is over the limit of {MAX_ROW_BYTES >> 20} MiB for one trace"
            raise InputError(cause, fix="Name the file, not its folder.")
        arrays = {name: rows[0 : rows.shape[0]] for name, rows in stored.items()}
    elif source.dtype:
        arrays = {TRACES: raw_rows(file, source.dtype, source.samples, source.offset)[0:2]}
    else:
        raise unknown_format()
    roles = {name: role_of(name) or "" for name in arrays}
    found = {
        r: as_bytes(arrays[n].reshape(1, -1))[0] for n, r in roles.items() if r in (*TEXTS, GROUP)
    }
    for name, digits in re.findall(r"([A-Za-z]+)=([0-9A-Fa-f]{16,64})", file.stem):
        if (role := role_of(name)) in TEXTS:
            found.setdefault(role, np.frombuffer(hex_bytes(digits), "u1"))
    others = {name: arrays[name] for name, role in roles.items() if role not in found}
    return found | {TRACES: _samples(others, source.dataset)}


def _samples(arrays: dict[str, Array], dataset: str | None) -> Array:
    """The array that is asked for, or named as traces are; else the longest."""
    longest = max(map(np.size, arrays.values()), default=0)
    names = (
        [name for name in arrays if name == dataset]
        or [name for name in arrays if role_of(name) == TRACES and arrays[name].size > 1]
        or [name for name in arrays if arrays[name].size == longest]
    )
    if len(names) > 1 or (dataset and dataset not in names):
        cause = f"has no one array that is plainly the trace ({', '.join(map(quoted, names[:12]))})"
        raise InputError(cause, fix="Name the array with --dataset.")
    if not names or (trace := arrays[names[0]]).size != max(trace.shape):
        raise InputError("does not hold exactly one trace", fix="Name the file, not its folder.")
    return trace.ravel()
