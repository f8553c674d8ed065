"""The ways to find candidates for key bits, and the one interface that they share.

A method is a function from `Knowledge` to a `Move`, or to None where it does not apply. It reads
the structure of the evidence and no value, so the same code plans an attack and forecasts one, and
it puts off NumPy and numba until it has work for them. `planning.planner.METHODS` lists them.

A move then yields candidates. Those of an exhaustive move must include every assignment that fits,
since verdicts rest on that. A ranked move may miss the key: it can only cost time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import CubeSplit
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit
from sidelock.attacks.recovery.verdict import Stage
from sidelock.attacks.recovery.verdict.shortlist import Candidates, Shortlist

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

EASY, BORDERLINE = 1.0, 2.0
"""The hardness up to which a solver usually takes seconds, and up to which it is worth a try."""
SOLVER_HARDNESS = 0.5  # up to here the solver is done before NumPy has loaded

SMALL_BITS = 16  # one bit-sliced pass tries this many bits
QUICK_BITS = 26  # a second or two


@dataclass(frozen=True, kw_only=True)
class Move(ABC):
    """An estimate of the work to settle some key-side variables, and the way to do it."""

    name: str
    is_exhaustive: bool
    variables: tuple[int, ...] = ()
    subcircuits: tuple[Subcircuit, ...] = ()
    """The evidence that it works from, unless that is all of it."""
    hardness: float = 0.0
    work_log2: float = 0.0
    """Of the keys that it enumerates."""
    blind_bits: float = 0.0
    """log2 of the number of candidates that only later moves can tell apart."""

    @abstractmethod
    def candidates(self, branch: Branch, search: "Search") -> Iterator[Candidates | None]:
        """Some at a time; and None where it has nothing new, but others could have a turn."""

    @property
    def split(self) -> CubeSplit | None:
        """How to share it out, if it is long enough for that."""
        return None

    def stage(self, knowledge: Knowledge, name: str | None = None) -> Stage:
        ends = [end for each in self.subcircuits if each.nodes for end in each.rounds]
        return Stage(
            method=name or self.name,
            rounds=[min(ends), max(ends)] if ends else None,
            key_bits_before=knowledge.key_bits_known,
        )


@dataclass(frozen=True, kw_only=True)
class Weighing(Move):
    """A move to whole keys. No forecast tells these apart, so they take turns by CPU time."""

    is_exhaustive: bool = False
    """Its shortlists say how much they leave out."""
    weight: float = 1.0
    """Its seconds count this many times. One whose turns grow must wait to afford the next."""
    delay: float = 0.0
    """The seconds that it is taken to have had already."""
    is_long_shot: bool = False
    """Whether it starts as if a turn had failed."""

    @abstractmethod
    def candidates(self, branch: Branch, search: "Search") -> Iterator[Shortlist | None]: ...


def hardness_of(work_log2: float) -> float:
    return EASY if work_log2 <= QUICK_BITS else BORDERLINE
