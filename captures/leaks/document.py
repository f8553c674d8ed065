"""What JSON and CSV leak files are read into, before any value is interpreted; and the limits."""

from collections.abc import Iterable
from dataclasses import dataclass

MAX_OBSERVATIONS = 1 << 18
MAX_ARRAY_BYTES = 1 << 30
"""Of an .npz file, unpacked."""


@dataclass(frozen=True)
class Row:
    """One observation: wire names as written, with their JSON values."""

    fields: Iterable[tuple[str, object]]
    line: int | None = None
