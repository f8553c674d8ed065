"""What people call each array, and the one form that texts are brought to."""

import re

import numpy as np

from sidelock.captures.traces.rows import mapped, spread
from sidelock.captures.traces.traceset import GROUP, IV, METADATA, TRACES, Array, Rows
from sidelock.cnf_gen.evidence.hexadecimal import parse_exact
from sidelock.harness.errors import InputError, quoted

DATA = "data"
"""Inspector's plaintext followed by ciphertext."""
UNNAMED = "unnamed_data"
"""The bytes of a trace's data that nothing in its file explains."""

_ALIASES = {
    TRACES: "trace tracearray wave waveform sample power leakage measurement",
    "plaintext": "plaintext plain pt ptxt textin textinarray input in m message",
    "ciphertext": "ciphertext cipher ct ctxt textout textoutarray output out c",
    "key": "key keylist k knownkey",
    IV: "iv nonce",
    GROUP: "group tvlasetindex",
    DATA: "data legacydata",
    METADATA: "metadata",
}
_ROLES = {alias: role for role, aliases in _ALIASES.items() for alias in aliases.split()}
_VAGUE = ("m", "c", "k", "knownkey", "message")
_GROUPS = {"0": 0, "fixed": 0, "1": 1, "random": 1}


def _alias(name: str) -> str:
    plain = re.sub(r"[^a-z0-9]", "", name.rpartition("/")[2].lower())
    plain = re.sub(r"(?<=..)(hex|bytes?)$", "", plain)
    return plain if plain in _ROLES else plain.removesuffix("s")


def role_of(name: str) -> str | None:
    """The array that a name stands for: `Attack/Text_Ins` is the plaintext."""
    return _ROLES.get(_alias(name))


def is_vague(name: str) -> bool:
    """Such a name gives way to a clear one: beside `plaintext`, `m` may be a mask."""
    return _alias(name) in _VAGUE


def hex_size(text: str) -> int:
    """The bytes of as many 32-bit words as come nearest to its length."""
    return 4 * max(1, round(len(re.findall("[0-9a-f]", text.lower().replace("0x", ""))) / 8))


def hex_bytes(text: str, size: int | None = None) -> bytes:
    size = size or hex_size(text)
    return parse_exact(text, 8 * size).to_bytes(size)


def _is_binary(string: bytes) -> bool:
    """Hex with a slip or an odd space in it is still hex, and is refused as such."""
    digits = len(re.findall(b"[0-9a-fA-F]", string))
    return bool(re.search(rb"[^ -~\s]", string)) and 2 * digits < len(string)


def unpacked(rows: Rows) -> Rows:
    """Strings of raw bytes, such as NumPy's S16, as rows of uint8. Any other array stays as it is.

    Hex is stored in the same types, so the different rows vote, once for the whole array.
    """
    if rows.dtype.kind == "S":
        strings = set(spread(rows).ravel().tolist()) - {b""}
        if rows.dtype.itemsize == 1:  # each byte is a string of its own
            strings = {row.tobytes().rstrip(b"\0") for row in spread(rows)} - {b""}
        if 2 * sum(map(_is_binary, strings)) <= len(strings):
            return rows
    elif rows.dtype.kind != "V" or rows.dtype.names:
        return rows
    # By a view, since a string loses the zeros at its end.
    return mapped(rows, lambda part: np.ascontiguousarray(part).reshape(len(part), -1).view("u1"))


def as_bytes(values: Array) -> Array:
    """Rows of uint8, from numbers of any type or from one string of hex a row."""
    if values.dtype.kind in "SU":
        texts = values.ravel()
        if values.dtype.kind == "S":
            texts = np.char.decode(texts, "utf-8", errors="replace")
        size = hex_size(texts[0])
        joined = b"".join(hex_bytes(text, size) for text in texts)
        return np.frombuffer(joined, "u1").reshape(len(values), -1)
    if values.dtype.kind not in "biuf":
        raise InputError(f"holds {values.dtype} values, where bytes belong")
    values = values.reshape(len(values), -1)
    if values.dtype.itemsize == 1:
        return values.astype("u1", copy=False)
    if (wrong := ~((values >= 0) & (values <= 255) & (values == np.round(values)))).any():
        cause = f"holds {values[wrong][0]}, which is not a byte"
        raise InputError(cause, fix="Store each text as one number from 0 to 255 a byte.")
    return values.astype("u1")


def as_groups(values: Array) -> Array:
    """0 or 1 for each row, from those numbers or from the words fixed and random."""
    if values.dtype.kind in "SU":
        words = [word.strip().lower().removesuffix(".0") for word in values.astype(str).flat]
        for word in set(words) - set(_GROUPS):
            raise InputError(f"{quoted(word)} is no group", fix="Use 0 or fixed, and 1 or random.")
        values = np.array([_GROUPS[word] for word in words]).reshape(values.shape)
    if values.size != len(values) or not np.isin(values, (0, 1)).all():
        raise InputError("has a group that is not 0 (fixed) or 1 (random)")
    return values.astype("u1").ravel()
