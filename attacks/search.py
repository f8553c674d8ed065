"""A depth-first search that yields every key which fits the evidence, each once.

Each move takes a part of the evidence, lists all that it allows for some key bits, and goes on
from each candidate. A wrong candidate merely ends its branch. So when the search is exhausted,
no other key exists, and that rests on the evidence alone.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sidelock.attacks.branch import Branch, open_branch
from sidelock.attacks.check import Checker, Key
from sidelock.attacks.cluster_solver import ClusterSolver
from sidelock.attacks.effort import Effort
from sidelock.attacks.sample import Sample
from sidelock.attacks.sieve import Factor, Sieve, product_slices
from sidelock.attacks.situation import Situation
from sidelock.attacks.strategy import SMALL_BITS, Move, last_resort, promising_move
from sidelock.cnf_gen.evidence import Evidence
from sidelock.cnf_gen.graph import graph_of
from sidelock.cnf_gen.lanes import lowest_lane

_LISTED_SOLUTIONS = 256
_MAX_BATCH = 1024


@dataclass(frozen=True)
class Stage:
    """One move on the way to the answer, for people to read."""

    method: str
    rounds: tuple[int, int] | None
    key_bits_before: int


class Search:
    def __init__(
        self,
        evidence: Evidence,
        effort: Effort,
        seed: int,
        on_progress: Callable[[], None] | None = None,
    ) -> None:
        self.effort = effort
        self.sample = Sample(evidence, seed)
        self.checker = Checker(evidence, effort)
        self.stages: list[Stage] = []
        """The moves to the latest key, or else of the deepest branch so far."""
        self.forced: dict[int, int] = {}
        """Key-side bits that every fitting key is proved to have."""
        self._used: set[int] = set()
        self._on_progress = on_progress or (lambda: None)
        graph = graph_of(evidence.circuit)
        self._sieve = Sieve(graph, self.sample.batches, self._used)
        self.root = open_branch(Situation(graph, self.sample.batches), None, {}, self._used)

    @property
    def used(self) -> list[int]:
        """The observations that have ruled anything out. With no key found, they conflict."""
        return self.sample.clash or self.sample.sources(self._used)

    def keys(self) -> Iterator[Key]:
        if self.root and not self.sample.clash:
            deduced = [Stage("deduction", None, 0)] if self.root.key else []
            yield from self._explore(self.root, deduced, certain=True)

    def _explore(self, branch: Branch, path: list[Stage], certain: bool) -> Iterator[Key]:
        self.effort.check()
        situation = branch.situation
        if certain:
            self.forced |= branch.key
        if situation.is_complete:
            key = {v: branch.key[v] for v in situation.graph.circuit.key_variables}
            if objection := self.checker.objection(key):
                self._used.update(observation.number for observation in objection)
                self._sieve.prefer(objection)
            else:
                self.stages = path
                yield key
            return
        move = promising_move(situation) or last_resort(situation)
        path = [*path, _describe(move, situation)]
        if len(path) > len(self.stages):
            self.stages = path
            self._on_progress()
        for factors, is_all in self._candidates(branch, move):
            variables = tuple(variable for variables, _ in factors for variable in variables)
            is_only = is_all and all(len(assignments) == 1 for _, assignments in factors)
            if certain and is_all:
                self.forced |= common_bits(factors)
            for assignment in self._sifted(branch, factors):
                if later := open_branch(situation.after(variables), branch, assignment, self._used):
                    yield from self._explore(later, path, certain and is_only)

    def _candidates(self, branch: Branch, move: Move) -> Iterator[tuple[list[Factor], bool]]:
        """Products that together hold all that the move allows; and whether one holds it all."""
        factors: list[Factor] = []
        streams = []
        for cluster in move.clusters:
            solutions = ClusterSolver(branch, cluster, self.effort, self._used).solutions()
            # Listing a large cluster would take an UNSAT proof, which a checked key makes needless.
            wanted = _LISTED_SOLUTIONS if cluster.freedom <= SMALL_BITS else 1
            first = list(itertools.islice(solutions, wanted))
            if not first:
                return
            if len(first) < wanted:
                factors.append((cluster.variables, first))
            else:
                streams.append((cluster.variables, itertools.chain(first, solutions)))
        if len(streams) <= 1:
            factors += (((variable,), [(0,), (1,)]) for variable in move.guessed)
        if not streams:
            yield factors, True
            return
        # Any further stream is left to a later move.
        variables, stream = streams[-1]
        for taken in itertools.count():
            batch = list(itertools.islice(stream, min(1 + taken * taken // 4, _MAX_BATCH)))
            if not batch:
                return
            yield [(variables, batch), *factors], False

    def _sifted(self, branch: Branch, factors: list[Factor]) -> Iterator[Mapping[int, int]]:
        for slices, ones in product_slices(factors):
            self.effort.check()
            alive, sifted_at = ones, -1
            while alive:
                # Sift again whenever the full check has taught the sieve something.
                if alive & alive - 1 and sifted_at != self._sieve.lessons:
                    sifted_at = self._sieve.lessons
                    alive = self._sieve.survivors(branch.key, slices, ones, alive)
                    continue
                lane = lowest_lane(alive)
                alive ^= 1 << lane
                yield {variable: bits >> lane & 1 for variable, bits in slices.items()}


def common_bits(factors: list[Factor]) -> dict[int, int]:
    """The variables on which all of a factor's assignments agree."""
    return {
        variable: int(column[0])
        for variables, assignments in factors
        for variable, column in zip(variables, zip(*assignments, strict=True), strict=True)
        if len(set(column)) == 1
    }


def _describe(move: Move, situation: Situation) -> Stage:
    ends = [end for c in move.clusters for piece in c.pieces if piece.nodes for end in piece.rounds]
    methods = ["sat"] * bool(move.clusters) + ["enumeration"] * bool(move.guessed)
    rounds = (min(ends), max(ends)) if ends else None
    return Stage(" and ".join(methods), rounds, situation.key_bits_known)
