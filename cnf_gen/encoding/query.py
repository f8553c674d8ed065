"""Observations as one formula, with only the nodes that they constrain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.graph import Graph, graph_of
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.encoding.clauses import Formula, Instance
from sidelock.cnf_gen.evidence import Observation, masked


@dataclass(frozen=True)
class Query:
    formula: Formula
    schedule: Instance
    """Where to look up the key's literals."""
    instances: list[Instance]


def needed_nodes(graph: Graph, signals: Iterable[int]) -> list[int]:
    pinned = graph.key_side[:]
    for signal in signals:
        pinned[signal >> 1] = 1
    return graph.peel(graph.data_nodes, pinned)


def encode_observations(
    circuit: Circuit,
    observations: Sequence[Observation],
    key: Mapping[int, int],
    keep: Word = (),
) -> Query:
    """A formula whose solutions are exactly the keys that fit the observations, given in order.

    `key` gives key variables that are known. The signals in `keep` have their true values in
    every solution, even where the evidence does not need them.
    """
    graph, formula, shared = graph_of(circuit), Formula(), dict[int, int]()
    schedule = Instance(formula, graph, shared, key)
    for variable in circuit.key_variables:
        schedule.literal(2 * variable)
    schedule.add_nodes(graph.key_nodes)
    ties = (tie for observation in observations for tie in observation.ties)
    tied = {name for tie in ties for name in (tie.wire, tie.earlier_wire)}
    keep = (*keep, *(signal for name in sorted(tied) for signal in circuit.wire(name)))
    needed: dict[frozenset[int], list[int]] = {}
    instances: dict[int, Instance] = {}
    for observation in observations:
        instance = instances[observation.number] = Instance(formula, graph, shared, {})
        signals = list(keep)
        for name, value in observation.constraints:
            instance.constrain(circuit.wire(name), value)
            signals += (signal for signal, _ in masked(circuit.wire(name), value.mask))
        for wire, number, earlier_wire, difference in observation.ties:
            if earlier := instances.get(number):
                instance.follow(circuit.wire(wire), difference, earlier, circuit.wire(earlier_wire))
        if (pinned := frozenset(signals)) not in needed:
            needed[pinned] = needed_nodes(graph, pinned)
        instance.add_nodes(needed[pinned])
    return Query(formula, schedule, list(instances.values()))
