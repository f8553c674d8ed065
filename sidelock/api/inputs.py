"""What the results of the key-recovery commands depend on, for their run records."""

from pathlib import Path

from sidelock.harness.errors import InputError, quoted

SOLVER_PACKAGES = ("python-sat", "z3-solver")
METHODS = {
    "auto": ["deduction", "sat", "filtering", "linear", "enumeration"],
    "sat": ["deduction", "sat"],
}


def method_name(method: str) -> str:
    if (name := method.strip().lower()) not in METHODS:
        cause = f"unknown method {quoted(method)}"
        raise InputError(cause, place="--method", fix=f"Use {' or '.join(METHODS)}.")
    return name


def cipher_inputs(cipher: str | None) -> list[Path]:
    if cipher is None or not Path(cipher).suffix:
        return []  # a built-in name; spare the import
    from sidelock.cnf_gen.ciphers import cipher_files

    return cipher_files(cipher)
