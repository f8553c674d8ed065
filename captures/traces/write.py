"""Writing a trace set chunk by chunk, as .npz, Inspector .trs or HDF5."""

import errno
import itertools
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from sidelock.captures.npy import NPY
from sidelock.captures.traces.formats.trs import write_trs
from sidelock.captures.traces.traceset import FORMAT_VERSION, METADATA, TRACES, Chunk
from sidelock.harness.errors import InputError, require
from sidelock.harness.files import check_replaceable, replacing
from sidelock.harness.files.outputs import delivering
from sidelock.harness.records import Json

_HDF5_CHUNK_BYTES = 1 << 20

Writer = Callable[[Path, Chunk, Iterable[Chunk], str], None]
"""Takes the file, the first chunk (for shapes and types), every chunk, and the metadata."""


def _write_npz(path: Path, first: Chunk, chunks: Iterable[Chunk], metadata: str) -> None:
    """A zip's members follow one another and start with their length, so each is spooled."""
    with ExitStack() as stack:
        spools = {n: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for n in first}
        count = 0
        for chunk in chunks:
            count += len(chunk[TRACES])
            for name, spool in spools.items():
                spool.write(chunk[name].data)
        archive = stack.enter_context(zipfile.ZipFile(path, "w"))
        for name, spool in spools.items():
            shape = (count, *first[name].shape[1:])
            header = {"descr": first[name].dtype.str, "fortran_order": False, "shape": shape}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                NPY.write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member, 1 << 20)
            spool.close()
        with archive.open(f"{METADATA}.npy", "w") as member:
            NPY.write_array(member, np.array(metadata))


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


_WRITERS: dict[str, Writer] = {
    ".npz": _write_npz,
    ".trs": write_trs,
    **dict.fromkeys((".h5", ".hdf5", ".ets"), _write_hdf5),
}


def writer_for(path: Path) -> Writer:
    """Call it before long work, to refuse at once a name that could not be written."""
    if (writer := _WRITERS.get(path.suffix.lower())) is None:
        fix = f"End its name with one of {', '.join(_WRITERS)}."
        raise InputError("names no trace format that sidelock writes", file=path, fix=fix)
    if writer is _write_hdf5:
        require("h5py", "traces")
    check_replaceable(path)
    return writer


def write_traces(path: Path, chunks: Iterable[Chunk], metadata: Json, receipt: bool = True) -> int:
    """Replace the file in one step, for its owner only, and return the number of traces.

    Every chunk has the same arrays, of the same types and widths; traceset.py names them.
    Only a simulated set gets a `receipt`: measurements cannot be made again.
    """
    writer = writer_for(path)
    filled = (chunk for chunk in chunks if len(chunk[TRACES]))
    if (head := next(filled, None)) is None:
        raise InputError("would hold no traces", file=path)
    first, count = {name: array[:1].copy() for name, array in head.items()}, 0
    remaining = itertools.chain([head], filled)
    del head

    def checked() -> Iterator[Chunk]:
        nonlocal count
        for chunk in remaining:
            rows = len(chunk[TRACES])
            expected = {name: ((rows, *a.shape[1:]), a.dtype) for name, a in first.items()}
            if {name: (a.shape, a.dtype) for name, a in chunk.items()} != expected:
                raise ValueError(f"the chunk at trace {count} is not shaped like the first")
            count += rows
            yield {name: np.ascontiguousarray(array) for name, array in chunk.items()}

    described = {"cipher": None, "simulated": False} | metadata | {"format_version": FORMAT_VERSION}
    with (delivering if receipt and described["simulated"] else replacing)(path) as draft:
        try:
            writer(draft, first, checked(), json.dumps(described))
        except InputError as error:
            if error.file in (None, str(draft)):
                error.file = str(path)
            raise
    return count
