"""The baseline: the whole cipher once per observation, the leaks as constants, one solver call.

    python benchmarks/plain_method.py LEAKS SOLVER

It prints the first key that fits, and neither checks it nor looks for a second. It uses
sidelock's own clauses, so a comparison measures the strategy and not the encoding.
"""

import sys
from pathlib import Path

from sidelock.captures.leaks.read import read_leaks
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.encoding.clauses import Formula, Instance
from sidelock.cnf_gen.evidence import Evidence
from sidelock.cnf_gen.solvers import open_solver


def first_key(evidence: Evidence, solver_name: str) -> str | None:
    circuit, graph = evidence.circuit, graph_of(evidence.circuit)
    formula, shared = Formula(), dict[int, int]()
    schedule = Instance(formula, graph, shared, {})
    key = [schedule.literal(signal) for signal in circuit.wire("key")]
    schedule.add_nodes(graph.key_nodes)
    for observation in evidence.observations:
        instance = Instance(formula, graph, shared, {})
        for name, value in observation.wires.items():
            instance.constrain(circuit.wire(name), value)
        instance.add_nodes(graph.data_nodes)
    solver = open_solver(solver_name, formula)
    if not solver.solve():
        return None
    return circuit.format_key(int("".join("01"[bit] for bit in solver.values(key)), 2))


if __name__ == "__main__":
    print(first_key(read_leaks(Path(sys.argv[1])).evidence, sys.argv[2]))
