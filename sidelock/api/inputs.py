"""Options that several commands take, and the files behind them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from sidelock.harness.options import Option, Options

SOLVER_PACKAGES = ("python-sat", "z3-solver")
METHODS = {
    "auto": ["deduction", "sat", "filtering", "linear", "enumeration"],
    "sat": ["deduction", "sat"],
}

Budget = Annotated[float, Option("S", "CPU seconds for one attack.", positive=True)]


@dataclass(frozen=True, kw_only=True)
class Solving(Options):
    solver: Annotated[str, Option("NAME", "The SAT solver: cadical, minisat or z3.")] = "cadical"


@dataclass(frozen=True, kw_only=True)
class Attacking(Solving):
    method: Annotated[
        str,
        Option("NAME", "auto chooses by the evidence; sat keeps to the solver.", choices=METHODS),
    ] = "auto"


def cipher_inputs(cipher: str | None) -> list[Path]:
    if cipher is None or not Path(cipher).suffix:
        return []  # a built-in name; spare the import
    from sidelock.cnf_gen.ciphers import cipher_files

    return cipher_files(cipher)
