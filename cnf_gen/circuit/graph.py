"""A circuit seen as constraints between variables, with no direction."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.nodes import Affine, Lookup, Node, Xor
from sidelock.cnf_gen.gf2 import inverse_rows


class Graph:
    """Nodes are referred to by their index in the circuit."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.nodes = circuit.nodes
        self.variables_of: list[tuple[int, ...]] = []
        self.touching: list[list[int]] = [[] for _ in range(circuit.variables)]
        self.key_side = bytearray(circuit.variables)
        """1 for a variable that depends on the key alone, and so is the same in every run."""
        self.key_nodes: list[int] = []
        self.data_nodes: list[int] = []
        key_side = self.key_side
        for variable in (0, *circuit.key_variables):
            key_side[variable] = 1
        for index, node in enumerate(self.nodes):
            inputs = [literal >> 1 for literal in node.inputs]
            variables = (*inputs, *node.outputs)
            self.variables_of.append(variables)
            for variable in variables:
                self.touching[variable].append(index)
            if all(map(key_side.__getitem__, inputs)):
                self.key_nodes.append(index)
                for variable in node.outputs:
                    key_side[variable] = 1
            else:
                self.data_nodes.append(index)

    @cached_property
    def sizes(self) -> list[int]:
        """How many variables each node has, the constant aside."""
        return [len(variables) - variables.count(0) for variables in self.variables_of]

    @cached_property
    def slack(self) -> list[int]:
        """The most variables that each node can lack and still give one of them."""
        return [
            size if isinstance(node, Affine) else len(node.outputs)
            for node, size in zip(self.nodes, self.sizes, strict=True)
        ]

    @cached_property
    def rounds(self) -> dict[int, list[int]]:
        """The data nodes of each round."""
        rounds: dict[int, list[int]] = {}
        for index in self.data_nodes:
            rounds.setdefault(self.nodes[index].round, []).append(index)
        return rounds

    @cached_property
    def round_variables(self) -> dict[int, frozenset[int]]:
        return {
            number: frozenset(variable for index in nodes for variable in self.variables_of[index])
            for number, nodes in self.rounds.items()
        }

    @cached_property
    def key_wires(self) -> list[list[int]]:
        """The variables of each wire of the key schedule, the key included."""
        words = ([bit >> 1 for bit in word if bit > 1] for word in self.circuit.wires.values())
        return [word for word in words if word and all(map(self.key_side.__getitem__, word))]

    @cached_property
    def scheduled(self) -> frozenset[int]:
        """What the rounds read that is computed from the key. Unread parity bits are not."""
        computed = (v for index in self.key_nodes for v in self.nodes[index].outputs)
        return frozenset().union(*self.round_variables.values()).intersection(computed)

    @cached_property
    def segments(self) -> list[frozenset[int]]:
        """The key's side, split where no round and no schedule mixes it: 3DES has three."""
        ties = [self.variables_of[index] for index in self.key_nodes]
        for used in self.round_variables.values():
            ties.append(tuple(variable for variable in used if self.key_side[variable]))
        ties += [(variable,) for variable in self.circuit.key_variables]
        ties = [tuple(filter(None, tie)) for tie in ties]
        found = (frozenset(v for i in members for v in ties[i]) for members in components(ties))
        return [segment for segment in found if segment]

    def peel(self, nodes: Iterable[int], pinned: bytearray) -> list[int]:
        """Drop the nodes that cannot constrain the pinned variables, whatever their values.

        A variable is loose if it is not pinned and only one node has it. A node goes if its
        loose variables can always satisfy it, and in equally many ways, so peeling keeps the
        set of solutions and scales their number by a known power of two.
        """
        kept = set(nodes)
        uses = Counter([variable for index in kept for variable in self.variables_of[index]])
        # The others cannot go until a neighbour has.
        single = {variable for variable, n in uses.items() if n == 1 and not pinned[variable]}
        pending = [index for index in kept if not single.isdisjoint(self.variables_of[index])]
        while pending:
            index = pending.pop()
            if index not in kept:
                continue
            variables = self.variables_of[index]
            loose = [uses[variable] == 1 and not pinned[variable] for variable in variables]
            if True in loose and _is_absorbed(self.nodes[index], loose):
                kept.remove(index)
                for variable in variables:
                    uses[variable] -= 1
                    if uses[variable] == 1 and not pinned[variable]:
                        pending += self.touching[variable]
        return sorted(kept)


def _is_absorbed(node: Node, loose: Sequence[bool]) -> bool:
    inputs = len(node.inputs)
    if isinstance(node, Xor) or all(loose[inputs:]):
        return True
    if not all(loose[:inputs]):
        return False
    if isinstance(node, Affine):
        return bool(inverse_rows(node.rows, inputs))
    return isinstance(node, Lookup) and node.table.balanced


def components(items: Sequence[Iterable[int]]) -> list[list[int]]:
    """The indices of the items, grouped so that items with a common element are together."""
    leader = list(range(len(items)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    owner: dict[int, int] = {}
    for index, elements in enumerate(items):
        for element in elements:
            if (first := owner.setdefault(element, index)) != index:
                leader[find(first)] = find(index)
    groups: dict[int, list[int]] = {}
    for index in range(len(items)):
        groups.setdefault(find(index), []).append(index)
    return list(groups.values())


@lru_cache(maxsize=8)
def graph_of(circuit: Circuit) -> Graph:
    return Graph(circuit)
