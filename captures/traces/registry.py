"""From a file to its arrays, under the names that they have there."""

import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import numpy as np

from sidelock.captures.damage import COPY_AGAIN
from sidelock.captures.traces.formats.chipwhisperer import read_cwp, read_exported
from sidelock.captures.traces.formats.containers import ZARR_MARKERS, read_hdf5, read_zarr
from sidelock.captures.traces.formats.matlab import read_mat
from sidelock.captures.traces.formats.numpy_files import PickleError, read_npy, read_npz
from sidelock.captures.traces.formats.text_files import read_csv
from sidelock.captures.traces.formats.trs import read_trs
from sidelock.captures.traces.rows import file_rows
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.stored import Stored
from sidelock.captures.traces.traceset import TRACES, Rows
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.files import check_readable

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
RAW_SUFFIXES = (".bin", ".raw", ".dat")


def _read_zip(path: Path) -> Stored:
    with zipfile.ZipFile(path) as archive:
        names = [PurePosixPath(n) for n in archive.namelist() if not n.startswith("__MACOSX/")]
    if projects := [name for name in names if name.suffix.lower() == ".cwp"]:
        return read_exported(path, projects)
    roots = {name.parent for name in names if name.name in ZARR_MARKERS}
    tops = [root for root in roots if not roots.intersection(root.parents)]
    if len(tops) > 1:
        raise InputError(f"holds {len(tops)} Zarr stores", fix="Unpack it, and name one.")
    return read_zarr(path, "/".join(tops[0].parts)) if tops else read_npz(path)


def _refuse_pickle(path: Path) -> Stored:
    raise PickleError


_Reader = Callable[[Path], Stored]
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
    ".zip": _read_zip,
    ".mat": read_mat,
    **dict.fromkeys((".h5", ".hdf5", ".ets"), read_hdf5),
    **dict.fromkeys(TEXT_SUFFIXES, read_csv),
    **dict.fromkeys((".pkl", ".pickle"), _refuse_pickle),
}
SUFFIXES = (*_BY_SUFFIX, *RAW_SUFFIXES)


def reader_for(path: Path, may_be_raw: bool = False) -> _Reader | None:
    """By the first bytes, or else by the name. Raw binary has no reader."""
    check_readable(path)
    with path.open("rb") as stream:
        start = stream.read(8)
    if not start:
        raise InputError("is empty", file=path, fix=COPY_AGAIN)
    suffix = path.suffix.lower()
    may_be_raw = suffix in RAW_SUFFIXES or (may_be_raw and suffix not in _BY_SUFFIX)
    for magic, reader in _BY_MAGIC.items():
        # Raw samples may well start as a pickle does.
        if start.startswith(magic) and (len(magic) > 2 or not may_be_raw):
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
        raise InputError(f"`dtype` {quoted(dtype)} is no numeric type", fix=fix)
    size = path.stat().st_size - offset
    width = width or max(1, size // kind.itemsize)
    count, spare = divmod(size, width * kind.itemsize)
    if spare or count < 1:
        cause = f"its {size:,} bytes are no whole number of rows of {width:,} {kind.name}"
        raise InputError(cause, fix="It may be truncated; check `dtype`, `samples` and `offset`.")
    return file_rows(path, offset, (count, width), kind)


def unknown_format() -> InputError:
    known = (suffix for suffix, reader in _BY_SUFFIX.items() if reader is not _refuse_pickle)
    fix = f"For raw binary give `dtype` and `samples`; else use one of {', '.join(known)}."
    return InputError("is in no format that sidelock knows", fix=fix)


def read_arrays(path: Path, source: Source) -> Stored:
    if is_zarr_folder(path):
        return read_zarr(path)
    if reader := reader_for(path, bool(source.dtype)):
        return reader(path)
    if not (source.dtype and source.samples):
        raise unknown_format()
    return Stored({TRACES: raw_rows(path, source.dtype, source.samples, source.offset)})


def is_zarr_folder(path: Path) -> bool:
    return path.is_dir() and any((path / marker).exists() for marker in ZARR_MARKERS)
