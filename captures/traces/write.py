"""Writing a trace set chunk by chunk, in the format that the file's name asks for."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from sidelock.captures.traces.registry import FORMATS, format_named
from sidelock.captures.traces.stored import TraceWriter
from sidelock.captures.traces.traceset import FORMAT_VERSION, TRACES, Attribute, Chunk
from sidelock.harness.errors import InputError, require
from sidelock.harness.files import check_replaceable, replacing
from sidelock.harness.files.outputs import delivering


def writer_for(path: Path) -> TraceWriter:
    """Call it before long work, to refuse at once a name that could not be written."""
    named = format_named(path)
    if not (writer := named and named.writer):
        written = (suffix for each in FORMATS if each.writer for suffix in each.suffixes)
        fix = f"End its name with one of {', '.join(written)}."
        raise InputError("names no trace format that sidelock writes", file=path, fix=fix)
    if writer.needs:
        require(writer.needs, "traces")
    check_replaceable(path)
    return writer


def write_traces(
    path: Path, chunks: Iterable[Chunk], metadata: Mapping[str, Attribute], receipt: bool = True
) -> int:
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

    described = {"cipher": None, "simulated": False, **metadata, "format_version": FORMAT_VERSION}
    with (delivering if receipt and described["simulated"] else replacing)(path) as draft:
        try:
            writer.write(draft, first, checked(), json.dumps(described))
        except InputError as error:
            if error.file in (None, str(draft)):
                error.file = str(path)
            raise
    return count
