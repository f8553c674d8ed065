"""Entries that are harmless one by one, and give a key together: its bytes, words or shares.

A piece is a field of the metadata, or what an array repeats from row to row. Pieces go if they are
alike and could spell a key, or if they cover one that is known from elsewhere. A family goes whole,
since which of its members were left would tell of the others' values.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sidelock.captures.traces.names import unpacked
from sidelock.captures.traces.program import PROGRAM
from sidelock.captures.traces.rows import spread
from sidelock.captures.traces.traceset import METADATA, Array, Rows, TraceSet

REMOVED = "[removed]"
COLUMNS_COMPARED = 256
"""So that a long array takes no longer than a short one."""
TELLING_VALUES = 5
"""A column with fewer values, such as a group, tells little of a byte."""
_SHORTEST_KEY, _MOST_KEY_BITS = 8, 256
_MOST_OF_A_KEY = 12  # bytes; some of 16 may have gone already, for their names
_ONES = 1 / 3  # of its bits: all but one random key in 10,000 have as many, and small numbers fewer
_LEAD = 8  # of a column's usual value over the next: others may be placeholders, or random keys
_OUR_FIELDS = ("format_version", "simulated", PROGRAM)
_HEX = re.compile(r"(?:0x|\\x)?([0-9a-f]+)", re.IGNORECASE)
_BETWEEN_BYTES = re.compile(r"(?<=\w\w)[\s:,_-]+(?:0x)?")

Place = tuple[str | int, ...]
"""An array's name; or `METADATA`, and the names and indices that lead to a field."""


def _piece(value: Any) -> bytes:
    """What a whole number, some hex, a letter or a list of these stands for; else nothing."""
    if isinstance(value, list):
        parts = list(map(_piece, value)) if len(value) <= _MOST_KEY_BITS else []
        return b"".join(parts) if all(parts) else b""
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        if found := _HEX.fullmatch(_BETWEEN_BYTES.sub("", value.strip())):
            return bytes.fromhex("0" * (len(found[1]) % 2) + found[1])
        return value.encode(errors="replace") if len(value) == 1 else b""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        sizes = (size for size in (1, 2, 4, 8) if -(256**size) // 2 <= value < 256**size)
        return next(((int(value) % 256**size).to_bytes(size) for size in sizes), b"")
    return b""


def _repeated(column: Array) -> bytes:
    (value, count), *rest = Counter(column.tolist()).most_common(2)
    return _piece(value) if all(count >= _LEAD * other for _, other in rest) else b""


def _fields(value: Any, place: Place) -> Iterator[tuple[Place, bytes]]:
    if data := _piece(value):
        yield place, data
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _fields(each, (*place, name))
    elif isinstance(value, list):
        for at, each in enumerate(value):
            yield from _fields(each, (*place, at)) if isinstance(each, dict | list) else ()


def _without(value: Any, gone: set[Place], place: Place) -> Any:
    if isinstance(value, dict):
        return {name: _without(each, gone, (*place, name)) for name, each in value.items()}
    if isinstance(value, list) and place not in gone:
        return [_without(each, gone, (*place, at)) for at, each in enumerate(value)]
    return REMOVED if place in gone else value


def _covering(pieces: Mapping[Place, bytes], key: bytes) -> set[Place]:
    """Those that are runs of its bytes, if they give half of it."""
    runs = {
        place: run for place, data in pieces.items() for run in (data, data[::-1]) if run in key
    }
    return set(runs) if 2 * len(set(b"".join(runs.values()))) >= len(key) else set()


def _could_spell_a_key(data: bytes) -> bool:
    """In bytes, or a bit at a time."""
    in_bits = len(data) >= 8 * _SHORTEST_KEY and len(set(data)) > 1
    return in_bits or (len(data) >= _SHORTEST_KEY and len(set(data)) >= TELLING_VALUES)


def _looks_random(data: bytes) -> bool:
    has_ones = int.from_bytes(data).bit_count() >= _ONES * 8 * len(data)
    return len(data) >= _MOST_OF_A_KEY and len(set(data)) > _SHORTEST_KEY and has_ones


def _suspects(
    pieces: Mapping[Place, bytes],
    kind: Callable[[Place], Hashable],
    is_suspect: Callable[[bytes], bool],
) -> set[Place]:
    """The members of each family of one kind whose bytes together are suspect."""
    families = defaultdict(list)
    for place in pieces:
        families[kind(place)].append(place)
    several = (family for family in families.values() if len(family) > 1)
    return set().union(*(f for f in several if is_suspect(b"".join(pieces[at] for at in f))))


def _spelling(pieces: Mapping[Place, bytes]) -> set[Place]:
    """Pieces are alike if their names differ only in a number. Others are if they have one size,
    which takes stronger evidence. Settings are seldom repeated for each trace, so all arrays are.
    """
    numbered = _suspects(pieces, lambda place: re.sub("[0-9]+", "", str(place)), _could_spell_a_key)
    others = {place: data for place, data in pieces.items() if place not in numbered}
    gone = numbered | _suspects(others, lambda place: len(others[place]), _looks_random)
    arrays = {place: data for place, data in pieces.items() if len(place) == 1}
    return gone.union(arrays if _could_spell_a_key(b"".join(arrays.values())) else ())


def _byte_columns(table: Array) -> Array:
    """Words and hex as their bytes. There are none if it holds anything else."""
    values = list(map(_piece, table.ravel().tolist()))
    size = max(map(len, values))
    joined = b"".join(value.rjust(size, b"\0") for value in values) if all(values) else b""
    return np.frombuffer(joined, np.uint8).reshape(len(table), -1).T


def _shares(tables: Mapping[str, Array], keys: Array | None) -> Iterator[str]:
    """The tables with a column that is a bit of a key; or a byte, alone or XOR another column.

    Two columns change alike from trace to trace just if their XOR is constant. So each is filed
    under its changes, and no pairs need be tried.
    """

    def changes(column: Array) -> bytes:
        return bytes((column ^ column[0]).tobytes())

    varying = [] if keys is None else [byte for byte in keys.T if len(set(byte)) >= TELLING_VALUES]
    bits = {changes(byte >> at & 1) for byte in varying for at in range(8)}
    filed = defaultdict(list)
    for name, table in tables.items():
        for column in _byte_columns(table):
            if len(set(column)) >= TELLING_VALUES:
                filed[changes(column)].append((name, column))
            elif np.ptp(column) and changes(column) in bits:
                yield name
    for alike in filed.values():
        is_masked = len({int(column[0]) for _, column in alike}) > 1
        rests = (alike[0][1] ^ byte for byte in varying)
        if is_masked or any(not np.ptp(rest) or changes(rest) in filed for rest in rests):
            yield from (name for name, _ in alike)


def without_pieces(
    traces: TraceSet, keys: Iterable[bytes], stored: Rows | None, is_public: Callable[[str], bool]
) -> tuple[TraceSet, list[str]]:
    """The set, and the names of what went. `keys` are known ones, and `stored` has each trace's."""
    tables = {
        name: (seen := spread(unpacked(rows))).reshape(len(seen), -1)
        for name, rows in traces.extras.items()
        if 0 < np.prod(rows.shape[1:]) <= COLUMNS_COMPARED
    }
    pieces: dict[Place, bytes] = {
        (name,): b"".join(map(_repeated, table.T)) for name, table in tables.items()
    }
    others = {name: value for name, value in traces.metadata.items() if name not in _OUR_FIELDS}
    places = [*pieces, *(fields := dict(_fields(others, (METADATA,))))]
    pieces = {place: data for place, data in (pieces | fields).items() if data}
    gone = _spelling({p: data for p, data in pieces.items() if not is_public(str(p))})
    left = {place: data for place, data in pieces.items() if place not in gone}
    gone.update(*(_covering(left, key) for key in keys))
    gone.update((name,) for name in _shares(tables, None if stored is None else spread(stored)))
    kept = replace(
        traces,
        extras={name: rows for name, rows in traces.extras.items() if (name,) not in gone},
        metadata=_without(traces.metadata, gone, (METADATA,)),
    )
    return kept, [[n for n in place if isinstance(n, str)][-1] for place in places if place in gone]
