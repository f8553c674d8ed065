"""`convert`: a trace set in another format."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Unpack

from sidelock.api import marks
from sidelock.api.inputs import optional
from sidelock.api.result import WrittenFile, claim, write_file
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
    force: bool = False,
    options: RunOptions | None = None,
    **reading: Unpack[Reading],
) -> Conversion:
    """Write the traces and their texts as .npz, .trs or HDF5, whichever `output` ends in."""
    source, target = source_of(path, reading), Path(output)
    writer_for(target)
    arguments = {"output": str(target), "cipher": optional(cipher), "keep_key": store_key}
    with start("convert", source, arguments, options) as run:
        claim(run, target, marks.simulated_traces, force)
        task = "sidelock.captures.traces.convert:convert"
        return write_file(run, task, {"source": asdict(source), **arguments}, Conversion)
