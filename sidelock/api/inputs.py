"""Arguments that several commands take: checking them, and finding the files behind them."""

import os
from collections.abc import Iterable
from pathlib import Path

from sidelock.harness.errors import InputError, quoted
from sidelock.harness.options import PathLike

Texts = str | Iterable[str]
Paths = PathLike | Iterable[PathLike]

SOLVER_PACKAGES = ("python-sat", "z3-solver")
METHODS = {
    "auto": ["deduction", "sat", "filtering", "linear", "enumeration"],
    "sat": ["deduction", "sat"],
}


def listed(items: Paths) -> list[str]:
    """One text or path stands for a list of one, never for its letters."""
    return [
        os.fspath(each) for each in ([items] if isinstance(items, str | os.PathLike) else items)
    ]


def optional(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def check_range(option: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"must be from {least:,} to {most:,}, not {value:,}", place=option)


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
