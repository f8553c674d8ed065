"""`convert`: a trace set in another format."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Unpack

from sidelock.api.inputs import optional, refuse_overwriting
from sidelock.api.result import WrittenFile, write_file
from sidelock.api.traces import Reading, TraceResult, source_of, start
from sidelock.captures.traces.write import writer_for
from sidelock.harness.options import PathLike, RunOptions


@dataclass(frozen=True, kw_only=True)
class Conversion(WrittenFile, TraceResult):
    arrays: list[str] = field(default_factory=list)


def convert(
    path: PathLike,
    output: PathLike,
    *,
    cipher: PathLike | None = None,
    store_key: bool = True,
    options: RunOptions | None = None,
    **reading: Unpack[Reading],
) -> Conversion:
    """Write the traces and their texts as .npz, .trs or HDF5, whichever `output` ends in."""
    source, target = source_of(path, reading), Path(output)
    writer_for(target)
    refuse_overwriting(source.files(), target)
    arguments = {"output": str(target), "cipher": optional(cipher), "keep_key": store_key}
    with start("convert", source, arguments, options) as run:
        task = "sidelock.captures.traces.convert:convert"
        return write_file(run, task, {"source": asdict(source), **arguments}, Conversion)
