"""`export`: a model for other solvers."""

from dataclasses import dataclass
from pathlib import Path

from sidelock.api.inputs import cipher_inputs
from sidelock.api.result import WrittenFile, write_file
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
    source: PathLike,
    output: PathLike,
    *,
    cipher: PathLike | None = None,
    mode: str | None = None,
    iv: str | None = None,
    observations: int | None = None,
    options: RunOptions | None = None,
) -> Export:
    """Write a cipher or a leak file as DIMACS (.cnf), SMT-LIB (.smt2) or AIGER (.aig).

    The keyword arguments are for a leak file: as for `recover`, and how many of its first
    observations to take. A map from wire names to variables goes beside the output.
    """
    check_positive(observations=observations)
    source, cipher = str(source), None if cipher is None else str(cipher)
    reading: Json = {"cipher": cipher, "mode": mode, "iv": iv, "observations": observations}
    inputs = cipher_inputs(source)
    if inputs or not (Path(source).suffix or Path(source).is_file()):
        if given := [name for name, value in reading.items() if value is not None]:
            raise InputError("is only for a leak file", place=f"--{given[0]}")
        task, arguments = "export_cipher", {"cipher": source}
    else:
        inputs = [Path(source), *cipher_inputs(cipher)]
        task, arguments = "export_leaks", {"path": source, **reading}
    arguments["output"] = str(output)
    with Run("export", arguments, options, inputs=inputs) as run:
        return write_file(run, f"sidelock.captures.export:{task}", arguments, Export)
