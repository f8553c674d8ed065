"""Where wires lie along a circuit's rounds, for drawing."""

from collections.abc import Iterable
from typing import TypedDict

from sidelock.cnf_gen.circuit import Circuit


class RoundLayout(TypedDict):
    first: int
    last: int
    wires: dict[str, float]
    """Each wire's position: its round plus a fraction."""


def layout(circuit: Circuit, names: Iterable[str]) -> RoundLayout:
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
