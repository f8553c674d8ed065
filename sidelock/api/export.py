"""`export`: a model for other solvers."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from sidelock.api import marks
from sidelock.api.command import Output, Replacing, command
from sidelock.api.inputs import cipher_inputs
from sidelock.api.result import WrittenFile, claim, write_file
from sidelock.captures.export import export_cipher, export_leaks, export_rtl
from sidelock.captures.leaks.options import LeakReading
from sidelock.cnf_gen.encoding.export import Exported, wire_map_of
from sidelock.cnf_gen.netlist import RTL_SUFFIXES
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, call
from sidelock.harness.options import Option, RunOptions
from sidelock.harness.run import Run


@dataclass(frozen=True)
class ExportRequest(LeakReading, Replacing):
    source: Annotated[Sequence[str], Option("SOURCE", "A cipher, a leak file, or RTL files.")]
    output: Output
    _: KW_ONLY
    observations: Annotated[
        int | None, Option("N", "Take only a leak file's first N.", positive=True)
    ] = None
    top: Annotated[
        str | None, Option("MODULE", "RTL's top module (default: the first file's name).")
    ] = None
    cycles: Annotated[
        int | None, Option("N", "Unroll RTL for N cycles, with every input free.", positive=True)
    ] = None


@dataclass(frozen=True, kw_only=True)
class Export(Exported, WrittenFile):
    pass


@command
def export(request: ExportRequest, options: RunOptions) -> Export:
    """Write a cipher, a leak file or RTL as DIMACS (.cnf), SMT-LIB (.smt2) or AIGER (.aig).

    A map from wire names to variables goes beside the output.
    """
    if not request.source:
        raise InputError("there is nothing to export", fix="Name a cipher, a leak file or RTL.")
    job, inputs = _job(request, output := Path(request.output))
    with Run("export", job.arguments, options, inputs=inputs) as run:
        claim(run, output, marks.exported_model, request.force)
        claim(run, wire_map_of(output), marks.WIRE_MAP, request.force)
        return write_file(run, job, output, Export(run=str(run.folder)))


def _job(request: ExportRequest, output: Path) -> tuple[Job[Exported], list[Path]]:
    """The job for this kind of source, and the files that it reads."""
    (name, *more), top, cycles = request.source, request.top, request.cycles
    path, inputs, reading = Path(name), cipher_inputs(name), request.part(LeakReading)
    is_rtl = bool(top or cycles or more) or path.suffix.lower() in RTL_SUFFIXES
    if not (is_rtl or inputs) and (path.suffix or path.is_file()):
        job = call(export_leaks, path, reading, request.observations, output)
        return job, [path, *cipher_inputs(request.cipher)]
    for option in (*vars(reading), "observations"):
        if getattr(request, option) is not None:
            raise InputError("is only for a leak file", place=f"`{option}`")
    if not is_rtl:
        return call(export_cipher, name, output), inputs
    from sidelock.cnf_gen.netlist.free import read_design

    inputs = inputs or list(read_design([name, *more], top)[1].origins.values())
    if cycles is None:
        raise InputError("is needed for RTL", place="`cycles`", fix="Say how many to unroll.")
    return call(export_rtl, [name, *more], top, cycles, output), inputs
