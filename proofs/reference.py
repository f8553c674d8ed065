"""Pieces of a cipher's circuit as Verilog, for proofs that RTL computes the same thing."""

from collections.abc import Mapping, Sequence

from sidelock.cnf_gen.ciphers import load_cipher
from sidelock.cnf_gen.circuit import CIPHERTEXT, KEY, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.nodes import And, Lookup, Node, Word, Xor

Window = Mapping[str, str]
"""For each port of a module, the circuit's wires that it stands for, separated by spaces.
A port whose name ends in _i is an input."""


def reference_modules(cipher: str) -> str:
    return _aes_modules() if cipher == "aes128" else _des_modules(cipher)


def _aes_modules() -> str:
    starts = [f"r{i}.start" for i in range(1, 11)] + [CIPHERTEXT]
    circuit = load_cipher("aes128")
    whitening = {"block_i": PLAINTEXT, "key_i": KEY, "state_o": starts[0], "key_o": "r0.k_sch"}
    rounds = [
        {
            "state_i": starts[i - 1],
            "key_i": f"r{i - 1}.k_sch",
            "state_o": starts[i],
            "key_o": f"r{i}.k_sch",
        }
        for i in range(1, 11)
    ]
    sbox = {"byte_i": "r1.start[0]", "byte_o": "r1.s_box[0]"}
    return (
        _window_module(circuit, "circuit_sbox", [sbox])
        + _window_module(circuit, "circuit_whitening", [whitening])
        + _window_module(circuit, "circuit_round", rounds)
    )


def _des_modules(cipher: str) -> str:
    circuit = load_cipher(cipher)
    numbers = range(1, 17 if cipher == "des" else 49)
    states = [f"L{i} R{i}" for i in range(1, numbers.stop + 1)]
    modules: dict[str, list[Window]] = {
        "first_state": [{"block_i": PLAINTEXT, "state_o": states[0]}],
        "round_key": [{"key_i": KEY, "round_key_o": f"K{i}"} for i in numbers],
        "round": [
            {"state_i": states[i - 1], "round_key_i": f"K{i}", "state_o": states[i]}
            for i in numbers
        ],
        "result": [{"state_i": states[-1], "block_o": CIPHERTEXT}],
    }
    return "".join(
        _window_module(circuit, f"circuit_{name}", windows) for name, windows in modules.items()
    )


def _window_module(circuit: Circuit, name: str, windows: Sequence[Window]) -> str:
    """A module that computes the window's outputs from its inputs.

    Given several windows, the input `round_i` picks one, counting from 1.
    """
    gates = _Gates(circuit)
    words = [
        {
            port: tuple(bit for wire in wires.split() for bit in circuit.wire(wire))
            for port, wires in window.items()
        }
        for window in windows
    ]
    results = [gates.cut(window) for window in words]
    ports = [f"input [{len(windows).bit_length() - 1}:0] round_i"] if len(windows) > 1 else []
    assignments = []
    for port, word in words[0].items():
        ports.append(f"{'output' if port in results[0] else 'input'} [{len(word) - 1}:0] {port}")
        if port in results[0]:
            choices = (f"round_i == {i} ? {r[port]} :\n" for i, r in enumerate(results[:-1], 1))
            assignments.append(f"assign {port} = {''.join(choices)}{results[-1][port]};")
    wires = [f"wire {wire} = {expression};" for expression, wire in gates.wires.items()]
    return "\n".join([f"module {name} ({', '.join(ports)});", *wires, *assignments, "endmodule\n"])


class _Gates:
    """The gates of one module. Windows share equal gates, so like rounds cost as much as one."""

    def __init__(self, circuit: Circuit) -> None:
        self.wires: dict[str, str] = {}
        self._drivers = {output: node for node in circuit.nodes for output in node.outputs}
        self._known: dict[int, str] = {}

    def cut(self, window: Mapping[str, Word]) -> dict[str, str]:
        """An expression for each output port."""
        self._known = {0: "1'b0"}
        inputs = {port: word for port, word in window.items() if port.endswith("_i")}
        for port, word in inputs.items():
            for index, literal in enumerate(reversed(word)):
                self._known.setdefault(literal >> 1, f"{'~' * (literal & 1)}{port}[{index}]")
        return {port: self._word(word) for port, word in window.items() if port not in inputs}

    def _word(self, word: Word) -> str:
        return "{" + ", ".join(map(self._bit, word)) + "}"

    def _bit(self, literal: int) -> str:
        variable = literal >> 1
        if variable not in self._known:
            if variable not in self._drivers:
                raise ValueError("a window's inputs do not determine its outputs")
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
