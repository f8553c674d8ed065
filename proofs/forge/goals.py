"""What counts as a break."""

from collections.abc import Callable, Sequence
from typing import Any

from sidelock.proofs.schemes.contracts import Delivery

FORGERY, FABRICATION, PAD_REUSE = "forgery", "fabrication", "pad-reuse"

MEANINGS = {
    FORGERY: "the program is given other data than is due, with no alarm",
    FABRICATION: "the program is given data that the line or channel never held, with no alarm",
    PAD_REUSE: "one pad encrypts two different words",
}

# What --goal takes. Every fabrication is a forgery.
CHOICES = {"any": (FORGERY, PAD_REUSE)} | {goal: (goal,) for goal in MEANINGS}


def breaks(goal: str, delivery: Delivery, value: Callable[[Any], object]) -> bool:
    """Whether a delivery meets the goal, where `value` makes a word fit to compare."""
    allowed: Sequence[Sequence[Any]] = delivery.genuine
    if goal == FORGERY:
        allowed = [] if delivery.due is None else [delivery.due]
    given = list(map(value, delivery.data))
    return goal != PAD_REUSE and all(list(map(value, data)) != given for data in allowed)
