"""Which of a file's arrays is which."""

import re
from collections.abc import Collection, Mapping
from operator import itemgetter

import numpy as np

from sidelock.captures.traces.names import DATA, UNNAMED, is_vague, role_of
from sidelock.captures.traces.rows import mapped, spread
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.stored import Stored, listed
from sidelock.captures.traces.traceset import GROUP, IV, METADATA, TEXTS, TRACES, Array, Rows
from sidelock.harness.errors import InputError, quoted

_ENDS = ("plaintext", "ciphertext")
_CAMPAIGN = re.compile(r"profil|attack|train|test|valid|fixed|random|\d", re.IGNORECASE)
_ROWS_THAT_VARY = 4
"""With fewer traces than this, that a block stays the same says nothing."""


def settle_unread(stored: Stored, source: Source) -> None:
    """Refuse the set if it needs an entry that is no array, and else warn of it."""
    needed = {TRACES, *_ENDS, IV, GROUP} - set(source.named_files)
    needed -= set(map(role_of, stored.arrays)) - {TRACES}
    tables = [role_of(name) for name, rows in stored.arrays.items() if len(rows.shape) > 1]
    has_traces = TRACES in map(role_of, stored.arrays) or None in tables or DATA in tables
    for name, error in stored.unread.items():
        is_needed = role_of(name) in needed and (role_of(name) != TRACES or not source.dataset)
        if is_needed or name == source.dataset or not (has_traces or source.dataset):
            raise error.at(place=name)
        stored.warnings.append(f"{quoted(name)} was left out: it {error.cause}")


def pick(arrays: Mapping[str, Rows], role: str) -> str | None:
    """The name of the one array that has this role."""
    names = [name for name in arrays if role_of(name) == role and not _names_cipher(name, arrays)]
    names = [name for name in names if not is_vague(name)] or names
    if len(names) > 1:
        cause = f"has two arrays that could be the {role} ({listed(names)})"
        raise InputError(cause, fix="Keep one of them.")
    return names[0] if names else None


def _names_cipher(name: str, arrays: Mapping[str, Rows]) -> bool:
    rows = arrays[name]
    return name.lower() == "cipher" and rows.dtype.kind in "SU" and rows.shape[0] == 1


def _is_in_line(name: str, traces: str) -> bool:
    """Whether an array is in the traces' group, below it or above it."""
    groups = [group for group in name.split("/")[:-1] if role_of(group) != METADATA]
    own = [group for group in traces.split("/")[:-1] if role_of(group) != METADATA]
    return all(ours == theirs for ours, theirs in zip(own, groups, strict=False))


def _of_this_campaign(names: list[str], traces: str) -> list[str]:
    """Equal counts say nothing of that. target/plaintext goes with scope/traces, if none is nearer;
    profiling/plaintext never goes with attack/traces."""
    in_line = [name for name in names if _is_in_line(name, traces)]
    return in_line or [name for name in names if not _CAMPAIGN.search(name.rpartition("/")[0])]


def by_role(
    arrays: dict[str, Rows], dataset: str | None, given: Collection[str], warnings: list[str]
) -> tuple[dict[str, Rows], dict[str, Rows]]:
    """The arrays that have a role, under its name; and the others.

    The user has `given` a file of its own for some roles.
    """
    everything = listed(arrays, 12) or "none"
    chosen = (dataset or "").strip("/")
    traces = [chosen] if chosen in arrays else []
    within = chosen.rpartition("/")[0] if traces else chosen
    arrays = {
        n: a for n, a in arrays.items() if not within or n.startswith(f"{within}/") or n == METADATA
    }
    # Single values, such as `samples = 5000` or `output = "run3"`, are settings.
    tables = [name for name, rows in arrays.items() if set(rows.shape) != {1}]
    traces = traces or [name for name in tables if role_of(name) == TRACES]
    unnamed = [n for n in tables if role_of(n) in (None, DATA) and len(arrays[n].shape) > 1]
    if len(traces := traces or ([] if chosen and not within else unnamed)) != 1:
        cause = f"has no one array that is plainly the traces (its arrays: {everything})"
        raise InputError(cause, fix="Name the array, or its group, with `dataset`.")
    found = {TRACES: arrays.pop(traces[0])}
    for role in (*TEXTS, GROUP, DATA):
        if role == DATA and not found.keys().isdisjoint(_ENDS):
            continue
        own = {n: a for n, a in arrays.items() if role_of(n) == role}
        aside = sorted(own.keys() - _of_this_campaign(list(own), traces[0]))
        own = {n: a for n, a in own.items() if n not in aside}
        if role != "key" and found[TRACES].shape[0] != 1:
            own = {n: a for n, a in own.items() if n in tables}
        fitting = {n: a for n, a in own.items() if a.shape[0] in found[TRACES].shape}
        if (name := pick(fitting or own, role)) is not None:
            found[role] = arrays.pop(name)
        elif aside and role not in given:
            warnings.append(
                f"{listed(aside)} was not taken as the {role}: "
                f"it is in another group than {quoted(traces[0])}"
            )
    return found, arrays


def _is_text(block: Array, data: Array) -> bool:
    """What stays the same while the rest varies is a key or a setting. Zeros only hold a place."""
    is_telling = len(data) >= _ROWS_THAT_VARY and bool((data != data[0]).any())
    return not is_telling or bool((block != block[0]).any()) or not block.any()


def split_data(data: Rows, block_bytes: int | None) -> Stored:
    """Inspector's convention: plaintext, then perhaps ciphertext, then perhaps more."""
    width = data.shape[-1] if len(data.shape) == 2 and data.dtype.kind in "iuf" else 0
    if not width or not data.shape[0]:
        return Stored({UNNAMED: data})
    size = block_bytes or (16 if width >= 16 else 8)
    seen = spread(data)
    # A set for TVLA may start with a byte for its group.
    has_flag = width % size == 1 and len(seen) >= _ROWS_THAT_VARY and seen[:, 0].max() <= 1
    starts = [
        start
        for start in range(int(has_flag), min(width - size + 1, 8 * size), size)
        if _is_text(seen[:, start : start + size], seen)
    ]
    places = dict(zip(_ENDS, starts, strict=False))
    stored, is_spare = Stored(), np.ones(width, bool)
    for role, start in places.items():
        stored.arrays[role] = mapped(data, itemgetter((slice(None), slice(start, start + size))))
        is_spare[start : start + size] = False
    if is_spare.any():
        stored.arrays[UNNAMED] = mapped(data, lambda rows: rows[:, is_spare])
        taken = [f"bytes {at} to {at + size - 1} as the {role}" for role, at in places.items()]
        stored.warnings.append(
            f"the file does not say what each trace's {width:,} bytes of data are; "
            f"sidelock took {' and '.join(taken) or 'none as a text'}"
        )
    return stored
