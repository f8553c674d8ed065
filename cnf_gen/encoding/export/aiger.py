"""And-inverter graphs, in the binary AIGER format."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from sidelock.cnf_gen.circuit.nodes import FALSE, TRUE, And, Lookup, Node, Word, Xor
from sidelock.cnf_gen.evidence import OneOf, Value, Weights, masked


class Aig:
    """Literals are AIGER's. The format numbers inputs first, so they are given up front."""

    def __init__(self, input_names: Sequence[str]) -> None:
        self._input_names = input_names
        self.inputs = [2 * number for number in range(1, len(input_names) + 1)]
        self._gates: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self._gates)

    def conjoin(self, a: int, b: int) -> int:
        high, low = max(a, b), min(a, b)
        if low == FALSE or low == high ^ 1:
            return FALSE
        if low in (TRUE, high):
            return high
        return self._gates.setdefault((high, low), 2 * (len(self.inputs) + len(self._gates) + 1))

    def xor(self, a: int, b: int) -> int:
        return self.conjoin(self.conjoin(a, b) ^ 1, self.conjoin(a ^ 1, b ^ 1) ^ 1)

    def all_of(self, literals: Iterable[int]) -> int:
        return reduce(self.conjoin, literals, TRUE)

    def add_nodes(self, nodes: Iterable[Node], literals: dict[int, int]) -> None:
        """Extend `literals`, which holds the literal of each variable, through the nodes."""
        for node in nodes:
            inputs = translate(node.inputs, literals)
            if isinstance(node, Xor):
                outputs = [reduce(self.xor, inputs)]
            elif isinstance(node, And):
                outputs = [self.all_of(inputs)]
            elif isinstance(node, Lookup):
                steps, results = node.table.gates
                registers = [FALSE, TRUE]
                for x, low, change in steps:
                    term = self.conjoin(inputs[x], registers[change])
                    registers.append(self.xor(registers[low], term))
                outputs = [registers[result] for result in results]
            else:
                outputs = [reduce(self.xor, (inputs[at] for at in row), FALSE) for row in node.rows]
            literals.update(zip(node.outputs, outputs, strict=True))

    def _weighs(self, literals: Sequence[int], low: int, high: int) -> int:
        at_least = [TRUE] + [FALSE] * (len(literals) + 1)
        for literal in literals:
            for count in reversed(range(1, len(at_least))):
                reached = self.conjoin(at_least[count - 1], literal)
                at_least[count] = self.conjoin(at_least[count] ^ 1, reached ^ 1) ^ 1
        return self.conjoin(at_least[low], at_least[high + 1] ^ 1)

    def holds(self, word: Word, value: Value | Weights) -> int:
        if isinstance(value, Weights):
            return self.all_of(
                self._weighs([x for x, _ in masked(word, mask)], low, high)
                for mask, low, high in value.ranges
            )
        options = value.options if isinstance(value, OneOf) else [value.value]
        bits = masked(word, value.mask)
        equal = (self.all_of(x ^ 1 ^ option >> at & 1 for x, at in bits) for option in options)
        return self.all_of(literal ^ 1 for literal in equal) ^ 1

    def to_bytes(self, outputs: Mapping[str, int], latches: Sequence[int] = ()) -> bytes:
        """The last inputs become latches, which start at 0 and take the values in `latches`."""
        inputs, gates = len(self.inputs) - len(latches), len(self._gates)
        sizes = f"{len(self.inputs) + gates} {inputs} {len(latches)} {len(outputs)} {gates}"
        lines = [f"aig {sizes}", *latches, *outputs.values()]
        data = bytearray("".join(f"{line}\n" for line in lines).encode())
        for (high, low), literal in self._gates.items():
            for delta in (literal - high, high - low):
                while delta >= 0x80:
                    data.append(delta & 0x7F | 0x80)
                    delta >>= 7
                data.append(delta)
        given, stored = self._input_names[:inputs], self._input_names[inputs:]
        for kind, names in (("i", given), ("l", stored), ("o", list(outputs))):
            for position, name in enumerate(names):
                data += f"{kind}{position} {'_'.join(name.split())}\n".encode()
        return bytes(data)


def translate(word: Word, literals: Mapping[int, int]) -> Word:
    return tuple(literals[signal >> 1] ^ signal & 1 for signal in word)
