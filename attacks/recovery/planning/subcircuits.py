"""What a window of rounds says about the key, given which of its signals are known.

Nothing here reads a value, so the same analysis plans a real attack and estimates one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from sidelock.cnf_gen.circuit.graph import Graph, components
from sidelock.cnf_gen.circuit.nodes import Lookup, Xor


class OpenChoice(NamedTuple):
    """The unknown variables of a one_of value, and the most options that it has."""

    variables: tuple[int, ...]
    options: int


@dataclass(frozen=True, eq=False)
class Subcircuit:
    """Nodes and one_of values that unknown data joins into one constraint on the key."""

    batch: int
    """Which of the batches it belongs to."""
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

    def contains(self, other: "Subcircuit") -> bool:
        same_batch = self.batch == other.batch
        return same_batch and other.nodes <= self.nodes and other.choices <= self.choices


def novelty(subcircuits: Sequence[Subcircuit]) -> list[float]:
    """Each subcircuit's information, less that of the earlier ones inside it."""
    news: list[float] = []
    for subcircuit in subcircuits:
        inside = (
            bits
            for inner, bits in zip(subcircuits, news, strict=False)
            if subcircuit.contains(inner)
        )
        news.append(max(0.0, subcircuit.information - sum(inside)))
    return news


@lru_cache(maxsize=1024)
def window_subcircuits(
    graph: Graph,
    batch: int,
    window: tuple[tuple[int, frozenset[int]], ...],
    choices: tuple[OpenChoice, ...],
) -> list[Subcircuit]:
    """The subcircuits of a window, given as its rounds with the known variables of each."""
    known = {0}.union(*(variables for _, variables in window))
    pinned = graph.key_side[:]
    for variable in known.union(*(choice.variables for choice in choices)):
        pinned[variable] = 1
    inside = (index for number, _ in window for index in graph.rounds.get(number, ()))
    nodes = graph.peel((i for i in inside if not known.issuperset(graph.variables_of[i])), pinned)
    unknown = [tuple(v for v in graph.variables_of[index] if v not in known) for index in nodes]
    unknown += (choice.variables for choice in choices)
    subcircuits = []
    for members in components([[v for v in item if not graph.key_side[v]] for item in unknown]):
        if not (variables := {variable for at in members for variable in unknown[at]}):
            continue
        own = [nodes[at] for at in members if at < len(nodes)]
        chosen = {at - len(nodes): choices[at - len(nodes)] for at in members if at >= len(nodes)}
        key_variables = frozenset(v for v in variables if graph.key_side[v])
        equations: float = sum(len(graph.nodes[index].outputs) for index in own)
        equations += sum(max(0.0, len(c.variables) - math.log2(c.options)) for c in chosen.values())
        information = equations - len(variables - key_variables)
        rounds = [graph.nodes[index].round for index in own] or [0]
        subcircuits.append(
            Subcircuit(
                batch,
                frozenset(own),
                frozenset(chosen),
                key_variables,
                (min(rounds), max(rounds)),
                information,
                _unreached_bits(graph, own, pinned) / information if information > 0 else math.inf,
            )
        )
    return subcircuits


def _unreached_bits(graph: Graph, nodes: list[int], pinned: bytearray) -> int:
    """A side of a table is reached if each bit is pinned, or is the XOR of pinned ones."""
    reached, used = set(), set[int]()
    for index in nodes:
        if not isinstance(graph.nodes[index], Lookup):
            used.update(graph.variables_of[index])
        if isinstance(graph.nodes[index], Xor):
            open_variables = [v for v in graph.variables_of[index] if not pinned[v]]
            if len(open_variables) == 1:
                reached.add(open_variables[0])
    bits = 0
    for index in nodes:
        if isinstance(node := graph.nodes[index], Lookup):
            inputs = graph.variables_of[index][: len(node.inputs)]
            outputs = [v for v in node.outputs if pinned[v] or v in used] or node.outputs
            if not any(all(pinned[v] or v in reached for v in side) for side in (inputs, outputs)):
                bits += len(node.outputs)
    return bits
