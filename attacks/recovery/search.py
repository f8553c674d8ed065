"""A depth-first search that yields every key which fits the evidence, each once.

Each move takes a part of the evidence, lists all that it allows for some key bits, and goes on
from each candidate. A wrong candidate merely ends its branch. So when the search is exhausted,
no other key exists, and that rests on the evidence alone. A statistical move only tries likely
candidates first: an exhaustive one always follows it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sidelock.attacks.recovery.branch import Branch, open_branch
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.enumeration.sieve import Factor, Sieve
from sidelock.attacks.recovery.methods.product import Candidates
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.planning.planner import Move, moves
from sidelock.attacks.recovery.planning.population import Population
from sidelock.attacks.recovery.planning.sample import Sample
from sidelock.attacks.recovery.verdict.check import Checker, Key
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.evidence import Evidence


@dataclass(frozen=True)
class Stage:
    """One move on the way to the answer, for people to read."""

    method: str
    rounds: tuple[int, int] | None
    key_bits_before: int


Step = tuple[Branch, Stage, bool]
"""Where a move leads, how, and whether every key that fits lies that way."""


@dataclass(frozen=True)
class Division:
    """How a search shares its work with others that each take a cube: some key bits assumed."""

    delegate: Callable[[Move, bool], None] | None = None
    """Told of a long move, and whether it is the first. It may raise to end this search."""
    keys: Sequence[Key] = ()
    """Those that the cubes found. They are checked again."""
    used: Sequence[int] | None = None
    """If every cube was exhausted, the observations that ruled anything out."""


class Search:
    def __init__(
        self,
        evidence: Evidence,
        effort: Effort,
        seed: int,
        on_progress: Callable[[], None] | None = None,
        division: Division | None = None,
    ) -> None:
        self._division = division or Division()
        self._delegate = self._division.delegate
        self._seen: set[tuple[int, ...]] = set()
        self.effort = effort
        self.sample = Sample(evidence, seed)
        self.checker = Checker(evidence, effort)
        self.stages: list[Stage] = []
        """The moves to the latest key, or else of the deepest branch so far."""
        self.forced: dict[int, int] = {}
        """Key-side bits that every fitting key is proved to have."""
        self.deepest: Mapping[int, int] = {}
        """The most key-side bits that a branch has supposed and then searched on from."""
        self._used: set[int] = set()
        self._on_progress = on_progress or (lambda: None)
        graph = graph_of(evidence.circuit)
        self._sieve = Sieve(graph, self.sample.batches, self._used)
        self._population = Population(evidence, self.sample.batches)
        knowledge = Knowledge(graph, self.sample.batches, totals=self._population.totals)
        self.root = open_branch(knowledge, None, {}, self._used)

    @property
    def used(self) -> list[int]:
        """The observations that have ruled anything out. With no key found, they conflict."""
        return self.sample.clash or self.sample.sources(self._used)

    def keys(self, cube: Mapping[int, int] | None = None) -> Iterator[Key]:
        """`cube` keeps the search to these values of some unknown key-side variables."""
        for key in self._keys(cube or {}):
            # The likely keys come up again when all are listed.
            if (bits := tuple(key[variable] for variable in sorted(key))) not in self._seen:
                self._seen.add(bits)
                yield key

    def _keys(self, cube: Mapping[int, int]) -> Iterator[Key]:
        yield from (key for key in self._division.keys if not self.checker.objection(key))
        if self._division.used is not None:
            self._used.update(self._division.used)
        elif (root := self.root) and not self.sample.clash:
            deduced = [Stage("deduction", None, 0)] if root.key else []
            if cube:
                root = open_branch(root.knowledge.after(tuple(cube)), root, cube, self._used)
            if root:
                yield from self._explore(root, deduced, certain=not cube)

    def first_gain(self) -> Branch | None:
        """The first branch with key-side bits that fit the sample. The search goes no further."""
        if (root := self.root) is None or root.key:
            self.stages = [Stage("deduction", None, 0)]
            return root
        for move in moves(root.knowledge, self.effort.method):
            for later, stage, _ in self._play(root, move, [], certain=False):
                self.stages = [stage]
                return later
        return None

    def _explore(self, branch: Branch, path: list[Stage], certain: bool) -> Iterator[Key]:
        self.effort.check()
        knowledge = branch.knowledge
        if certain:
            self.forced |= branch.key
        if knowledge.is_complete:
            key = {v: branch.key[v] for v in knowledge.graph.circuit.key_variables}
            if objection := self.checker.objection(key):
                self._used.update(observation.number for observation in objection)
                self._sieve.prefer(objection)
            else:
                self.stages = path
                yield key
            return
        self.deepest = max(branch.key, self.deepest, key=len)
        for move in moves(knowledge, self.effort.method):
            if self._delegate and not self._seen and move.is_long:
                self._delegate(move, not any(stage.method != "deduction" for stage in path))
            for later, stage, is_certain in self._play(branch, move, path, certain):
                yield from self._explore(later, [*path, stage], is_certain)

    def _play(self, branch: Branch, move: Move, path: list[Stage], certain: bool) -> Iterator[Step]:
        knowledge = branch.knowledge
        candidates = Candidates(branch, self._sieve, self.effort, self._used)

        def onwards(assignment: Mapping[int, int], certain: bool) -> Iterator[Step]:
            after = knowledge.after(tuple(assignment))
            if later := open_branch(after, branch, assignment, self._used):
                yield later, _describe(move, knowledge, candidates.methods), certain

        if len(path) >= len(self.stages):
            self.stages = [*path, planned_stage(move, knowledge)]
            self._on_progress()
        if move.linear:
            for assignment in candidates.likely(move.linear, self._population):
                yield from onwards(assignment, certain=False)
            return
        for factors, is_all in candidates.products(move):
            is_only = is_all and all(len(assignments) == 1 for _, assignments in factors)
            if certain and is_all:
                self.forced |= common_bits(factors)
            for assignment in candidates.sifted(factors):
                yield from onwards(assignment, certain and is_only)


def common_bits(factors: list[Factor]) -> dict[int, int]:
    """The variables on which all of a factor's assignments agree."""
    return {
        variable: int(column[0])
        for variables, assignments in factors
        for variable, column in zip(variables, zip(*assignments, strict=True), strict=True)
        if len(set(column)) == 1
    }


def planned_stage(move: Move, knowledge: Knowledge) -> Stage:
    return _describe(move, knowledge, {"sat"} if move.components else set())


def _describe(move: Move, knowledge: Knowledge, methods: set[str]) -> Stage:
    ends = [
        end
        for c in move.components
        for subcircuit in c.subcircuits
        if subcircuit.nodes
        for end in subcircuit.rounds
    ]
    names = sorted(methods) + ["enumeration"] * bool(move.guessed)
    if move.linear:
        ends = [end for subcircuit in move.linear.subcircuits.values() for end in subcircuit.rounds]
        names = ["linear", "enumeration"]
    rounds = (min(ends), max(ends)) if ends else None
    return Stage(" and ".join(names), rounds, knowledge.key_bits_known)
