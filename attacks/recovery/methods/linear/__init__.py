"""Ranking keys by linear approximations (Matsui, EUROCRYPT 1993), many of them at once.

An approximation is a sum of known data, key bits and outer tables' outputs that is 0 more often
than not. The right key shows that bias over many observations. A flipped bit only weakens each sum
that it is in, by a known factor, so noisy readings count here like exact ones. The keys are tried
against exact values, likeliest first; none is ever ruled out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods import EASY, SMALL_BITS, SOLVER_HARDNESS, Move, hardness_of
from sidelock.attacks.recovery.methods.product import Sifter
from sidelock.attacks.recovery.methods.solving import easy_window
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.shortlist import Candidates

if TYPE_CHECKING:
    from sidelock.attacks.recovery.methods.linear.plan import LinearPlan
    from sidelock.attacks.recovery.search import Search

_FEWEST_OBSERVATIONS = 64  # below this, only a bias that a solver exploits better would show
_MOST_WORK_LOG2 = 37  # the forecast errs high, by about 6 bits beyond a minute's enumeration


@dataclass(frozen=True, kw_only=True)
class Approximating(Move):
    plan: "LinearPlan"

    def candidates(self, branch: Branch, search: "Search") -> Iterator[Candidates]:
        yield Candidates(keys=self._likeliest_first(branch, search))

    def _likeliest_first(self, branch: Branch, search: "Search") -> Iterator[Key]:
        from sidelock.attacks.recovery.methods.linear.beam import likely_spaces
        from sidelock.attacks.recovery.methods.linear.scores import Measurements

        sifter, seen = Sifter(branch, search), set()
        if not (enumerator := sifter.enumerator(self.variables)):
            return
        measured = {
            window: Measurements(window, search.population.deduced(branch, subcircuit.batch))
            for window, subcircuit in self.plan.subcircuits.items()
        }
        for space in likely_spaces(self.plan, measured, search.effort):
            for assignment in sifter.sifted_rows(self.variables, enumerator.survivors(space)):
                if (bits := tuple(assignment.values())) not in seen:
                    seen.add(bits)
                    yield assignment


def can_count(knowledge: Knowledge) -> bool:
    has_enough = max(knowledge.totals) >= _FEWEST_OBSERVATIONS
    return has_enough and any(map(knowledge.is_narrow, knowledge.graph.segments))


def approximations(knowledge: Knowledge) -> Approximating | None:
    if not can_count(knowledge):
        return None
    from sidelock.attacks.recovery.methods.linear.plan import best_plan

    if (plan := best_plan(knowledge.as_read)) is None or plan.work_log2 > _MOST_WORK_LOG2:
        return None
    if knowledge.as_read is not knowledge and not knowledge.checked_bits(plan.variables):
        return None  # nothing exact could pick the key out of its ranking
    return Approximating(
        name="linear and enumeration",
        is_exhaustive=False,
        variables=plan.variables,
        subcircuits=tuple(plan.subcircuits.values()),
        hardness=hardness_of(plan.work_log2),
        plan=plan,
    )


def before_a_stall(knowledge: Knowledge) -> Approximating | None:
    """A solver can stall on the hardest of the easy windows, where approximations are sure."""
    window = easy_window(knowledge)
    if not window or window.hardness <= SOLVER_HARDNESS or not can_count(knowledge):
        return None
    from sidelock.attacks.recovery.methods.filtering.plan import plan_for

    large = (component for component in window.components if component.freedom > SMALL_BITS)
    if all(component.fits_word and plan_for(knowledge, component) for component in large):
        return None
    move = approximations(knowledge)
    return move if move and move.hardness <= EASY else None
