"""The leak of some wires beside known texts: supposed for a forecast, or else simulated."""

import random
from collections.abc import Sequence

from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.captures.leaks.document import MAX_ARRAY_BYTES, MAX_OBSERVATIONS
from sidelock.captures.leaks.simulated import simulate_message
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT, Circuit
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.evidence import Batch, Evidence, Observation
from sidelock.cnf_gen.evidence.known import exact

SAMPLED_OBSERVATIONS = 256
"""The most that an attack plans and solves with. Only approximations use more."""


def supposed(circuit: Circuit, wires: Sequence[str], count: int) -> Knowledge:
    names = (PLAINTEXT, CIPHERTEXT, *wires)
    blank = Observation(1, {name: exact(0, len(circuit.wire(name))) for name in names})
    batch = Batch(circuit, [blank] * min(count, SAMPLED_OBSERVATIONS))
    return Knowledge(graph_of(circuit), [batch], totals=[count])


def most_observations(circuit: Circuit, wires: Sequence[str]) -> int:
    """About as many as a leak file holds."""
    if not circuit.takes_only_plaintext:
        return MAX_OBSERVATIONS
    row = sum(len(circuit.wire(name)) // 8 + 1 for name in (PLAINTEXT, CIPHERTEXT, *wires))
    return MAX_ARRAY_BYTES * 99 // 100 // row


def leaked(
    circuit: Circuit, key: int, wires: Sequence[str], count: int, rng: random.Random
) -> Evidence:
    if count <= SAMPLED_OBSERVATIONS or not circuit.takes_only_plaintext:
        return Evidence(circuit, simulate_message(circuit, key, wires, count, rng))
    from sidelock.captures.leaks.npz_format import simulate_columns
    from sidelock.cnf_gen.evidence.bulk import Bulk

    return Bulk(circuit, simulate_columns(circuit, key, wires, count, rng)).evidence()
