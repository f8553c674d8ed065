"""Between typed records and JSON: the edge that jobs, journals and results all cross.

A record is a dataclass, or a TypedDict where users index it as a part of a result. It may hold
numbers, text, bytes, paths, literals, lists, tuples, sets, dicts and other records. msgspec does
the work, since pydantic takes longer to import than an easy attack takes to run.
"""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

Json = dict[str, Any]
"""An object as it stands in a file. Only code that reads or writes one should need it."""

T = TypeVar("T")


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):  # a table of a user's TOML file
        return value.model_dump()
    return str(value) if isinstance(value, Path) else value.tolist()  # of NumPy's


def _made(kind: Any, value: object) -> object:
    return getattr(kind, "model_validate", kind)(value)


def to_json(record: object) -> Any:
    return msgspec.to_builtins(record, str_keys=True, enc_hook=_plain)


def from_json(value: object, kind: type[T]) -> T:
    """Raises ValueError if the value is not of that kind. Fields that it lacks are left out."""
    return msgspec.convert(value, kind, str_keys=True, dec_hook=_made)
