"""What is known at one stage of an attack, values aside, and the sub-problems that it leaves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sidelock.attacks.recovery.planning.noise import ErrorSpread
from sidelock.attacks.recovery.planning.subcircuits import Subcircuit, novelty
from sidelock.attacks.recovery.planning.windows import Windows
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.circuit.graph import Graph, components
from sidelock.cnf_gen.evidence import Batch, Evidence

WORD_BITS = 64
"""Filtering and linear attacks keep a partial key in one machine word."""


@dataclass(frozen=True, eq=False)
class Component:
    """Subcircuits that share key bits, with the part of the key schedule that joins them."""

    subcircuits: tuple[Subcircuit, ...]
    key_nodes: tuple[int, ...]
    variables: tuple[int, ...]
    """The unknown key-side variables, which a solution assigns."""
    freedom: int
    """How many bits of those the key schedule leaves free."""
    information: float

    @property
    def surplus(self) -> float:
        """The expected log2 of the number of solutions; 0 or less means about one."""
        return self.freedom - self.information

    @property
    def fits_word(self) -> bool:
        """Whether filtering can take it: its key bits are few, and no schedule ties them."""
        return not self.key_nodes and len(self.variables) <= WORD_BITS

    @property
    def hardness(self) -> float:
        return max((subcircuit.hardness for subcircuit in self.subcircuits), default=0.0)


class Knowledge:
    """Batches of observations, and the key-side variables that are known.

    What one batch tells about the key is passed on to the others until nothing more follows.
    `passes` lists that work in order: a batch's index, and its deduction before and after.
    `totals` says how many observations each batch stands for, and `biases` how far its noisy
    readings can be trusted, if they are to be used. `evidence` is None in a forecast.
    """

    def __init__(
        self,
        graph: Graph,
        batches: Sequence[Batch],
        earlier: "Knowledge | None" = None,
        assigned: Sequence[int] = (),
        totals: Sequence[int] = (),
        biases: Sequence[Mapping[int, float]] = (),
        evidence: Evidence | None = None,
    ) -> None:
        self.graph, self.batches = graph, batches
        self.evidence: Evidence | None = earlier.evidence if earlier else evidence
        self._biases: Sequence[Mapping[int, float]] = earlier._biases if earlier else biases
        self.noise: dict[int, ErrorSpread] = {}
        """By batch. Only `as_read` has any."""
        self.totals: Sequence[int] = (
            earlier.totals if earlier else totals or [len(batch.observations) for batch in batches]
        )
        self.schedule: Deduction = earlier.schedule if earlier else Deduction(graph)
        self.schedule = self.schedule.given(assigned)
        self.deductions: list[Deduction] = (
            earlier.deductions[:] if earlier else [Deduction(graph) for _ in batches]
        )
        self.passes: list[tuple[int, Deduction, Deduction]] = []
        self._later: dict[tuple[int, ...], Knowledge] = {}
        shared, stale = list(assigned), list(range(len(batches)))
        while stale:
            at = stale.pop(0)
            before = self.deductions[at]
            after = self.deductions[at] = before.given([*batches[at].slices, *shared])
            self.passes.append((at, before, after))
            if news := [
                v for v in after.learnt if graph.key_side[v] and not self.schedule.known[v]
            ]:
                self.schedule.learn(news)
                shared += news
                stale = [other for other in range(len(batches)) if other != at]

    def after(self, variables: tuple[int, ...]) -> "Knowledge":
        """What is known once these key-side variables are known too."""
        if variables not in self._later:
            self._later[variables] = Knowledge(self.graph, self.batches, self, variables)
        return self._later[variables]

    @cached_property
    def as_read(self) -> "Knowledge":
        """With noisy readings taken as known too. That suits a ranking, and proves nothing."""
        if not any(self._biases):
            return self
        other, key_side = Knowledge(self.graph, self.batches, self), self.graph.key_side
        for at, (exact, biases) in enumerate(zip(self.deductions, self._biases, strict=True)):
            read = {v: bias for v, bias in biases.items() if not exact.known[v]}
            later = exact.given(read)
            # Key bits would differ from one observation to the next. Guessing takes such leaks.
            if read and not any(key_side[v] for v in later.learnt[len(exact.learnt) :]):
                other.deductions[at] = later
                other.noise[at] = ErrorSpread(read, later.steps[len(exact.steps) :])
        return other

    @cached_property
    def key_bits_known(self) -> int:
        return sum(self.schedule.known[variable] for variable in self.graph.circuit.key_variables)

    @property
    def is_complete(self) -> bool:
        return self.key_bits_known == len(self.graph.circuit.key_variables)

    @cached_property
    def windows(self) -> list[Windows]:
        return [Windows(at, batch, self.deductions[at]) for at, batch in enumerate(self.batches)]

    def basis(self, segment: frozenset[int], given: Iterable[int] = ()) -> tuple[int, ...]:
        """Few variables which, once guessed, settle a segment of the key."""
        if not self.graph.key_nodes:
            wanted = [v for v in self.graph.circuit.key_variables if v in segment]
            assumed = set(given)
            return tuple(v for v in wanted if not self.schedule.known[v] and v not in assumed)
        return _basis(self.graph, segment, frozenset((*self.schedule.learnt, *given)))

    def is_narrow(self, segment: frozenset[int]) -> bool:
        """Whether what is open of it fits a word, and the rounds get its bits by wiring alone."""
        if not segment.isdisjoint(self.graph.scheduled):
            return False
        own = segment.intersection(self.graph.circuit.key_variables)
        unknown = {variable for variable in own if not self.schedule.known[variable]}
        return 0 < len(unknown) <= WORD_BITS and unknown == set(self.basis(segment))

    def checked_bits(self, variables: tuple[int, ...]) -> int:
        """How many bits of the observations can be compared once the variables are guessed."""
        pairs = zip(self.batches, self.deductions, self.after(variables).deductions, strict=True)
        return sum(
            len(batch.observations) * step.fresh.count(False)
            for batch, before, after in pairs
            for step in after.steps[len(before.steps) :]
        )

    def components(self, subcircuits: Sequence[Subcircuit]) -> list[Component]:
        graph, known = self.graph, self.schedule.known
        pinned = known[:]
        for subcircuit in subcircuits:
            for variable in subcircuit.key_variables:
                pinned[variable] = 1
        nodes = graph.peel(self.open_key_nodes, pinned)
        unknown = [subcircuit.key_variables for subcircuit in subcircuits]
        unknown += [frozenset(v for v in graph.variables_of[i] if not known[v]) for i in nodes]
        found = []
        for members in components(unknown):
            own = tuple(subcircuits[at] for at in members if at < len(subcircuits))
            key_nodes = tuple(
                nodes[at - len(subcircuits)] for at in members if at >= len(subcircuits)
            )
            variables = tuple(sorted({variable for at in members for variable in unknown[at]}))
            equations = sum(len(graph.nodes[index].outputs) for index in key_nodes)
            news = zip(own, novelty(own), strict=True)
            information = sum(len(self.batches[p.batch].observations) * bits for p, bits in news)
            found.append(
                Component(own, key_nodes, variables, len(variables) - equations, information)
            )
        return found

    @cached_property
    def open_key_nodes(self) -> list[int]:
        return [index for index in self.graph.key_nodes if not self.schedule.resolved[index]]

    @cached_property
    def whole(self) -> list[Component]:
        """Components that leave out nothing of these batches."""
        return self.components(
            [subcircuit for window in self.windows for subcircuit in window.whole]
        )


def open_bits(schedule: Deduction) -> int:
    """How many bits of the key the known variables leave free."""
    graph = schedule.graph
    unknown = sum(graph.key_side) - sum(schedule.known)
    nodes = (graph.nodes[index] for index in graph.key_nodes if not schedule.resolved[index])
    return max(0, unknown - sum(len(node.outputs) for node in nodes))


@lru_cache(maxsize=64)
def _basis(graph: Graph, segment: frozenset[int], known: frozenset[int]) -> tuple[int, ...]:
    """Through a key schedule. Most leaks tell nothing of that, and so share the answer."""
    wanted = segment.intersection(graph.circuit.key_variables)
    schedule, guessed = Deduction(graph).given(known), []
    while not all(schedule.known[variable] for variable in wanted):
        gaps = (
            [v for v in wire if not schedule.known[v] and v in segment] for wire in graph.key_wires
        )
        # The nearest wire to being known: a round key, where the leak is at that round.
        for variable in min(filter(None, gaps), key=len):
            if not schedule.known[variable]:
                guessed.append(variable)
                schedule.learn([variable])
    return tuple(guessed)
