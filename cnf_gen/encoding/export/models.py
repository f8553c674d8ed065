"""A circuit, or observations of it, as a formula or a graph with a map of its wires."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.nodes import FALSE
from sidelock.cnf_gen.encoding.clauses import Formula, Instance
from sidelock.cnf_gen.encoding.export.aiger import Aig, translate
from sidelock.cnf_gen.encoding.query import encode_observations
from sidelock.cnf_gen.evidence import Bits, Evidence, masked

WireMap = dict[str, list[int]]
"""The literals of each wire, most significant bit first."""


@dataclass(frozen=True)
class ExportedModel:
    body: Formula | Aig
    wires: WireMap
    observations: list[WireMap]
    outputs: Mapping[str, int]
    """Only a graph has outputs."""


def _wire_map(circuit: Circuit, literal_of: Callable[[int], int | None]) -> WireMap:
    """The wires of which every bit has a literal."""
    found = {name: list(map(literal_of, word)) for name, word in circuit.wires.items()}
    return {
        name: [literal for literal in literals if literal is not None]
        for name, literals in found.items()
        if None not in literals
    }


def _bit_names(name: str, width: int) -> list[str]:
    return [f"{name}[{bit}]" for bit in reversed(range(width))]


def circuit_formula(circuit: Circuit) -> ExportedModel:
    formula = Formula()
    instance = Instance(formula, graph_of(circuit), {}, {})
    for word in circuit.inputs.values():
        for signal in word:
            instance.literal(signal)
    instance.add_nodes(range(len(circuit.nodes)))
    return ExportedModel(formula, _wire_map(circuit, instance.existing), [], {})


def evidence_formula(evidence: Evidence) -> ExportedModel:
    """Its solutions' keys are exactly those that fit. Rounds that say nothing are left out."""
    circuit = evidence.circuit
    query = encode_observations(circuit, evidence.observations, {})
    shared = _wire_map(circuit, query.schedule.existing)
    maps = (_wire_map(circuit, instance.existing) for instance in query.instances)
    own = [{name: word for name, word in wires.items() if name not in shared} for wires in maps]
    return ExportedModel(query.formula, shared, own, {})


def _input_names(circuit: Circuit) -> dict[int, str]:
    return {
        signal >> 1: bit_name
        for name, word in circuit.inputs.items()
        for signal, bit_name in zip(word, _bit_names(name, len(word)), strict=True)
        if signal > 1
    }


def _graph_map(circuit: Circuit, literals: Mapping[int, int]) -> WireMap:
    return _wire_map(circuit, lambda x: literals[x >> 1] ^ x & 1 if x >> 1 in literals else None)


def circuit_graph(circuit: Circuit) -> ExportedModel:
    """Its outputs are the ciphertext, or every named wire if there is none."""
    names = _input_names(circuit)
    graph = Aig(list(names.values()))
    literals = {0: FALSE} | dict(zip(names, graph.inputs, strict=True))
    graph.add_nodes(circuit.nodes, literals)
    wires = _graph_map(circuit, literals)
    shown = [CIPHERTEXT] if CIPHERTEXT in wires else [n for n in wires if n not in circuit.inputs]
    outputs = {
        bit_name: literal
        for name in shown
        for bit_name, literal in zip(_bit_names(name, len(wires[name])), wires[name], strict=True)
    }
    return ExportedModel(graph, wires, [], outputs)


def evidence_graph(evidence: Evidence) -> ExportedModel:
    """The inputs are the key and the unknown plaintext bits; the one output is whether they fit."""
    circuit, structure = evidence.circuit, graph_of(evidence.circuit)
    plaintext, names = circuit.wires[PLAINTEXT], _input_names(circuit)
    constants = []
    for observation in evidence.observations:
        value = observation.wires.get(PLAINTEXT)
        value = value if isinstance(value, Bits) else Bits(0, 0)
        bits = masked(plaintext, value.mask)
        constants.append({x >> 1: (value.value >> at ^ x) & 1 for x, at in bits})
    unknown = [
        f"observation{observation.number}.{names[variable]}"
        for observation, known in zip(evidence.observations, constants, strict=True)
        for variable in circuit.data_inputs
        if variable not in known
    ]
    graph = Aig([names[variable] for variable in circuit.key_variables] + unknown)
    inputs = iter(graph.inputs)
    shared = {0: FALSE} | {variable: next(inputs) for variable in circuit.key_variables}
    graph.add_nodes((circuit.nodes[index] for index in structure.key_nodes), shared)
    key_map = _graph_map(circuit, shared)
    conditions, maps, earlier = [], [], shared
    for observation, known in zip(evidence.observations, constants, strict=True):
        literals = shared | {
            v: known[v] if v in known else next(inputs) for v in circuit.data_inputs
        }
        graph.add_nodes((circuit.nodes[index] for index in structure.data_nodes), literals)
        for name, required in observation.constraints:
            conditions.append(graph.holds(translate(circuit.wire(name), literals), required))
        if observation.link:
            pair = translate(plaintext, literals), translate(circuit.wires[CIPHERTEXT], earlier)
            conditions.append(graph.holds(tuple(map(graph.xor, *pair)), observation.link))
        maps.append({n: w for n, w in _graph_map(circuit, literals).items() if n not in key_map})
        earlier = literals
    return ExportedModel(graph, key_map, maps, {"fits": graph.all_of(conditions)})
