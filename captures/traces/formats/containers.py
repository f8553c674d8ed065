"""Formats that a library opens: HDF5 (ETS and ASCAD among its layouts) and Zarr."""

import errno
import math
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sidelock.captures.damage import COPY_AGAIN
from sidelock.captures.traces.formats.numpy_files import PickleError, with_fields
from sidelock.captures.traces.names import role_of
from sidelock.captures.traces.rows import LazyRows, first_rows, mapped
from sidelock.captures.traces.stored import Stored, TraceFormat, TraceWriter, as_json
from sidelock.captures.traces.traceset import METADATA, TRACES, Array, Chunk, Rows
from sidelock.harness.errors import InputError, quoted, require

ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
_PROJECT_FIELDS = ("len", "size", "traces", "plaintexts", "ciphertexts", "keys")
"""ChipWhisperer 7's own attributes, which describe its arrays."""
_HDF5_CHUNK_BYTES = 1 << 20  # the size that h5py's manual gives as a good upper bound


def stacked(items: Iterable[Any]) -> Array:
    """Strings, or arrays of one length, that are each stored apart."""
    values = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in items]
    if len({np.shape(value) for value in values}) > 1:
        raise InputError("its rows are not all of one length", fix="Make them alike.")
    if (rows := np.array(values)).dtype.hasobject:
        raise InputError("holds neither numbers nor text")
    return rows


def _by_row(name: str, array: Any) -> dict[str, Rows]:
    rows = LazyRows(array.shape, np.dtype(array.dtype), lambda a, b: array[a:b])
    return {each: _unboxed(part) for each, part in with_fields(name, rows).items()}


def _unboxed(rows: Rows) -> Rows:
    return mapped(rows, lambda items: stacked(items.flat)) if rows.dtype.kind in "OT" else rows


def _note(stored: Stored, owner: str, attributes: Mapping[str, Any]) -> None:
    for name in attributes:
        path = f"{owner}/{name}".lstrip("/")
        try:
            stored.metadata[path] = as_json(attributes[name])
        except (OSError, TypeError):
            stored.warnings.append(f"the attribute {quoted(path)} cannot be read")


def _add_item(stored: Stored, name: str, item: Any) -> None:
    _note(stored, name, item.attrs)
    if getattr(item, "shape", None) == ():
        value = np.asarray(item[...]).reshape(1)
        stored.arrays |= with_fields(name, stacked(value) if value.dtype.hasobject else value)
    elif getattr(item, "shape", None) and item.shape[0]:
        stored.arrays |= _by_row(name, item)


def read_hdf5(path: Path, add: Callable[[Stored, str, Any], None] = _add_item) -> Stored:
    """`add` reads one group or dataset."""
    require("h5py", "traces")
    import h5py

    file, stored = h5py.File(path, "r", locking=False), Stored()
    fix = "Copy the data into the file, with h5repack."
    elsewhere = InputError("keeps its data in other files", fix=fix)

    def visit(name: str, item: Any) -> None:
        if isinstance(item, h5py.Group) and not name.startswith("#"):
            for child in item:
                if isinstance(item.get(child, getlink=True), h5py.ExternalLink):
                    stored.unread[f"{name}/{child}".lstrip("/")] = elsewhere
        try:
            if isinstance(item, h5py.Dataset) and (item.external or item.is_virtual):
                raise elsewhere
            add(stored, name, item)
        except InputError as error:
            stored.unread[name] = error

    visit("", file)
    file.visititems(visit)
    if "sidelock" in stored.metadata:
        stored.arrays[METADATA] = np.array([str(stored.metadata.pop("sidelock"))])
    return stored


def _write_hdf5(path: Path, first: Chunk, chunks: Iterable[Chunk], metadata: str) -> None:
    """Laid out as ETS, so that eShard's tools read it too."""
    import h5py

    def insist_on_room(size: int) -> None:
        """HDF5 crashes where it meets a full disk. Any array may start a new chunk."""
        if shutil.disk_usage(path.parent).free < size + (len(first) + 1) * _HDF5_CHUNK_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    insist_on_room(0)
    with h5py.File(path, "w", rdcc_nbytes=0) as file:
        file.attrs["sidelock"] = metadata
        datasets = {}
        for name, array in first.items():
            row = array.shape[1:] or (1,)
            datasets[name] = file.create_dataset(
                name if name == TRACES else f"{METADATA}/{name}",
                (0, *row),
                array.dtype,
                maxshape=(None, *row),
                chunks=(min(4096, max(1, _HDF5_CHUNK_BYTES // array[:1].nbytes)), *row),
            )
        for chunk in chunks:
            insist_on_room(sum(array.nbytes for array in chunk.values()))
            for name, dataset in datasets.items():
                start, rows = len(dataset), len(chunk[name])
                dataset.resize(start + rows, axis=0)
                dataset[start:] = chunk[name].reshape(rows, *dataset.shape[1:])


HDF5 = TraceFormat((".h5", ".hdf5"), read_hdf5, (b"\x89HDF",), TraceWriter(_write_hdf5, "h5py"))
ETS = TraceFormat((".ets",), read_hdf5, writer=HDF5.writer, is_whole_set=True)


def read_zarr(path: Path, within: str = "") -> Stored:
    require("zarr", "traces")
    import zarr

    store = path if path.is_dir() else zarr.storage.ZipStore(path, mode="r")
    root, stored = zarr.open(store, mode="r", path=within), Stored()
    members = {TRACES: root}
    if isinstance(root, zarr.Group):
        members = {"": root, **dict(root.members(max_depth=None))}
    lengths = {}
    for name, member in sorted(members.items()):
        attributes = dict(member.attrs)
        if isinstance(member, zarr.Group):
            # ChipWhisperer 7 allocates rows ahead of use.
            if type(used := attributes.get("len")) is int and TRACES in member:
                lengths[name] = used
                attributes = {n: v for n, v in attributes.items() if n not in _PROJECT_FIELDS}
        else:
            try:
                _add_zarr_array(stored, name, member, lengths.get(name.rpartition("/")[0]))
            except InputError as error:
                stored.unread[name] = error
        _note(stored, "" if member is root else name, attributes)
    return stored


def _add_zarr_array(stored: Stored, name: str, array: Any, used: int | None) -> None:
    # A codec can unpickle, whatever type the array claims.
    layout = {k: v for k, v in array.metadata.to_dict().items() if k != "attributes"}
    if "pickle" in str(layout).lower():
        raise PickleError
    if not array.shape:
        stored.arrays[name] = np.asarray(array[()]).reshape(1)
        return
    count = array.shape[0] if used is None else used
    if role_of(name) == TRACES:
        if not 0 <= count <= array.shape[0]:
            cause = f"has {array.shape[0]:,} traces, and the project counts {count:,}"
            raise InputError(cause, fix=COPY_AGAIN)
        sizes = zip((count, *array.shape[1:]), array.chunks, strict=True)
        absent = math.prod(-(-size // chunk) for size, chunk in sizes) - array.nchunks_initialized
        if absent > 0 and not array.shards:
            cause = f"{absent:,} chunks of {quoted(name)} are missing, and read as blank traces"
            stored.warnings.append(cause)
    stored.arrays |= {each: first_rows(rows, count) for each, rows in _by_row(name, array).items()}
