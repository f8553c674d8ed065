"""Which solver an attack uses, and how long an optional part of it may take.

The harness enforces the real budget by killing the process. This softer limit lets an attack
give up on a refinement, such as a smaller conflict, and still report what it has.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sidelock.cnf_gen.encoding.clauses import Formula
    from sidelock.cnf_gen.solvers import Solver

_CONFLICTS_BETWEEN_LOOKS = 3000  # at the clock: about a tenth of a second


class OutOfEffortError(Exception):
    pass


@dataclass(frozen=True)
class CubeSplit:
    """The variables that the cubes of a long move fix."""

    variables: tuple[int, ...]
    is_enumeration: bool
    """If not, it is a formula, whose cubes may be no easier than the whole."""


@dataclass(frozen=True)
class Effort:
    solver: str
    deadline: float | None = None
    """In the process's CPU time, so that a busy machine changes no answer."""
    method: str = "auto"
    """With "sat", the solver does all that deduction leaves."""
    threads: int = 1

    def limited_to(self, seconds: float) -> "Effort":
        """Never beyond its own deadline."""
        return replace(self, deadline=min(time.process_time() + seconds, self.deadline or math.inf))

    def check(self) -> None:
        if self.deadline is not None and time.process_time() > self.deadline:
            raise OutOfEffortError

    def open_solver(self, formula: "Formula") -> "Solver":
        from sidelock.cnf_gen.solvers import open_solver

        return open_solver(self.solver, formula)

    def solve(self, solver: "Solver", assumptions: Sequence[int] = ()) -> bool:
        conflicts = None if self.deadline is None else _CONFLICTS_BETWEEN_LOOKS
        while True:
            self.check()
            if (answer := solver.solve(assumptions, conflicts)) is not None:
                return answer
