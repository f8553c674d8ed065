from typing import TYPE_CHECKING, Annotated

import typer

import sidelock
from sidelock.cli.shared import CipherOption, Force, Iv, Mode, Output
from sidelock.harness.options import RunOptions

if TYPE_CHECKING:
    from sidelock import Export


def export(
    options: RunOptions,
    source: Annotated[
        list[str], typer.Argument(metavar="SOURCE", help="A cipher, a leak file, or Verilog files.")
    ],
    output: Output,
    cipher: CipherOption = None,
    mode: Mode = None,
    iv: Iv = None,
    observations: Annotated[
        int | None, typer.Option(metavar="N", help="Take only a leak file's first N.")
    ] = None,
    top: Annotated[
        str | None,
        typer.Option(metavar="MODULE", help="RTL's top (default: the first file's name)."),
    ] = None,
    cycles: Annotated[
        int | None, typer.Option(metavar="N", help="Unroll RTL for N cycles, every input free.")
    ] = None,
    force: Force = False,
) -> tuple["Export", str]:
    """Write a model as DIMACS (.cnf), SMT-LIB (.smt2) or AIGER (.aig)."""
    made = sidelock.export(
        source,
        output,
        cipher=cipher,
        mode=mode,
        iv=iv,
        observations=observations,
        top=top,
        cycles=cycles,
        force=force,
        options=options,
    )
    if made.file is None:
        return made, f"Nothing was written: {made.reason}."
    size = f"{made.clauses:,} clauses" if made.gates is None else f"{made.gates:,} gates"
    return made, f"Wrote {made.file}: {made.variables:,} variables, {size}\nWire map: {made.map}"
