"""What both leak formats are read into, before any value is interpreted."""

from collections.abc import Iterable
from dataclasses import dataclass

MAX_OBSERVATIONS = 1 << 18
MAX_ARRAY_BYTES = 1 << 30
"""Of an .npz file, unpacked."""

REMARKS = ("comment", "comments", "description", "note", "notes", "remark", "remarks", "title")
"""Fields and columns that are for people."""


@dataclass(frozen=True)
class Row:
    """One observation: wire names as written, with their JSON values."""

    fields: Iterable[tuple[str, object]]
    line: int | None = None
