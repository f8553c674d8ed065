"""Counting the keys that fit without listing them: independent components multiply."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch, open_branch
from sidelock.attacks.recovery.effort import Effort, OutOfEffortError
from sidelock.attacks.recovery.methods import BORDERLINE
from sidelock.attacks.recovery.methods.product import common_bits
from sidelock.attacks.recovery.methods.sat import ComponentSolver
from sidelock.attacks.recovery.planning.knowledge import Component
from sidelock.attacks.recovery.verdict.check import Key

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

_LISTED_SOLUTIONS = 4096  # of one component: about a second of the solver's


@dataclass(frozen=True)
class Census:
    keys: int
    is_exact: bool
    """If not, `keys` is a lower bound."""
    fixed: dict[int, int]
    """Key-side bits that all of them are proved to share."""
    expected_log2: float
    """What the amount of evidence suggests."""


def take_census(search: "Search", key: Key, effort: Effort) -> Census:
    """`key` is one that fits."""
    root, evidence = search.root, search.evidence
    assert root
    knowledge, graph = root.knowledge, root.knowledge.graph
    components = [component for component in knowledge.whole if component.variables]
    # Every solution of the components extends to equally many keys (see Graph.peel).
    unknown = sum(graph.key_side) - sum(knowledge.schedule.known)
    equations = sum(len(graph.nodes[index].outputs) for index in knowledge.open_key_nodes)
    free_bits = unknown - equations - sum(component.freedom for component in components)
    is_sound = search.sample.has_every_pattern and not evidence.has_ties
    count, is_exact, fixed = 1 << free_bits, True, dict[int, int]()
    for component in sorted(components, key=lambda component: component.freedom):
        solutions, is_all, common = _survey(root, component, search, key, effort)
        count *= max(1, solutions)
        is_exact &= is_all
        fixed |= common
    branch = open_branch(knowledge.after(tuple(fixed)), root, fixed, set())
    assert branch, "bits that every solution shares contradict a key that fits"
    expected = free_bits + sum(max(0.0, component.surplus) for component in components)
    return Census(count if is_sound else 1, is_sound and is_exact, dict(branch.key), expected)


def _survey(
    root: Branch, component: Component, search: "Search", key: Key, effort: Effort
) -> tuple[int, bool, dict[int, int]]:
    """A number of the component's solutions, whether that is all, and the bits they all share."""
    if component.hardness > BORDERLINE and component.surplus <= 0:
        return 1, False, {}  # few solutions, which the search lists far sooner

    def fits(bits: tuple[bool, ...]) -> bool:
        effort.check()
        changed = dict(zip(component.variables, map(int, bits), strict=True))
        return not search.checker.objection({**key, **changed})

    solver = ComponentSolver(root, component, effort, set())
    solver.encode_more(1 << 20)
    is_complete = search.sample.has_every_observation and solver.has_every_observation
    found: list[tuple[bool, ...]] = []
    fixed: dict[int, int] = {}
    count, is_all = 0, False
    try:
        for bits in itertools.islice(solver.solutions(), _LISTED_SOLUTIONS):
            found.append(bits)
            count += is_complete
        if len(found) < _LISTED_SOLUTIONS:
            fixed, is_all = common_bits([(component.variables, found)]), is_complete
            # Ties join components, so that one solution could fit only beside another's.
            is_separate = not search.evidence.has_ties
            if not is_complete and is_separate and key.keys() >= set(component.variables):
                confirmed = [bits for bits in found if fits(bits)]
                # Under a key schedule, a rejected solution might fit if other key bits moved too.
                is_all = len(confirmed) == len(found) or not root.knowledge.open_key_nodes
                count = len(confirmed)
                fixed = common_bits([(component.variables, confirmed if is_all else found)])
        else:
            for position, variable in enumerate(component.variables):
                if all(bits[position] == found[0][position] for bits in found):
                    if other := solver.can_differ(position, found[0][position]):
                        found.append(other)
                    else:
                        fixed[variable] = int(found[0][position])
    except OutOfEffortError:
        is_all = False
    return count, is_all, fixed
