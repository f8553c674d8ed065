"""The windows of rounds that are worth cutting out for one batch of observations."""

from collections.abc import Iterable
from functools import cached_property

from sidelock.attacks.recovery.planning.subcircuits import (
    OpenChoice,
    Subcircuit,
    novelty,
    window_subcircuits,
)
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.evidence import Batch, masked


class Windows:
    """`deduction` is all that follows from the batch and the known key bits."""

    def __init__(self, position: int, batch: Batch, deduction: Deduction) -> None:
        self._position, self._deduction, self._graph = position, deduction, deduction.graph
        self._known = frozenset(deduction.learnt)
        self._choices = tuple(
            OpenChoice(
                tuple(
                    sorted({x >> 1 for x, _ in masked(word, values[0].mask)} - self._known - {0})
                ),
                max(len(value.options) for value in values),
            )
            for word, values in batch.choices
        )
        self._known_by_round: dict[int, frozenset[int]] = {}
        self._by_span: list[list[Subcircuit]] = []

    @cached_property
    def _anchors(self) -> list[int]:
        """The rounds in which an open node meets known data. A window ends in two of them."""
        graph, resolved = self._graph, self._deduction.resolved
        data = self._known.union(*(choice.variables for choice in self._choices))
        nodes = {i for v in data if not graph.key_side[v] for i in graph.touching[v]}
        return sorted({graph.nodes[index].round for index in nodes if not resolved[index]})

    def of_span(self, span: int) -> list[Subcircuit]:
        """The subcircuits that take this many rounds, and that easier ones do not cover."""
        while len(self._by_span) <= span:
            length = len(self._by_span)
            starts = [first for first in self._anchors if first + length - 1 in self._anchors]
            windows = [range(first, first + length) for first in starts] if length else [range(0)]
            found = (subcircuit for window in windows for subcircuit in self._subcircuits(window))
            self._by_span.append([subcircuit for subcircuit in found if self._is_news(subcircuit)])
        return self._by_span[span]

    def _is_news(self, subcircuit: Subcircuit) -> bool:
        shorter = (inner for subcircuits in self._by_span for inner in subcircuits)
        easier = [
            p for p in shorter if p.hardness <= subcircuit.hardness and subcircuit.contains(p)
        ]
        return bool(subcircuit.key_variables) and novelty([*easier, subcircuit])[-1] > 0.01

    @cached_property
    def whole(self) -> list[Subcircuit]:
        """Subcircuits that leave nothing out: a key fits these just if it fits the observation."""
        return self._subcircuits(self._graph.rounds)

    def _subcircuits(self, rounds: Iterable[int]) -> list[Subcircuit]:
        for number in rounds:
            if number not in self._known_by_round:
                variables = self._graph.round_variables.get(number, frozenset())
                self._known_by_round[number] = variables & self._known
        window = tuple((number, self._known_by_round[number]) for number in rounds)
        return window_subcircuits(self._graph, self._position, window, self._choices)
