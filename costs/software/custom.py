"""What custom instructions for some functions would give a whole program, by Amdahl's law."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sidelock.harness.errors import InputError, nearest, quoted

_FORM = re.compile(r"\s*([A-Za-z_.$][\w.$]*)\s*=\s*(\d{1,9}(?:\.\d+)?)\s*([xX]?)\s*")


class Custom(NamedTuple):
    function: str
    value: float
    is_factor: bool
    """The function gets `value` times faster; or else it takes `value` cycles a call."""


def parse_customs(texts: Sequence[str]) -> list[Custom]:
    customs = list(dict.fromkeys(map(_parse, texts)))
    for function, count in Counter(custom.function for custom in customs).items():
        if count > 1:
            raise InputError(f"gives {quoted(function)} {count} estimates", place="`customs`")
    return customs


def _parse(text: str) -> Custom:
    match = _FORM.fullmatch(text)
    if not match or float(match[2]) < 0.001:
        fix = "Write FUNCTION=4x for a speed-up, or FUNCTION=40 for its new cycles a call."
        raise InputError(f"{quoted(text)} is no estimate", place="`customs`", fix=fix)
    return Custom(match[1], float(match[2]), bool(match[3]))


def new_cycles(
    customs: Sequence[Custom], cycles: Mapping[str, float], calls: Mapping[str, float]
) -> dict[str, float]:
    """Of each function that is replaced. Its callees keep their own cycles."""
    running = [name for name, spent in cycles.items() if spent]
    replaced = {}
    for function, value, is_factor in customs:
        if function not in running:
            fix = nearest(function, running) or "If it was inlined, mark it noinline."
            raise InputError(f"the call never runs {quoted(function)}", place="`customs`", fix=fix)
        if not is_factor and not calls[function]:
            cause = f"{quoted(function)} runs, but is never entered at its start"
            raise InputError(cause, place="`customs`", fix=f"Give a speed-up: {function}=4x.")
        replaced[function] = cycles[function] / value if is_factor else calls[function] * value
    return replaced


def speed_up(cycles: Mapping[str, float], replaced: Mapping[str, float]) -> float:
    return sum(cycles.values()) / sum({**cycles, **replaced}.values())
