"""The solutions of one component, from a SAT solver.

Copies of a window share their key bits, as in chapter 5 of the embedded-security study. Leaving out
an observation only adds solutions, so the list always holds every assignment that fits.
"""

import math
from collections.abc import Iterator

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.planning.knowledge import Component
from sidelock.cnf_gen.encoding.clauses import Formula, Instance

_REDUNDANCY = 4  # bits of constraint for each free key bit: fewer or more both solve slower
_MAX_NODES = 20_000  # a larger formula solves slower than wrong keys are checked


class ComponentSolver:
    """Encodes a few observations, and more only if those leave many solutions."""

    def __init__(
        self, branch: Branch, component: Component, effort: Effort, used: set[int]
    ) -> None:
        self._branch, self._component, self._effort, self._used = branch, component, effort, used
        self._formula, self._shared = Formula(), dict[int, int]()
        graph = branch.knowledge.graph
        schedule = Instance(self._formula, graph, self._shared, branch.key)
        self._literals = [schedule.literal(2 * variable) for variable in component.variables]
        schedule.add_nodes(component.key_nodes)
        self._solver = effort.open_solver(self._formula)
        # Lane 0 of each batch, then lane 1 of each, and so on.
        batches = branch.knowledge.batches
        taking = {subcircuit.batch for subcircuit in component.subcircuits}
        self._waiting = sorted(
            (lane, at) for at in taking for lane in range(len(batches[at].observations))
        )
        self.observations = self._nodes = 0
        share = _REDUNDANCY * component.freedom / max(component.information, 1.0)
        self.encode_more(max(2, math.ceil(share * len(self._waiting))))

    @property
    def has_every_observation(self) -> bool:
        return not self._waiting

    def encode_more(self, count: int) -> None:
        knowledge = self._branch.knowledge
        graph = knowledge.graph
        for _ in range(count):
            if not self._waiting or (self._nodes > _MAX_NODES and self.observations >= 2):
                return
            lane, at = self._waiting.pop(0)
            batch, slices = knowledge.batches[at], self._branch.values[at]
            subcircuits = [
                subcircuit for subcircuit in self._component.subcircuits if subcircuit.batch == at
            ]
            nodes = {index for subcircuit in subcircuits for index in subcircuit.nodes}
            choices = [
                batch.choices[i] for i in sorted({i for p in subcircuits for i in p.choices})
            ]
            variables = {variable for index in nodes for variable in graph.variables_of[index]}
            variables |= {signal >> 1 for choice in choices for signal in choice.word}
            known = knowledge.deductions[at].known
            constants = {v: slices[v] >> lane & 1 for v in variables if known[v]}
            instance = Instance(self._formula, graph, self._shared, constants)
            instance.add_nodes(nodes)
            for choice in choices:
                instance.constrain(choice.word, choice.values[lane])
            self._used.add(batch.observations[lane].number)
            self.observations += 1
            self._nodes += len(nodes)

    def solutions(self) -> Iterator[tuple[bool, ...]]:
        """Every assignment of the component's variables that fits what is encoded, once."""
        found = 0
        while self._effort.solve(self._solver):
            bits = self._solver.values(self._literals)
            yield tuple(bits)
            signed = zip(self._literals, bits, strict=True)
            self._formula.add([-literal if bit else literal for literal, bit in signed])
            found += 1
            if found > 1 and found.bit_count() == 1:
                self.encode_more(self.observations)

    def can_differ(self, position: int, bit: bool) -> tuple[bool, ...] | None:
        """A solution not yet given in which one variable is not `bit`, if there is one."""
        literal = self._literals[position]
        if self._effort.solve(self._solver, [-literal if bit else literal]):
            return tuple(self._solver.values(self._literals))
        return None
