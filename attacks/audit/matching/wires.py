"""Naming sets of a circuit's variables by the wires that hold them."""

from collections.abc import Collection, Iterable

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.graph import graph_of


class WireNames:
    def __init__(self, circuit: Circuit) -> None:
        self._key_bits, self._key_side = len(circuit.key_variables), graph_of(circuit).key_side
        self._homes: dict[int, tuple[int, str]] = {}
        # A variable may have many names: the first that the cipher gives it is the natural one.
        for rank, (name, word) in enumerate(circuit.wires.items()):
            for literal in word:
                self._homes.setdefault(literal >> 1, (rank, name))
        # One with no name, such as an S-box output in a key schedule, goes by what it feeds.
        for node in reversed(circuit.nodes):
            if home := self._homes.get(node.outputs[0]):
                for literal in node.inputs:
                    self._homes.setdefault(literal >> 1, home)

    def gravity(self, variables: Collection[int]) -> tuple[int, int]:
        """For ranking leaks: their bits up to a key's worth, then those of the key's own wires."""
        return min(len(variables), self._key_bits), sum(self._key_side[v] for v in variables)

    def of(self, variables: Iterable[int]) -> list[str]:
        """The wires that have any of these bits, in the cipher's order."""
        return [name for _, name in sorted({self._homes[v] for v in variables if v in self._homes})]
