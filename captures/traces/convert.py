"""The worker's side of `convert`: all that a set holds, as far as the new format can hold it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sidelock.captures.damage import reading
from sidelock.captures.traces.keyless import without_key
from sidelock.captures.traces.names import role_of
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.rows import mapped, ranges
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.stored import TraceWriter, as_json, listed
from sidelock.captures.traces.traceset import (
    CHUNK_BYTES,
    CHUNK_ROWS,
    NAMES,
    TRACES,
    Array,
    Rows,
    TraceSet,
)
from sidelock.captures.traces.write import write_traces, writer_for
from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import PLAINTEXT
from sidelock.harness.errors import InputError

_MOST_CONSTANTS = 1 << 18
"""Of an array that goes into the metadata: enough for the times of a long trace's samples."""


def _readable(arrays: Mapping[str, Rows], warnings: list[str]) -> dict[str, Rows]:
    """A cell array, say, shows only as it is read that its rows are not alike."""
    readable = {}
    for name, rows in arrays.items():
        try:
            for _ in ranges(rows):
                pass
        except InputError as error:
            warnings.append(f"{listed([name])} was left out: {error.cause}")
        else:
            readable[name] = rows
    return readable


def _with_constants(traces: TraceSet, warnings: list[str]) -> TraceSet:
    small = {n: a for n, a in traces.constants.items() if math.prod(a.shape) <= _MOST_CONSTANTS}
    for name in sorted(traces.constants.keys() - small):
        warnings.append(f"{listed([name])} was left out: it does not have one row a trace")
    values = {n: as_json(rows[0 : rows.shape[0]]) for n, rows in _readable(small, warnings).items()}
    metadata = values | traces.metadata
    return replace(traces, metadata=metadata, constants={})


def _of_one_width(strings: Rows, as_bytes: bool) -> Rows:
    """Every chunk must have the type of the first, which may not have the longest string."""

    def coded(rows: Array) -> Array:
        return (
            np.char.encode(rows, "utf-8", errors="replace")
            if as_bytes and rows.dtype.kind == "U"
            else rows
        )

    widest = np.result_type(*{coded(rows).dtype for rows in ranges(strings)})
    return mapped(strings, lambda rows: coded(rows).astype(widest))


def _name_for(name: str, taken: dict[str, Rows]) -> str:
    """One that is new, and that no reader will take for the traces or a text."""
    name = re.sub(r"[\x00-\x1f\\/]|^\.*$", "_", name)[:200]
    while name in taken or role_of(name):
        name = f"other_{name}"
    return name


def _bytes_a_row(rows: Rows, writer: TraceWriter) -> int | None:
    """None if the format has no such type."""
    held = writer.held_as(rows.dtype)
    return None if held is None else math.prod(rows.shape[1:]) * held.itemsize


def _to_write(traces: TraceSet, output: Path, warnings: list[str]) -> dict[str, Rows]:
    writer, suffix = writer_for(output), output.suffix.lower()
    arrays = {name: traces.arrays[name] for name in NAMES if name in traces.arrays}
    used = sum(_bytes_a_row(rows, writer) or 0 for name, rows in arrays.items() if name != TRACES)
    for name, rows in traces.extras.items():
        rows = mapped(rows, lambda times: times.astype(str)) if rows.dtype.kind in "mM" else rows
        rows = _of_one_width(rows, not writer.holds_unicode) if rows.dtype.kind in "SU" else rows
        size = _bytes_a_row(rows, writer)
        if size is None or used + size > writer.most_data_bytes:
            warnings.append(f"{listed([name])} was left out: {suffix} cannot hold it, as .npz can")
        elif size:
            arrays[_name_for(name, arrays)], used = rows, used + size
    return arrays


@dataclass(frozen=True)
class Converted:
    traces: int
    samples: int
    simulated: bool
    arrays: list[str]
    warnings: list[str]


def convert_traces(source: Source, output: Path, cipher: str | None, keep_key: bool) -> Converted:
    circuit = None if cipher is None else load_cipher(cipher)
    traces = open_traces(source, len(circuit.wire(PLAINTEXT)) // 8 if circuit else None)
    warnings, suffix = list(traces.warnings), output.suffix.lower()
    traces = replace(_with_constants(traces, warnings), extras=_readable(traces.extras, warnings))
    if not keep_key:
        with reading(Path(source.path)):
            traces, removed = without_key(traces)
        if removed:
            warnings.append(f"taken out, as they may give the key: {listed(removed, len(removed))}")
    arrays = _to_write(traces, output, warnings)
    row_bytes = sum(math.prod(rows.shape[1:]) * rows.dtype.itemsize for rows in arrays.values())
    chunks = TraceSet(arrays).chunks(arrays, max(1, min(CHUNK_BYTES // row_bytes, CHUNK_ROWS)))
    metadata = traces.metadata | ({"cipher": circuit.name} if circuit else {})
    count = write_traces(output, chunks, metadata)
    dtype, widest = traces.arrays[TRACES].dtype, writer_for(output).widest_float
    if widest and dtype.kind == "f" and not np.can_cast(dtype, widest):
        warnings.append(f"{suffix} has no {dtype.name}: samples were rounded to {widest}")
    if circuit is None and source.path.lower().endswith(".trs") and PLAINTEXT in arrays:
        size = traces.arrays[PLAINTEXT].shape[1]
        if size != open_traces(source, 8).arrays.get(PLAINTEXT, arrays[PLAINTEXT]).shape[1]:
            warnings.append(f"its data was taken as texts of {size} bytes; for DES, give --cipher")
    return Converted(count, traces.samples, traces.simulated, list(arrays), warnings)
