"""The modules that a cipher declares, as Verilog, for proofs that RTL computes the same thing."""

from collections.abc import Mapping, Sequence

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.nodes import And, Lookup, Node, Word, Xor


def reference_modules(circuit: Circuit) -> str:
    return "".join(
        _module(circuit, f"circuit_{name}", rounds) for name, rounds in circuit.modules.items()
    )


def _module(circuit: Circuit, name: str, rounds: Sequence[Mapping[str, Word]]) -> str:
    """Given several rounds, the input `round_i` picks one, counting from 1."""
    gates = _Expressions(circuit, name)
    results = [gates.cut(ports) for ports in rounds]
    ports = [f"input [{len(rounds).bit_length() - 1}:0] round_i"] if len(rounds) > 1 else []
    assignments = []
    for port, word in rounds[0].items():
        direction = "output" if port in results[0] else "input"
        ports.append(f"{direction} [{len(word) - 1}:0] {port}")
        if port in results[0]:
            choices = (f"round_i == {i} ? {r[port]} :\n" for i, r in enumerate(results[:-1], 1))
            assignments.append(f"assign {port} = {''.join(choices)}{results[-1][port]};")
    wires = [f"wire {wire} = {expression};" for expression, wire in gates.wires.items()]
    return "\n".join([f"module {name} ({', '.join(ports)});", *wires, *assignments, "endmodule\n"])


class _Expressions:
    """The wires of one module. Rounds share equal gates, so like rounds cost as much as one."""

    def __init__(self, circuit: Circuit, module: str) -> None:
        self._module = module
        self.wires: dict[str, str] = {}
        self._drivers = {output: node for node in circuit.nodes for output in node.outputs}
        self._known: dict[int, str] = {}

    def cut(self, ports: Mapping[str, Word]) -> dict[str, str]:
        """An expression for each output port."""
        self._known = {0: "1'b0"}
        inputs = {port: word for port, word in ports.items() if port.endswith("_i")}
        for port, word in inputs.items():
            for index, literal in enumerate(reversed(word)):
                self._known.setdefault(literal >> 1, f"{'~' * (literal & 1)}{port}[{index}]")
        return {port: self._word(word) for port, word in ports.items() if port not in inputs}

    def _word(self, word: Word) -> str:
        return "{" + ", ".join(map(self._bit, word)) + "}"

    def _bit(self, literal: int) -> str:
        variable = literal >> 1
        if variable not in self._known:
            if variable not in self._drivers:
                raise ValueError(f"the inputs of {self._module} do not determine its outputs")
            node = self._drivers[variable]
            expression = self._expression(node, node.outputs.index(variable))
            self._known[variable] = self.wires.setdefault(expression, f"g{len(self.wires)}")
        bit = self._known[variable]
        if literal & 1:
            return bit[1:] if bit.startswith("~") else f"~{bit}"
        return bit

    def _expression(self, node: Node, output: int) -> str:
        if isinstance(node, Lookup):
            truth = f"{1 << node.table.inputs}'h{node.table.truth_table(output):x}"
            return f"{truth} >> {self._word(node.inputs)}"
        if isinstance(node, And):
            return " & ".join(map(self._bit, node.inputs))
        terms = (
            node.inputs if isinstance(node, Xor) else [node.inputs[i] for i in node.rows[output]]
        )
        return " ^ ".join(map(self._bit, terms)) or "1'b0"
