"""From a file or a folder to its arrays, under the names that they have there."""

import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from sidelock.captures.traces.chipwhisperer import read_cwp
from sidelock.captures.traces.containers import ZARR_MARKERS, read_hdf5, read_mat, read_zarr
from sidelock.captures.traces.names import as_bytes, hex_bytes, role_of
from sidelock.captures.traces.numpy_files import PickleError, read_npy, read_npz
from sidelock.captures.traces.rows import file_rows, guarded, reading, spooled
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.text_files import read_csv, read_waveform
from sidelock.captures.traces.traceset import GROUP, TEXTS, TRACES, Array, Chunk, Rows
from sidelock.captures.traces.trs import read_trs
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files import check_readable

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
RAW_SUFFIXES = (".bin", ".raw", ".dat")


def _read_zip(path: Path) -> dict[str, Rows]:
    with zipfile.ZipFile(path) as archive:
        is_zarr = any(name in ZARR_MARKERS for name in archive.namelist())
    return read_zarr(path) if is_zarr else read_npz(path)


def _refuse_pickle(path: Path) -> dict[str, Rows]:
    raise PickleError


_Reader = Callable[[Path], dict[str, Rows]]
_BY_MAGIC: dict[bytes, _Reader] = {
    b"\x93NUMPY": read_npy,
    b"PK\3\4": _read_zip,
    b"\x89HDF": read_hdf5,
    b"MATLAB": read_mat,
    **{bytes([0x80, protocol]): _refuse_pickle for protocol in range(2, 6)},
}
_BY_SUFFIX: dict[str, _Reader] = {
    ".cwp": read_cwp,
    ".trs": read_trs,
    ".npy": read_npy,
    ".npz": read_npz,
    ".mat": read_mat,
    **dict.fromkeys((".h5", ".hdf5", ".ets"), read_hdf5),
    **dict.fromkeys(TEXT_SUFFIXES, read_csv),
    **dict.fromkeys((".pkl", ".pickle"), _refuse_pickle),
}


def reader_for(path: Path) -> _Reader | None:
    """By the first bytes, or else by the name. Raw binary has no reader."""
    check_readable(path)
    with path.open("rb") as stream:
        start = stream.read(8)
    if not start:
        raise InputError("is empty", file=path, fix="Copy or capture it again.")
    suffix = path.suffix.lower()
    for magic, reader in _BY_MAGIC.items():
        # Raw samples may well start as a pickle does.
        if start.startswith(magic) and (len(magic) > 2 or suffix not in RAW_SUFFIXES):
            return reader
    return _BY_SUFFIX.get(suffix)


def raw_rows(path: Path, dtype: str, width: int | None, offset: int = 0) -> Rows:
    """Without a `width`, the file is one row."""
    try:
        kind = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        kind = np.dtype(object)
    if kind.kind not in "iuf":
        fix = "Use one such as int8, int16, float32, or '>i2' for big-endian int16."
        raise InputError(f"--dtype {quoted(dtype)} is no numeric type", fix=fix)
    size = path.stat().st_size - offset
    width = width or max(1, size // kind.itemsize)
    count, spare = divmod(size, width * kind.itemsize)
    if spare or count < 1:
        cause = f"its {size:,} bytes are no whole number of rows of {width:,} {kind.name}"
        raise InputError(cause, fix="It may be truncated; check --dtype, --samples and --offset.")
    return file_rows(path, offset, (count, width), kind)


def _unknown_format() -> InputError:
    fix = f"For raw binary give --dtype and --samples; else use one of {', '.join(_BY_SUFFIX)}"
    return InputError("is in no format that sidelock knows", fix=fix.partition(", .pkl")[0] + ".")


def read_arrays(path: Path, source: Source) -> dict[str, Rows]:
    with reading(path):
        if path.is_dir():
            arrays = _read_folder(path, source)
        elif reader := reader_for(path):
            arrays = reader(path)
        elif source.dtype and source.samples:
            arrays = {TRACES: raw_rows(path, source.dtype, source.samples, source.offset)}
        else:
            raise _unknown_format()
    return {name: guarded(rows, path) for name, rows in arrays.items()}


def set_within(folder: Path) -> Path:
    """The one file that stands for a folder's whole set, or else the folder."""
    if not folder.is_dir() or any((folder / marker).exists() for marker in ZARR_MARKERS):
        return folder
    sets = [
        file
        for file in _data_files(folder)
        if file.suffix.lower() in (".cwp", ".trs", ".ets") or role_of(file.stem) == TRACES
    ] or _data_files(folder)
    if len(sets) > 1 and sets[0].suffix.lower() in (".cwp", ".trs", ".ets"):
        fix = f"Name one, such as {sets[0]}."
        raise InputError(f"holds {len(sets)} sets of traces", file=folder, fix=fix)
    return sets[0] if len(sets) == 1 else folder


def _data_files(folder: Path) -> list[Path]:
    """In the order of their numbers: trace2 comes before trace10."""
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in (*_BY_SUFFIX, *RAW_SUFFIXES) and not file.name.startswith(".")
    ]
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda d: d[0].zfill(20), f.name))


def _read_folder(folder: Path, source: Source) -> dict[str, Rows]:
    if any((folder / marker).exists() for marker in ZARR_MARKERS):
        return read_zarr(folder)
    named = {file.resolve() for file in source.named_files.values()}
    files = [f for f in _data_files(folder) if not role_of(f.stem) and f.resolve() not in named]
    if not files:
        raise InputError("holds no files of traces", fix="Name the file, or its own folder.")
    suffixes = [file.suffix for file in files]
    usual = max(set(suffixes), key=suffixes.count)
    files = [file for file in files if file.suffix == usual]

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
    """A file's longest array, and its texts: in the file, or in its name as `_m=HEX_c=HEX`."""
    if (reader := reader_for(file)) is read_csv:
        arrays = {TRACES: read_waveform(file)}
    elif reader:
        arrays = {name: rows[0 : rows.shape[0]] for name, rows in reader(file).items()}
    elif source.dtype:
        arrays = {TRACES: raw_rows(file, source.dtype, source.samples, source.offset)[0:2]}
    else:
        raise _unknown_format()
    roles = {name: role_of(name) or "" for name in arrays}
    found = {
        r: as_bytes(arrays[n].reshape(1, -1))[0] for n, r in roles.items() if r in (*TEXTS, GROUP)
    }
    for name, digits in re.findall(r"([A-Za-z]+)=([0-9A-Fa-f]{16,64})", file.stem):
        if (role := role_of(name)) in TEXTS:
            found.setdefault(role, np.frombuffer(hex_bytes(digits), "u1"))
    named = [arrays[name] for name, role in roles.items() if role == TRACES]
    others = [arrays[name] for name, role in roles.items() if role not in found]
    trace = max(named or others, key=np.size, default=np.empty((2, 2)))
    if trace.size != max(trace.shape):
        raise InputError("does not hold exactly one trace", fix="Name the file, not its folder.")
    return found | {TRACES: trace.ravel()}
