"""Where wires lie along a circuit's rounds, for drawing."""

from collections.abc import Iterable

from sidelock.cnf_gen.circuit import Circuit
from sidelock.harness.records import Json


def layout(circuit: Circuit, names: Iterable[str]) -> Json:
    """The first and last round, and each wire's position: its round plus a fraction."""
    order = {name: at for at, name in enumerate(circuit.wires)}
    by_round: dict[int, list[str]] = {}
    wires = {name: name if name in order else name.rpartition("[")[0] for name in names}
    for name in sorted(wires, key=lambda name: order[wires[name]]):
        by_round.setdefault(circuit.wire_rounds[wires[name]], []).append(name)
    rounds = [node.round for node in circuit.nodes] or [0]
    return {
        "first": min(rounds),
        "last": max(rounds),
        "wires": {
            name: number + at / len(group)
            for number, group in by_round.items()
            for at, name in enumerate(group)
        },
    }
