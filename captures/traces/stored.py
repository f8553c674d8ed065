"""What a format's reader finds in a file, under the names that the file gives it."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sidelock.captures.damage import COPY_AGAIN
from sidelock.captures.traces.traceset import Rows
from sidelock.harness.errors import InputError, quoted
from sidelock.harness.records import Json

_MOST_LISTED = 4


@dataclass
class Stored:
    arrays: dict[str, Rows] = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unread: dict[str, InputError] = field(default_factory=dict)
    """Why each other entry is no array: an error if the set needs it, and else a warning."""
    unbroken: int | None = None
    """The traces before the first that is known to be missing."""


def as_json(value: Any) -> Any:
    """An attribute or a small array, as metadata. An array of one value is that value."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "U":  # NumPy would make a broken string of a damaged one
            utf_32 = np.asarray(value, value.dtype.newbyteorder("<"))
            if np.frombuffer(utf_32.tobytes(), "<u4").max(initial=0) > sys.maxunicode:
                raise InputError("has damaged text", fix=COPY_AGAIN)
        return as_json(value.ravel().tolist()[0] if value.size == 1 else np.squeeze(value).tolist())
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    if isinstance(value, dict):
        return {str(name): as_json(each) for name, each in value.items()}
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text if "\ufffd" not in text and "".join(text.split()).isprintable() else value.hex()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def listed(names: Iterable[object], most: int = _MOST_LISTED) -> str:
    """The first few, and the number of the rest."""
    shown = list(names)
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(map(quoted, shown[:most])) + rest
