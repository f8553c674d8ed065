"""A zip file: an exported ChipWhisperer project, a Zarr store, or else NumPy's .npz."""

import zipfile
from pathlib import Path, PurePosixPath

from sidelock.captures.traces.formats.chipwhisperer import read_exported
from sidelock.captures.traces.formats.containers import ZARR_MARKERS, read_zarr
from sidelock.captures.traces.formats.numpy_files import read_npz
from sidelock.captures.traces.stored import Stored, TraceFormat
from sidelock.harness.errors import InputError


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


ZIP = TraceFormat((".zip",), _read_zip, (b"PK\3\4",))
