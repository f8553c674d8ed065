"""`convert`: a trace set in another format."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated

from sidelock.api import marks
from sidelock.api.command import Output, Replacing, command
from sidelock.api.result import WrittenFile, claim, write_file
from sidelock.api.traces import Cipher, TraceResult, start
from sidelock.captures.traces.convert import convert_traces
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.write import writer_for
from sidelock.harness.jobs import call
from sidelock.harness.options import Option, RunOptions


@dataclass(frozen=True)
class ConvertRequest(Source, Replacing):
    output: Output
    _: KW_ONLY
    cipher: Cipher = None
    store_key: Annotated[
        bool, Option("", "Whether to copy a stored key, and all else in the set that may give it.")
    ] = True


@dataclass(frozen=True, kw_only=True)
class Conversion(WrittenFile, TraceResult):
    arrays: list[str] = field(default_factory=list)


@command
def convert(request: ConvertRequest, options: RunOptions) -> Conversion:
    """Write the traces and their texts as .npz, .trs or HDF5, whichever `output` ends in."""
    source, target, cipher = request.part(Source), Path(request.output), request.cipher
    writer_for(target)
    parameters = {"output": str(target), "cipher": cipher, "keep_key": request.store_key}
    with start("convert", source, parameters, options) as run:
        claim(run, target, marks.simulated_traces, request.force)
        job = call(convert_traces, source, target, cipher, request.store_key)
        return write_file(run, job, target, Conversion(run=str(run.folder)))
