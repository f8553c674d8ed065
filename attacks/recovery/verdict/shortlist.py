"""What a method yields: candidates for some key bits, or a shortlist of whole keys."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sidelock.attacks.recovery.verdict import Stage
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.fit import Meter, Raised


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """By default they claim nothing of the keys that they lack."""

    keys: Iterable[Key]
    count: int | None = None
    """How many meet the hard constraints, if that is proved."""
    fixed: Mapping[int, int] = field(default_factory=dict)
    """Key-side bits that all of those are proved to have."""
    stages: Sequence[Stage] = ()


@dataclass(frozen=True)
class FaultSupport:
    """Why faults speak for a key."""

    key: Key
    tried: float
    """It is one of at most this many that were chosen without a look at the device's inputs."""
    doubt: float
    """A bound on the chance that the faults alone mislead."""
    is_disputed: bool = False
    """Whether some faults speak for key bits that it does not have."""


@dataclass(frozen=True, kw_only=True)
class Shortlist(Candidates):
    """Whole keys that passed the checker, with what the judge needs to weigh them."""

    keys: Sequence[Key]
    unlisted: float = 0.0
    """The likelihood of the keys that are neither listed nor cut, over the best listed one's."""
    cut_share: float = 1.0
    """A bound on the chance that the method cut the true key."""
    raised: Raised = field(default_factory=dict)
    """The rates of errors that those two figures suppose."""
    at_least: int = 0
    """Without a count, this many keys are proved to fit."""
    expected_log2: float | None = None
    """Of the number that the amount of evidence suggests, if that is far more."""
    used: list[int] | None = None
    """With a count of 0, the observations that it rests on, if the method knows."""
    is_last: bool = False
    """Whether it weighs every key by all the evidence, so that no later one can say more."""
    is_cumulative: bool = False
    """Whether it says all that the earlier ones did."""
    tried: float = math.inf
    """At most this many keys were compared with a ciphertext; infinite for a solver."""
    support: FaultSupport | None = None

    def including(self, others: Sequence[Key], meter: Meter) -> "Shortlist":
        keys = [*self.keys, *(key for key in others if key not in self.keys)]
        return replace(self, keys=sorted(keys, key=lambda key: -meter.fit(key).log_likelihood({})))

    def unproved(self) -> "Shortlist":
        """For a method that supposed some bits: its keys fit, and nothing else follows."""
        return replace(self, cut_share=1.0, count=None, fixed={}, is_last=False)


def every_key(keys: Sequence[Key], stages: Sequence[Stage]) -> Shortlist:
    """For checked keys, once all others are ruled out."""
    common = {v: b for v, b in keys[0].items() if all(k[v] == b for k in keys)} if keys else {}
    return Shortlist(keys=list(keys), cut_share=0.0, count=len(keys), fixed=common, stages=stages)


def one_stage(method: str, key_bits_before: int = 0) -> list[Stage]:
    return [Stage(method=method, rounds=None, key_bits_before=key_bits_before)]
