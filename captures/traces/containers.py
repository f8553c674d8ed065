"""Formats that a library opens: HDF5 (ETS and ASCAD among its layouts), Zarr and MATLAB."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from sidelock.captures.traces.numpy_files import MAX_WHOLE_BYTES, PickleError, with_fields
from sidelock.captures.traces.rows import LazyRows
from sidelock.captures.traces.traceset import METADATA, Rows
from sidelock.harness.errors import InputError, require

ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")


def _by_row(array: Any) -> Rows:
    return LazyRows(array.shape, array.dtype, lambda a, b: array[a:b])


def _hdf5_rows(dataset: Any, by_column: bool) -> Rows:
    if dataset.dtype.hasobject:  # strings, each of its own length
        return LazyRows(dataset.shape, np.dtype("U"), lambda a, b: dataset[a:b].astype(str))
    if by_column and dataset.ndim == 2:
        return LazyRows(dataset.shape[::-1], dataset.dtype, lambda a, b: dataset[:, a:b].T)
    return _by_row(dataset)


def read_hdf5(path: Path, by_column: bool = False) -> dict[str, Rows]:
    require("h5py", "traces")
    import h5py

    file = h5py.File(path, "r", locking=False)
    arrays: dict[str, Rows] = {}

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            if item.external or item.is_virtual:
                fix = "Copy the data into the file, with h5repack."
                raise InputError("keeps its data in other files", place=name, fix=fix)
            arrays.update(with_fields(name, _hdf5_rows(item, by_column)))

    file.visititems(visit)
    if "sidelock" in file.attrs:
        arrays[METADATA] = np.array([str(file.attrs["sidelock"])])
    return arrays


def read_mat(path: Path) -> dict[str, Rows]:
    with path.open("rb") as stream:
        if stream.read(10) == b"MATLAB 7.3":
            return read_hdf5(path, by_column=True)
    require("scipy", "traces")
    from scipy.io import loadmat, whosmat

    values = (math.prod(shape) for _, shape, _ in whosmat(path))  # it may be compressed
    if path.stat().st_size > MAX_WHOLE_BYTES or sum(values) > MAX_WHOLE_BYTES:
        cause = f"is larger than {MAX_WHOLE_BYTES >> 20} MiB, and this version is only read whole"
        raise InputError(cause, fix="Save it again with -v7.3.")
    variables = loadmat(path).items()
    return {n: v for n, v in variables if isinstance(v, np.ndarray) and v.dtype.kind in "biufU"}


def read_zarr(path: Path) -> dict[str, Rows]:
    require("zarr", "traces")
    import zarr

    store = path if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
    root = zarr.open(store, mode="r")
    members = [("traces", root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    arrays: dict[str, Rows] = {}
    for name, member in members:
        if isinstance(member, zarr.Array) and member.shape:
            # A codec can unpickle, whatever type the array claims.
            layout = {k: v for k, v in member.metadata.to_dict().items() if k != "attributes"}
            if "pickle" in str(layout).lower():
                raise PickleError(name)
            arrays |= with_fields(name, _by_row(member))
    if "simulated" in root.attrs or "cipher" in root.attrs:
        arrays[METADATA] = np.array([json.dumps(dict(root.attrs))])
    return arrays
