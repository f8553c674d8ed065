"""MATLAB's .mat: v7.3, which is HDF5 with the axes reversed, and the earlier versions.

A cell array, or a field of an array of structs, gives one row for each of its elements.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from sidelock.captures.traces.formats.containers import read_hdf5, stacked
from sidelock.captures.traces.formats.numpy_files import MAX_WHOLE_BYTES
from sidelock.captures.traces.rows import LazyRows, mapped
from sidelock.captures.traces.stored import Stored, TraceFormat
from sidelock.captures.traces.traceset import Array, Rows
from sidelock.harness.errors import InputError, require

_AS_MATRIX = "Save it as a matrix of numbers or characters, with one row a trace."


def _no_matrix() -> InputError:
    return InputError("is no matrix, nor a cell array of vectors", fix=_AS_MATRIX)


def _cell(value: Any) -> Any:
    """One element's vector or string."""
    is_plain = isinstance(value, np.ndarray) and value.dtype.kind in "biufU"
    if not is_plain or value.size != max(value.shape, default=1):
        raise _no_matrix()
    return "".join(value.flat) if value.dtype.kind == "U" else value.ravel()


def _strings(codes: Array) -> Array:
    return np.array(["".join(map(chr, row)).rstrip() for row in codes.reshape(len(codes), -1)])


def _is_opaque(item: Any) -> bool:
    return "MATLAB_sparse" in item.attrs or "MATLAB_object_decode" in item.attrs


def _matrix(dataset: Any) -> Rows:
    if _is_opaque(dataset) or not hasattr(dataset, "dtype") or dataset.dtype.names:
        raise _no_matrix()
    if dataset.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    rows = LazyRows(dataset.shape[::-1], dataset.dtype, lambda a, b: dataset[..., a:b].T)
    is_text = dataset.attrs.get("MATLAB_class") in (b"char", "char")
    return mapped(rows, _strings) if is_text else rows


def _cells(dataset: Any) -> Rows:
    references = dataset[()].ravel()
    if len(references) == 1:
        return _matrix(dataset.file[references[0]])
    if len(references) != max(dataset.shape):
        raise _no_matrix()

    def element(reference: Any) -> Any:
        rows = _matrix(dataset.file[reference])
        return _cell(rows[0 : rows.shape[0]])

    def elements(chosen: Array) -> Array:
        rows = stacked([element(reference) for reference in chosen])
        # Each has a type of its own, and the first must not decide for the others.
        return rows if rows.dtype.kind == "U" else rows.astype(float)

    return mapped(references, elements)


def _add_item(stored: Stored, name: str, item: Any) -> None:
    if name.startswith("#") or (name and _is_opaque(item.parent)):  # the parts of other variables
        return
    if hasattr(item, "dtype") or _is_opaque(item):
        rows = _cells(item) if hasattr(item, "dtype") and item.dtype.hasobject else _matrix(item)
        if rows.shape[0]:
            stored.arrays[name] = rows


def _add_variable(stored: Stored, name: str, value: Any) -> None:
    try:
        if type(value) is not np.ndarray:
            raise _no_matrix()
        if value.dtype.names:
            for field in value.dtype.names:
                _add_variable(stored, f"{name}/{field}", value[field])
        elif not value.dtype.hasobject:
            stored.arrays |= {name: value} if value.size else {}
        elif value.size == 1:
            _add_variable(stored, name, value.item())
        elif value.size == max(value.shape):
            stored.arrays[name] = stacked([_cell(each) for each in value.flat])
        elif value.size:
            raise _no_matrix()
    except InputError as error:
        stored.unread[name] = error


def read_mat(path: Path) -> Stored:
    with path.open("rb") as stream:
        start = stream.read(520)
    if start.startswith(b"MATLAB 7.3") or start[512:516] == b"\x89HDF":
        return read_hdf5(path, _add_item)
    require("scipy", "traces")
    from scipy.io import loadmat, whosmat

    values = (math.prod(shape) for _, shape, _ in whosmat(path))  # it may be compressed
    if path.stat().st_size > MAX_WHOLE_BYTES or sum(values) > MAX_WHOLE_BYTES:
        cause = f"is larger than {MAX_WHOLE_BYTES >> 20} MiB, and this version is only read whole"
        raise InputError(cause, fix="Save it again with -v7.3.")
    stored = Stored()
    for name, value in loadmat(path).items():
        if not name.startswith("__"):
            _add_variable(stored, name, value)
    return stored


MAT = TraceFormat((".mat",), read_mat, (b"MATLAB",))
