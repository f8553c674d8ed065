"""A pass over the traces as parts, which a cluster can share and a resumed run can skip.

parts.py is the other end: it does one part from its description alone.
"""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sidelock.harness.jobs import Job, in_parts
from sidelock.harness.records import Json

_TASK = "sidelock.attacks.power.parts:perform"
_VALUES_A_PART = 1 << 29
_MOST_PARTS = 64


@dataclass(frozen=True)
class Origin:
    """How another process opens the same traces, a file for their shifts, and the slots to fill."""

    opening: Json
    shifts: str
    slots: int = 1

    @classmethod
    def of(cls, setting: Json | None, **opening: Any) -> "Origin | None":
        return None if setting is None else cls(opening, **setting)


def packed(value: Any) -> Any:
    """As JSON, with each array bit for bit."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    if isinstance(value, dict):
        return {name: packed(each) for name, each in value.items()}
    return [packed(each) for each in value] if isinstance(value, list | tuple) else value


def unpacked(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"dtype", "shape", "data"}:
        data = bytearray(base64.b64decode(value["data"]))
        return np.frombuffer(data, value["dtype"]).reshape(value["shape"])
    if isinstance(value, dict):
        return {name: unpacked(each) for name, each in value.items()}
    return [unpacked(each) for each in value] if isinstance(value, list) else value


def shares(origin: Origin | None, total: int, values: int, units: Sequence[int]) -> list[range]:
    """range(total) in parts: one for each slot, and more if `values` are many.

    Each is a multiple of the first of `units` that leaves a part for every slot, or of the last.
    """
    slots = origin.slots if origin else 1
    count = max(slots, min(_MOST_PARTS, values // _VALUES_A_PART)) if origin else 1
    unit = next((unit for unit in units if total >= unit * slots or slots == 1), units[-1])
    step = -(-total // (count * unit)) * unit
    return [range(start, min(start + step, total)) for start in range(0, total, step)]


def spread(
    name: str, arguments: Json, ranges: Sequence[range], perform: Callable[[range], Any]
) -> Iterator[Any]:
    """`perform` on each range, or what parts.py's function of that name makes of it elsewhere."""
    common = {"name": name, "arguments": packed(arguments)}
    parts = [common | {"share": [each.start, each.stop]} for each in ranges]
    return map(
        unpacked,
        in_parts([Job(_TASK, part) for part in parts], lambda at: packed(perform(ranges[at]))),
    )
