"""What the forgery search says of a scheme."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

Settings = dict[str, bool | int | str]
ClaimStatus = Literal["proved", "failed", "undecided"]


class Tampering(TypedDict):
    place: str
    answer: str


class AttackStep(TypedDict):
    step: int
    operation: str
    target: int | None
    call: str
    tampering: list[Tampering]
    writes: list[str]


class Gain(TypedDict, total=False):
    """What one replay achieved, in hex: wrong data, or two words under one pad."""

    given: str
    due: str | None
    under_one_pad: list[str]


class Replays(Gain):
    accepted: int
    trials: int


class DecidedClaim(TypedDict):
    name: str
    status: ClaimStatus


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    status: Literal["forged", "none_found", "undecided"]
    reason: str
    about: str | None = None
    settings: Settings = field(default_factory=dict)
    promise: str | None = None
    goal: str | None = None
    """The goal that the attack meets."""
    attack: list[AttackStep] = field(default_factory=list)
    shortest: bool = False
    """Whether every shorter sequence of operations was ruled out."""
    replayed: bool = False
    replays: Replays | None = None
    bound: dict[str, int] | None = None
    """The sizes within which the search was exhaustive and found nothing."""
    adversary: list[str] = field(default_factory=list)
    claims: list[DecidedClaim] = field(default_factory=list)
    """What Z3 decided of the scheme besides."""
    runs: int = 0
