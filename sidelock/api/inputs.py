"""What the results of the key-recovery commands depend on, for their run records."""

from pathlib import Path

SOLVER_PACKAGES = ("python-sat", "z3-solver")


def cipher_inputs(cipher: str | None) -> list[Path]:
    if cipher is None or not Path(cipher).suffix:
        return []  # a built-in name; spare the import
    from sidelock.cnf_gen.ciphers import cipher_files

    return cipher_files(cipher)
