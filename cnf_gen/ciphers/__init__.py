"""From what a user calls a cipher to its circuit."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from sidelock.cnf_gen.ciphers import aes, des
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.netlist import CORES, RTL_SUFFIXES, shipped_manifest
from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files import sha256

BUILT_IN: dict[str, Callable[[], Circuit]] = {
    "des": des.des,
    "3des": des.triple_des,
    "3des2": des.two_key_triple_des,
    "aes128": partial(aes.aes, 128),
    "aes192": partial(aes.aes, 192),
    "aes256": partial(aes.aes, 256),
}
DEFAULT_CIPHER = "aes128"
LOOKALIKES = {
    "des": ["3des"],
    "3des2": ["3des"],
    "aes256": ["aes128", "aes192"],
}
"""Relatives whose late faults pass for a cipher's own. A longer AES shows in the faults' votes."""


def _run_definition(path: Path) -> Circuit:
    from sidelock.harness.files.user_code import blaming, run_file

    define = getattr(run_file(path), "cipher", None)
    with blaming(path):
        circuit = define() if callable(define) else None
    if not isinstance(circuit, Circuit):
        raise InputError("has no function cipher() that returns a Circuit", file=path)
    return circuit


def _drive_core(path: Path) -> Circuit:
    from sidelock.cnf_gen.netlist.drive import load_core

    return load_core(path)


# A cipher may be a file of the user's. Each suffix has its loader.
_LOADERS: dict[str, Callable[[Path], Circuit]] = {".py": _run_definition, ".toml": _drive_core}


def built_in_name(name: str) -> str | None:
    """The proper spelling of a built-in cipher's name, given as loosely as "AES-128"."""
    plain = "".join(filter(str.isalnum, name.casefold()))
    return plain if plain in BUILT_IN else None


def cipher_files(cipher: str) -> list[Path]:
    """The user's files that define a cipher, for a run's record."""
    path = Path(cipher)
    if path.suffix.lower() == ".toml" and os.path.isfile(path):  # noqa: PTH113 - that can raise
        from sidelock.cnf_gen.netlist.manifest import read_core

        return [path, *read_core(path)[1].origins.values()]
    return [path] if path.suffix.lower() in _LOADERS else []


def load_cipher(cipher: str) -> Circuit:
    """The circuit of a built-in cipher's name, or of a file's path."""
    if name := built_in_name(cipher):
        return _built_in(name)
    if manifest := shipped_manifest(cipher):
        return _from_file(manifest, ())
    if not (files := cipher_files(cipher)):
        if Path(cipher).suffix.lower() in RTL_SUFFIXES:
            fix = "Name a manifest that says how to drive it; see docs/netlists.md."
            raise InputError("is RTL, not a cipher", file=cipher, fix=fix)
        choices = f"Use {', '.join([*BUILT_IN, *CORES])}, or a {' or '.join(_LOADERS)} file."
        fix = " ".join(filter(None, [nearest(cipher, [*BUILT_IN, *CORES]), choices]))
        raise InputError(f"unknown cipher {quoted(cipher)}", fix=fix)
    return _from_file(Path(cipher), tuple(map(sha256, files)))


@cache
def _built_in(name: str) -> Circuit:
    return BUILT_IN[name]()


@cache
def _from_file(path: Path, contents: tuple[str, ...]) -> Circuit:
    """`contents` only keeps the cache from serving an edited file's old circuit."""
    circuit = _LOADERS[path.suffix.lower()](path)
    for name in (KEY, PLAINTEXT, CIPHERTEXT):
        if name not in (circuit.wires if name == CIPHERTEXT else circuit.inputs):
            kind = "wire" if name == CIPHERTEXT else "input"
            raise InputError(f"its circuit has no {kind} named {name}", file=path)
    if list(circuit.inputs_with("secret")) != [KEY] or circuit.roles[PLAINTEXT] != "public":
        cause = "a cipher's key must be its one secret input, and its plaintext public"
        raise InputError(cause, file=path, fix="Join all that is secret into the key.")
    return circuit
