"""The solutions of one cluster, from a SAT solver."""

import math
from collections.abc import Iterator

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.planning.knowledge import Cluster
from sidelock.cnf_gen.encoding.clauses import Formula, Instance

_REDUNDANCY = 4  # bits of constraint for each free key bit: fewer or more both solve slower
_MAX_NODES = 20_000


class ClusterSolver:
    """Encodes a few observations, and more only if those leave many solutions."""

    def __init__(self, branch: Branch, cluster: Cluster, effort: Effort, used: set[int]) -> None:
        self._branch, self._cluster, self._effort, self._used = branch, cluster, effort, used
        self._formula, self._shared = Formula(), dict[int, int]()
        graph = branch.situation.graph
        schedule = Instance(self._formula, graph, self._shared, branch.key)
        self._literals = [schedule.literal(2 * variable) for variable in cluster.variables]
        schedule.add_nodes(cluster.key_nodes)
        self._solver = effort.open_solver(self._formula)
        # Lane 0 of each batch, then lane 1 of each, and so on.
        batches = branch.situation.batches
        taking = {piece.batch for piece in cluster.pieces}
        self._waiting = sorted(
            (lane, at) for at in taking for lane in range(len(batches[at].observations))
        )
        self.observations = self._nodes = 0
        share = _REDUNDANCY * cluster.freedom / max(cluster.information, 1.0)
        self.encode_more(max(2, math.ceil(share * len(self._waiting))))

    @property
    def has_every_observation(self) -> bool:
        return not self._waiting

    def encode_more(self, count: int) -> None:
        situation = self._branch.situation
        graph = situation.graph
        for _ in range(count):
            if not self._waiting or (self._nodes > _MAX_NODES and self.observations >= 2):
                return
            lane, at = self._waiting.pop(0)
            batch, slices = situation.batches[at], self._branch.values[at]
            pieces = [piece for piece in self._cluster.pieces if piece.batch == at]
            nodes = {index for piece in pieces for index in piece.nodes}
            choices = [batch.choices[i] for i in sorted({i for p in pieces for i in p.choices})]
            variables = {variable for index in nodes for variable in graph.variables_of[index]}
            variables |= {signal >> 1 for choice in choices for signal in choice.word}
            known = situation.deductions[at].known
            constants = {v: slices[v] >> lane & 1 for v in variables if known[v]}
            instance = Instance(self._formula, graph, self._shared, constants)
            instance.add_nodes(nodes)
            for choice in choices:
                instance.constrain(choice.word, choice.values[lane])
            self._used.add(batch.observations[lane].number)
            self.observations += 1
            self._nodes += len(nodes)

    def solutions(self) -> Iterator[tuple[bool, ...]]:
        """Every assignment of the cluster's variables that fits what is encoded, once."""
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
