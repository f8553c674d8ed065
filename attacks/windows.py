"""What a window of rounds says about the key, given which of its signals are known.

Nothing here reads a value, so the same analysis plans a real attack and estimates one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sidelock.cnf_gen.deduce import Deduction
from sidelock.cnf_gen.evidence import Batch, masked
from sidelock.cnf_gen.graph import components
from sidelock.cnf_gen.nodes import Lookup, Xor


@dataclass(frozen=True, eq=False)
class Piece:
    """Nodes and one_of values that unknown data joins into one constraint on the key."""

    batch: Batch
    nodes: frozenset[int]
    choices: frozenset[int]
    key_variables: frozenset[int]
    rounds: tuple[int, int]
    information: float
    """Bits of constraint in each observation: equations less unknown data."""
    hardness: float
    """Table outputs that the evidence reaches from neither side, per bit of constraint.

    Four DES rounds between full states score 1, and five score 1.5.
    """

    @property
    def span(self) -> int:
        return self.rounds[1] - self.rounds[0] + 1


def novelty(pieces: Sequence[Piece]) -> list[float]:
    """Each piece's information, less that of the earlier ones inside it."""
    news: list[float] = []
    for piece in pieces:
        inside = (
            bits
            for inner, bits in zip(pieces, news, strict=False)
            if inner.batch is piece.batch
            and inner.nodes <= piece.nodes
            and inner.choices <= piece.choices
        )
        news.append(max(0.0, piece.information - sum(inside)))
    return news


class Windows:
    """The pieces of one batch of observations, after all that can be deduced has been."""

    def __init__(self, batch: Batch, deduction: Deduction) -> None:
        self.batch, self.deduction = batch, deduction
        self._graph, known = deduction.graph, deduction.known
        self._choices = [
            sorted({x >> 1 for x, _ in masked(word, values[0].mask) if not known[x >> 1]})
            for word, values in batch.choices
        ]
        self._pinned = bytearray(
            (int.from_bytes(known) | int.from_bytes(self._graph.key_side)).to_bytes(len(known))
        )
        for variables in self._choices:
            for variable in variables:
                self._pinned[variable] = 1
        self._by_span: list[list[Piece]] = []

    @cached_property
    def _anchors(self) -> set[int]:
        """The rounds in which an open node meets known data. A window ends in two of them."""
        graph, resolved = self._graph, self.deduction.resolved
        chosen = (variable for variables in self._choices for variable in variables)
        data = (v for v in (*self.deduction.learnt, *chosen) if not graph.key_side[v])
        return {graph.nodes[i].round for v in data for i in graph.touching[v] if not resolved[i]}

    def of_span(self, span: int) -> list[Piece]:
        """The pieces that take this many rounds, and that tell more than shorter ones do."""
        while len(self._by_span) <= span:
            length = len(self._by_span)
            starts = [
                first for first in sorted(self._anchors) if first + length - 1 in self._anchors
            ]
            windows = [range(first, first + length) for first in starts] if length else [range(0)]
            shorter = [piece for pieces in self._by_span for piece in pieces]
            found = [p for window in windows for p in self._pieces(window) if p.key_variables]
            news = novelty([*shorter, *found])[len(shorter) :]
            self._by_span.append([p for p, bits in zip(found, news, strict=True) if bits > 0.01])
        return self._by_span[span]

    @cached_property
    def whole(self) -> list[Piece]:
        """Pieces that leave nothing out: a key fits these just if it fits the observation."""
        return self._pieces(list(self._graph.rounds))

    def _pieces(self, rounds: Sequence[int]) -> list[Piece]:
        graph, known, resolved = self._graph, self.deduction.known, self.deduction.resolved
        window = (i for r in rounds for i in graph.rounds.get(r, ()) if not resolved[i])
        nodes = graph.peel(window, self._pinned)
        unknown = [[v for v in graph.variables_of[i] if not known[v]] for i in nodes]
        unknown += self._choices
        data = [[v for v in variables if not graph.key_side[v]] for variables in unknown]
        pieces = []
        for members in components(data):
            own = [nodes[at] for at in members if at < len(nodes)]
            choices = [at - len(nodes) for at in members if at >= len(nodes)]
            variables = {v for at in members for v in unknown[at]}
            if variables:
                pieces.append(self._describe(own, choices, variables))
        return pieces

    def _describe(self, nodes: list[int], choices: list[int], variables: set[int]) -> Piece:
        graph = self._graph
        key_variables = frozenset(v for v in variables if graph.key_side[v])
        information: float = len(key_variables) - len(variables)
        information += sum(len(graph.nodes[index].outputs) for index in nodes)
        for at in choices:
            options = max(len(value.options) for value in self.batch.choices[at].values)
            information += max(0.0, len(self._choices[at]) - math.log2(options))
        rounds = [graph.nodes[index].round for index in nodes] or [0]
        hardness = self._unreached_bits(nodes) / information if information > 0 else math.inf
        return Piece(
            self.batch,
            frozenset(nodes),
            frozenset(choices),
            key_variables,
            (min(rounds), max(rounds)),
            information,
            hardness,
        )

    def _unreached_bits(self, nodes: list[int]) -> int:
        graph, pinned = self._graph, self._pinned
        # A variable is reached if it is pinned, or is the XOR of pinned ones.
        reached = set()
        for index in nodes:
            if isinstance(graph.nodes[index], Xor):
                open_variables = [v for v in graph.variables_of[index] if not pinned[v]]
                if len(open_variables) == 1:
                    reached.add(open_variables[0])
        used = {
            v
            for i in nodes
            if not isinstance(graph.nodes[i], Lookup)
            for v in graph.variables_of[i]
        }
        bits = 0
        for index in nodes:
            if isinstance(node := graph.nodes[index], Lookup):
                inputs = graph.variables_of[index][: len(node.inputs)]
                outputs = [v for v in node.outputs if pinned[v] or v in used] or node.outputs
                if not any(all(pinned[v] or v in reached for v in s) for s in (inputs, outputs)):
                    bits += len(node.outputs)
        return bits
