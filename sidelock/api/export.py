"""`export`: a model for other solvers."""

from dataclasses import dataclass
from pathlib import Path

from sidelock.api import marks
from sidelock.api.inputs import Paths, cipher_inputs, listed, optional
from sidelock.api.result import WrittenFile, claim, write_file
from sidelock.cnf_gen.export import wire_map_of
from sidelock.cnf_gen.netlist import RTL_SUFFIXES
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json
from sidelock.harness.options import PathLike, RunOptions, check_positive
from sidelock.harness.run import Run


@dataclass(frozen=True, kw_only=True)
class Export(WrittenFile):
    map: str | None = None
    variables: int | None = None
    clauses: int | None = None
    gates: int | None = None


def export(
    source: Paths,
    output: PathLike,
    *,
    cipher: PathLike | None = None,
    mode: str | None = None,
    iv: str | None = None,
    observations: int | None = None,
    top: str | None = None,
    cycles: int | None = None,
    force: bool = False,
    options: RunOptions | None = None,
) -> Export:
    """Write a cipher, a leak file or RTL as DIMACS (.cnf), SMT-LIB (.smt2) or AIGER (.aig).

    For a leak file, `observations` is how many of the first to take; the rest is as for `recover`.
    RTL (Verilog files or a manifest) is unrolled for `cycles` with every input free.
    A map from wire names to variables goes beside the output.
    """
    check_positive(observations=observations, cycles=cycles)
    if not (sources := listed(source)):
        raise InputError("there is nothing to export", fix="Name a cipher, a leak file or RTL.")
    source, cipher = sources[0], optional(cipher)
    reading: Json = {"cipher": cipher, "mode": mode, "iv": iv, "observations": observations}
    inputs = cipher_inputs(source)
    is_rtl = bool(top or cycles or sources[1:]) or Path(source).suffix.lower() in RTL_SUFFIXES
    if is_rtl or inputs or not (Path(source).suffix or Path(source).is_file()):
        if given := [name for name, value in reading.items() if value is not None]:
            raise InputError("is only for a leak file", place=f"--{given[0]}")
        task, arguments = "export_cipher", Json(cipher=source)
        if is_rtl:
            from sidelock.cnf_gen.netlist.free import read_design

            inputs = inputs or list(read_design(sources, top)[1].origins.values())
            if cycles is None:
                raise InputError(
                    "is needed for RTL", place="--cycles", fix="Say how many to unroll."
                )
            task, arguments = "export_rtl", {"sources": sources, "top": top, "cycles": cycles}
    else:
        inputs = [Path(source), *cipher_inputs(cipher)]
        task, arguments = "export_leaks", {"path": source, **reading}
    arguments["output"] = str(output)
    with Run("export", arguments, options, inputs=inputs) as run:
        claim(run, Path(output), marks.exported_model, force)
        claim(run, wire_map_of(Path(output)), marks.WIRE_MAP, force)
        return write_file(run, f"sidelock.captures.export:{task}", arguments, Export)
