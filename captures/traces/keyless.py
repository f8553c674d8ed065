"""A set without its key, under whatever name or in whatever form the file had it.

Names cannot be trusted to show a key, so three tests are made of every entry: its name, whether
it holds a key that is known from elsewhere in the set, and whether it has a key's form. Values
that the plaintext and the key determine, such as an S-box's output, give the key back and go too.
What is left is then judged together, in case the key is in pieces.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from sidelock.captures.traces.key_pieces import (
    COLUMNS_COMPARED,
    REMOVED,
    TELLING_VALUES,
    without_pieces,
)
from sidelock.captures.traces.names import UNNAMED, as_bytes
from sidelock.captures.traces.rows import ranges, spread
from sidelock.captures.traces.traceset import TEXTS, Array, Rows, TraceSet
from sidelock.harness.errors import InputError

_KEY = "key"
_KEY_BYTES = (8, 16, 24, 32)
_SCHEDULE_BYTES = (96, 128, 176, 208, 240)  # expanded keys: DES's, packed or not, and AES's three
_BIT_ORDERS: tuple[Literal["big", "little"], ...] = ("big", "little")
_SECRET_WORD = re.compile(r".*key(?!sight|word|board).*|.*secret.*|seeds?|r?ks?|kek|[pm]sk|sk")
_SIZE_WORD = re.compile(r"(key)?(bits|bytes|len|length|size)")
_PUBLIC_WORD = re.compile(
    r"(plain|cipher)?(text|textin|textout|plain|pt|ct|input|output|iv|nonce|mask|fixed|tag|aad"
    r"|hash|sha|md|digest|checksum|commit|serial|sn|id|uuid)s?"
)
_HEX_RUN = re.compile("[0-9a-f]{16,}", re.IGNORECASE)
_HEX_GROUP = r"(?:(?:0x|\\x)[0-9a-f]{1,8}u?l?|(?:[0-9a-f]{2}){1,4})(?![0-9a-z])"
_HEX_GROUPS = re.compile(
    rf"""(?<![0-9a-z]){_HEX_GROUP}(?:['"]?\s*+[:,;|._-]?\s*+['"]?{_HEX_GROUP})+""", re.IGNORECASE
)
_LISTED_IN_TEXT = re.compile(r"-?\b[0-9]{1,3}(?:(?:\.0?)?[\s,;]+-?[0-9]{1,3}\b){7,}+")
_ENCODED = re.compile(
    r"\b[0-9]{7,10}(?:[\s,;]+-?[0-9]{7,10}\b){3,}+"  # 32-bit words in decimal
    r"|(?<![\w+/-])(?:[\w+/-]{22}==|[\w+/-]{43}=)"  # Base64
    r"""|\bb(['"])(?=.{0,128}?\\x)(?:\\.|(?!\1)[^\\]){8,256}+\1?"""  # as Python prints bytes
)
_ROWS_COMPARED = 4096  # so that each value of a text's byte comes up many times
_BY_CHANCE = 1e-3
"""How often an array that is independent of the texts may be taken out all the same."""


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _is_secret(name: str) -> bool:
    return any(map(_SECRET_WORD.fullmatch, _words(name)))


def _is_public(name: str) -> bool:
    return not _is_secret(name) and any(map(_PUBLIC_WORD.fullmatch, _words(name)))


def _is_size(name: str, value: Any) -> bool:
    return type(value) is int and value <= 4096 and any(map(_SIZE_WORD.fullmatch, _words(name)))


def _as_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _digits(text: str) -> str:
    return re.sub(r"(?i)0x|\\x|[^0-9a-f]", "", re.sub(r"(?i)0x(?=[0-9a-f]\b)", "0", text))


def _are_bits(array: Array) -> bool:
    return np.array_equal(np.unique(array), (0, 1))


def _forms(value: Any) -> Iterator[bytes]:
    """The bytes that a text, a number or an array may stand for."""
    if isinstance(value, bytes):
        yield value
        value = _as_text(value)
    if isinstance(value, str):
        yield from (value.encode(encoding, "replace") for encoding in ("utf-8", "latin-1"))
        for found in _HEX_RUN.findall(value) + _HEX_GROUPS.findall(value):
            yield bytes.fromhex(_digits(found)[: len(_digits(found)) & ~1])
        for found in _LISTED_IN_TEXT.findall(value):
            yield bytes(int(each) % 256 for each in re.findall("-?[0-9]+", found))
    elif isinstance(value, int):
        yield abs(value).to_bytes(-(-value.bit_length() // 64) * 8)
    elif isinstance(value, list | np.ndarray):
        with suppress(ValueError, InputError):
            array = np.asarray(value)
            if array.dtype.kind in "SU":
                yield from _forms(" ".join(map(_as_text, array.flat)))
            if array.dtype.kind in "biu" and _are_bits(array):
                yield from (np.packbits(array, None, order).tobytes() for order in _BIT_ORDERS)
            if array.dtype.kind in "iu":
                for size in (1, 2, 4, 8):
                    yield from (array.astype(f"{order}u{size}").tobytes() for order in "<>")
            elif array.dtype.kind == "f":
                yield as_bytes(array.reshape(1, -1)).tobytes()
            else:
                yield array.tobytes()


def _spellings(key: bytes) -> set[bytes]:
    """With its halves or thirds, which are keys too where it is 3DES's. Zeros tell nothing."""
    parts = {key, *(key[at : at + 8] for at in range(0, len(key) - 7, 8))}
    parts = {part for part in parts if len(part) >= _KEY_BYTES[0] and len(set(part)) > 2}
    texts = {part.hex().encode() for part in parts} | {
        part.hex().upper().encode() for part in parts
    }
    if key in parts:
        texts |= {base64.b64encode(key).rstrip(b"="), str(int.from_bytes(key)).encode()}
    return parts | {part[::-1] for part in parts} | texts


class _Search:
    """`removed` names what was taken out. `keys` are those that the set names as such."""

    def __init__(self, traces: TraceSet) -> None:
        self.removed: list[str] = []
        self.keys, self._known = set[bytes](), set[bytes]()
        self._traces = traces
        for name, rows in {**traces.arrays, **traces.extras}.items():
            if _is_secret(name):
                self._learn(list(spread(rows)))
        self._learn_from(traces.metadata, False)

    def _learn(self, values: list[Any]) -> None:
        for form in {form for value in values for form in _forms(value)}:
            if len(form) in _KEY_BYTES and 2 * form.count(0) < len(form):
                self.keys.add(form)
                self._known |= _spellings(form)

    def _learn_from(self, value: Any, is_secret: bool) -> None:
        if isinstance(value, dict):
            for name, each in value.items():
                self._learn_from(each, is_secret or _is_secret(name))
            return
        self._learn([value] if is_secret else [])
        for each in value if isinstance(value, list) else ():
            if not isinstance(each, int | float):
                self._learn_from(each, is_secret)

    def holds_key(self, value: Any) -> bool:
        return any(known in form for form in _forms(value) for known in self._known)

    def _text(self, text: str, is_public: bool) -> str:
        def without(found: re.Match[str]) -> str:
            size = len(_digits(found[0])) // 2
            # A word such as "be" may have joined the groups, and a date is in groups too.
            is_long = size > _KEY_BYTES[-1] if found.re is _HEX_RUN else size >= _KEY_BYTES[0]
            is_date = size < 16 and re.match(r"(19|20)[0-9]{2}[0-9\s:._-]+$", found[0])
            has_form = (size in _KEY_BYTES or is_long) and not is_public and not is_date
            return REMOVED if has_form or self.holds_key(found[0]) else found[0]

        text = text if is_public else _LISTED_IN_TEXT.sub(REMOVED, _ENCODED.sub(REMOVED, text))
        text = _HEX_GROUPS.sub(without, _HEX_RUN.sub(without, text))
        return REMOVED if self.holds_key(text) else text

    def cleaned(self, value: Any, name: str = "") -> Any:
        """Metadata, without its keys. The whole of it, which has no name, stays a mapping."""
        if isinstance(value, dict) and not (name and self._lists_key(value, name)):
            kept = {}
            for field, each in value.items():
                shown = self._text(field, False)
                if shown != field or (_is_secret(field) and not _is_size(field, each)):
                    self.removed.append(shown)
                else:
                    kept[field] = self.cleaned(each, field)
            return kept
        if isinstance(value, str):
            clean: Any = self._text(value, _is_public(name))
        elif self._lists_key(value, name):
            clean = REMOVED
        else:
            return [self.cleaned(each, name) for each in value] if type(value) is list else value
        if clean != value:
            self.removed.append(name)
        return clean

    def _lists_key(self, value: Any, name: str) -> bool:
        """As a number, or in parts: in a list, or under their numbers."""
        if isinstance(value, dict):
            value = list(value.values()) if all(field[-1:].isdigit() for field in value) else []
        if isinstance(value, list) and all(type(each) is str for each in value):
            joined = " ".join(value)
            if _HEX_GROUPS.fullmatch(joined) and self._text(joined, _is_public(name)) != joined:
                return True
        return self.holds_key(value) or (_has_key_form(value) and not _is_public(name))

    def keeps(self, name: str, rows: Rows) -> bool:
        """Whether an array of one row a trace may stay."""
        seen = spread(rows)
        is_same = len(seen) > 1 and bool((seen == seen[0]).all())
        if rows.dtype.kind in "SU":
            texts = (text for part in ranges(rows) for text in part.flat)
            has_form = any(self._text(t, _is_public(name)) != t for t in map(_as_text, texts))
        else:
            is_word = seen.dtype.kind == "V" or (seen.dtype.kind == "u" and seen.itemsize == 8)
            is_like = (is_word and any(seen.tobytes())) or _has_key_form(seen[0].tolist())
            has_form = is_same and is_like and not _is_public(name)
        shown = self._text(name, False)
        is_named = _is_secret(name) or UNNAMED in name or shown != name
        if is_named or has_form or any(map(self.holds_key, seen)) or self._follows_a_text(rows):
            self.removed.append(shown)
            return False
        return True

    def _follows_a_text(self, rows: Rows) -> bool:
        if rows.dtype.kind not in "iuf":
            return False
        texts = self._traces.read(0, _ROWS_COMPARED, ("plaintext", "ciphertext", _KEY))
        keys = texts.pop(_KEY, None)
        inputs = [text[:, :16] for text in texts.values()]
        if np.prod(rows.shape[1:]) > COLUMNS_COMPARED:
            return False
        values = rows[0:_ROWS_COMPARED]
        columns = values.reshape(len(values), -1)
        if keys is not None and (keys != keys[0]).any():
            inputs += [t ^ keys[:, : t.shape[1]] for t in inputs if t.shape[1] <= keys.shape[1]]
            if _follows(columns, keys, 2):  # even one of its bits
                return True
        return bool(inputs) and _follows(columns, np.hstack(inputs), TELLING_VALUES)


def _follows(columns: Array, inputs: Array, fewest_values: int) -> bool:
    """Whether a column with at least so many values is a function of one byte of the inputs."""
    columns = columns[:, [len(np.unique(c)) >= fewest_values for c in columns.T]]
    alike = np.array([_chance_alike(column) for column in columns.T])
    needed = np.log(_BY_CHANCE / inputs.shape[1] / max(1, len(alike))) / np.log(alike)
    return any(_determines(byte, columns, needed) for byte in inputs.T)


def _chance_alike(column: Array) -> float:
    """That two traces have the same value there; no less than for a random byte."""
    counts = np.unique(column, return_counts=True)[1]
    return max(1 / 256, float((counts * (counts - 1)).sum() / (len(column) * (len(column) - 1))))


def _determines(byte: Array, columns: Array, repeats_needed: Array) -> bool:
    """Whether some column is a function of the byte, and not just a copy or a count like it.

    That shows where the byte repeats, or in however few traces if it is the byte XOR a constant.
    """
    pairs = np.unique(byte, return_index=True, return_inverse=True, return_counts=True)
    _, first, again, counts = pairs
    follows = (columns[first][again] == columns).all(axis=0)
    is_telling = np.count_nonzero(counts > 1) >= repeats_needed
    if columns.dtype.kind != "f":
        added = columns.astype(np.int64) ^ byte[:, None]
        is_telling |= (added == added[0]).all(axis=0)
    follows &= is_telling
    return bool((follows & (columns != byte[:, None]).any(axis=0)).any())


def _has_key_form(value: Any) -> bool:
    """A number of over 64 bits, or as many bits, bytes or words as a key or its schedule."""
    if isinstance(value, list):
        with suppress(ValueError):
            array = np.asarray(value)
            if array.dtype.kind in "biu" and array.size / 8 in _KEY_BYTES and _are_bits(array):
                return True
            if array.dtype.kind in "iuf" and array.size and (array == np.round(array)).all():
                low, high = array.min(), array.max()
                are_bytes = -128 <= low < high - 4 < 252
                are_words = high - low >= 1 << 24 and -(1 << 31) <= low < high < 1 << 32
                return bool(are_bytes or are_words) and (
                    array.size * (4 if are_words else 1) in _KEY_BYTES + _SCHEDULE_BYTES
                )
    return isinstance(value, int) and value.bit_length() > 64


def without_key(traces: TraceSet) -> tuple[TraceSet, list[str]]:
    """The set, and the names of what else was taken out of it, beside the array `key`."""
    search = _Search(traces)
    kept = replace(
        traces,
        arrays={name: rows for name, rows in traces.arrays.items() if name != _KEY},
        extras={name: rows for name, rows in traces.extras.items() if search.keeps(name, rows)},
        metadata=search.cleaned(traces.metadata),
        constants={},
    )
    kept, pieces = without_pieces(kept, search.keys, traces.arrays.get(_KEY), _is_public)
    for name, rows in kept.arrays.items():
        if name in TEXTS and all(map(search.holds_key, spread(rows))):
            cause = f"every {name} holds the stored key, so it cannot be written without it"
            raise InputError(cause, fix="Check which of its arrays is which.")
    return kept, list(dict.fromkeys(search.removed + pieces))
