"""Opening a trace set: finding which array is which, and checking that they belong together."""

import json
from operator import itemgetter
from pathlib import Path

import numpy as np

from sidelock.captures.damage import reading
from sidelock.captures.traces.folders import holds_files, read_folder, set_within
from sidelock.captures.traces.formats import raw_rows, read_arrays, reader_for
from sidelock.captures.traces.names import DATA, as_bytes, role_of
from sidelock.captures.traces.rows import (
    LazyRows,
    first_rows,
    guarded,
    mapped,
    transposed,
)
from sidelock.captures.traces.source import Source, companions
from sidelock.captures.traces.text_files import read_csv
from sidelock.captures.traces.traceset import (
    FORMAT_VERSION,
    GCM_IV_BYTES,
    GROUP,
    IV,
    MAX_BLOCK_BYTES,
    METADATA,
    TEXTS,
    TRACES,
    Array,
    Rows,
    TraceSet,
)
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.formats import check_version
from sidelock.harness.jobs import Json


def open_traces(source: Source | Path, block_bytes: int | None = None) -> TraceSet:
    """`block_bytes` is the cipher's, for files that do not say where one text ends."""
    source = source if isinstance(source, Source) else Source(str(source))
    with reading(Path(source.path)):
        path = set_within(Path(source.path))
    with reading(path):
        if holds_files(path):
            arrays = read_folder(path, source)
        else:
            stored = {name: guarded(a, path) for name, a in read_arrays(path, source).items()}
            arrays = _by_role(stored, source.dataset)
        metadata = _metadata(arrays.pop(METADATA, None))
        traces = _checked_traces(arrays.pop(TRACES), source.transpose)
        if (data := arrays.pop(DATA, None)) is not None:
            arrays = _split(data, block_bytes) | arrays
    origins = dict.fromkeys(arrays, path)
    beside = companions(path / "traces.npy" if path.is_dir() else path)
    for role, file in (
        {r: f for r, f in beside.items() if r not in arrays} | source.named_files
    ).items():
        try:
            with reading(file):
                arrays[role], origins[role] = _read_texts(file, role, traces, block_bytes), file
        except InputError:
            if role != "key":
                raise
    checked = {TRACES: traces}
    for role, rows in arrays.items():
        try:
            with reading(origins[role]):
                checked[role] = guarded(_checked_texts(role, rows, traces), origins[role])
        except InputError:
            if role != "key":  # only a plot wants it
                raise
    if source.traces:
        checked = {role: first_rows(rows, source.traces) for role, rows in checked.items()}
    return TraceSet(checked, metadata)


def _by_role(arrays: dict[str, Rows], dataset: str | None) -> dict[str, Rows]:
    listed = ", ".join(map(quoted, list(arrays)[:12])) or "none"
    chosen = (dataset or "").strip("/")
    traces = [chosen] if chosen in arrays else []
    within = chosen.rpartition("/")[0] if traces else chosen
    arrays = {
        n: a for n, a in arrays.items() if not within or n.startswith(f"{within}/") or n == METADATA
    }
    traces = traces or [name for name in arrays if role_of(name) == TRACES]
    unnamed = [n for n, a in arrays.items() if role_of(n) in (None, DATA) and len(a.shape) > 1]
    if len(traces := traces or ([] if chosen and not within else unnamed)) != 1:
        cause = f"has no one array that is plainly the traces (its arrays: {listed})"
        raise InputError(cause, fix="Name the array, or its group, with --dataset.")
    found = {TRACES: arrays.pop(traces[0])}
    for name, rows in arrays.items():
        role = role_of(name)
        if role == "ciphertext" and rows.dtype.kind in "SU" and name.lower() == "cipher":
            continue  # the cipher's name
        if role in found and role != TRACES:
            raise InputError(f"has two arrays that could be the {role}", fix="Keep one of them.")
        if role and role != TRACES:
            found[role] = rows
    return found


def _metadata(rows: Rows | None) -> Json:
    try:
        metadata = json.loads(rows[0:1][0]) if rows is not None and rows.dtype.kind in "SU" else {}
    except (ValueError, RecursionError):
        return {}
    if not isinstance(metadata, dict):
        return {}
    check_version(metadata.get("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return metadata


def _checked_traces(traces: Rows, transpose: bool) -> Rows:
    if traces.dtype.kind not in "biuf":
        raise InputError(f"its traces are {traces.dtype}", fix="Store integers or real numbers.")
    if 0 in traces.shape:
        raise InputError("holds no traces, or no samples", fix="Capture it again.")
    if len(traces.shape) == 3 and 1 in traces.shape[1:]:
        traces = mapped(traces, lambda rows: rows.reshape(len(rows), -1))
    if len(traces.shape) != 2:
        cause = f"its traces have the shape {traces.shape}"
        raise InputError(cause, fix="Store a table of one trace a row.")
    return transposed(traces) if transpose else traces


def _split(data: Rows, block_bytes: int | None) -> dict[str, Rows]:
    """Inspector's convention: plaintext, then perhaps ciphertext, then perhaps more."""
    width = data.shape[-1] if len(data.shape) == 2 else 0
    size = block_bytes or (16 if width >= 32 else 8 if width < 16 else width)
    starts = {"plaintext": 0, "ciphertext": size}
    return {
        role: mapped(data, itemgetter((slice(None), slice(start, start + size))))
        for role, start in starts.items()
        if start + size <= width
    }


def _read_texts(file: Path, role: str, traces: Rows, block_bytes: int | None) -> Rows:
    reader = reader_for(file)
    if reader is read_csv or file.suffix.lower() in (".hex", ".log"):
        return read_csv(file, role)[role]
    if reader is None:
        share = file.stat().st_size // traces.shape[0]
        width = {GROUP: 1, IV: GCM_IV_BYTES}.get(role, block_bytes or share or 1)
        return raw_rows(file, "u1", width)
    arrays = reader(file)
    fitting = [rows for name, rows in arrays.items() if role_of(name) == role or len(arrays) == 1]
    if len(fitting) != 1:
        raise InputError(f"has no one array of {role}s", fix=f"Name that array {role}.")
    return fitting[0]


def _checked_texts(role: str, rows: Rows, traces: Rows) -> Rows:
    count, samples = traces.shape
    shape = rows.shape
    is_flat = len(shape) == 1 and rows.dtype.kind not in "SU"
    if role == "key" and (is_flat or shape[0] == 1):
        key = as_bytes(rows[0:64].reshape(1, -1))
        return LazyRows((count, key.size), key.dtype, lambda a, b: key.repeat(b - a, axis=0))
    if role == GROUP and shape == (1, count):  # MATLAB's vectors
        rows, shape = transposed(rows), (count, 1)
    if shape[0] != count:
        cause = f"there are {shape[0]:,} {role}s for {count:,} traces"
        fix = f"Give one {role} for each trace, in the same order."
        if shape[0] == samples or shape[1:] == (samples,):
            cause += f" of {samples:,} samples: the traces look transposed"
            fix = "Store one trace a row, or give or drop --transpose."
        elif shape[1:] == (count,):
            cause, fix = f"{cause}: the {role}s look transposed", f"Store one {role} a row."
        raise InputError(cause, fix=fix)
    if role in TEXTS and is_flat:
        raise InputError(f"each {role} is one number", fix="Store its bytes, one to a column.")
    try:
        texts = mapped(rows, _groups if role == GROUP else as_bytes)
    except InputError as error:
        raise error.at(place=role) from None
    if role in TEXTS and not 0 < texts.shape[1] <= MAX_BLOCK_BYTES:
        cause = f"each {role} has {texts.shape[1]:,} bytes, not 1 to {MAX_BLOCK_BYTES:,}"
        raise InputError(cause, fix="Keep only the block that was encrypted.")
    return texts


def _groups(values: Array) -> Array:
    if values.size != len(values) or not np.isin(values, (0, 1)).all():
        raise InputError("has a group that is not 0 (fixed) or 1 (random)")
    return values.astype("u1").ravel()
