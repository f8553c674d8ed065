"""Readings whose errors repeat: those that a file holds more than once, and stuck bits.

Independent errors would hardly give the same long reading twice. Counting each copy would multiply
the odds on whichever key fits its errors best.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from sidelock.attacks.recovery.verdict.fit import graded_values, noisy_values
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.evidence import Evidence, Noisy, ScoreTables

_COPIED = 2.0**-10  # taking a true repeat for a copy only loses its evidence


def without_copies(evidence: Evidence) -> Evidence:
    """Less repeated observations, and repeated readings of the key schedule. The same keys fit."""
    if not evidence.has_likelihoods:
        return evidence
    circuit, key_side = evidence.circuit, graph_of(evidence.circuit).key_side
    names = {name for observation in evidence.observations for name in observation.inexact}
    keyed = {name for name in names if all(key_side[x >> 1] for x in circuit.wire(name))}
    seen, kept = set[object](), []

    def is_copy(content: object, readings: Iterable[Noisy | ScoreTables]) -> bool:
        is_repeat = content in seen
        seen.add(content)
        return is_repeat and _chance_of_repeat(readings) < _COPIED

    for o in evidence.observations:
        noisy, whole = graded_values(o), (frozenset(o.wires.items()), frozenset(o.inexact.items()))
        if evidence.has_ties or not is_copy(whole, noisy.values()):
            schedule = {name: value for name, value in noisy.items() if name in keyed}
            copied = schedule if is_copy(frozenset(schedule.items()), schedule.values()) else {}
            kept.append(replace(o, inexact={n: v for n, v in o.inexact.items() if n not in copied}))
    return replace(evidence, observations=kept)


def without_bits(evidence: Evidence, bits: Iterable[tuple[str, int]]) -> Evidence:
    """Less the noisy readings of these bits, each a wire and a shift."""
    masks = Counter[str]()
    for wire, shift in bits:
        masks[wire] |= 1 << shift
    kept = []
    for o in evidence.observations:
        noisy = {
            name: v._replace(value=v.value & ~masks[name], mask=v.mask & ~masks[name])
            for name, v in noisy_values(o).items()
        }
        kept.append(replace(o, inexact={**o.inexact, **noisy}))
    return replace(evidence, observations=kept)


def _chance_of_repeat(readings: Iterable[Noisy | ScoreTables]) -> float:
    """At most, whatever the true bits are. Scores come from measurements, which never repeat."""
    readings = list(readings)
    if any(isinstance(value, ScoreTables) for value in readings):
        return 0.0
    return math.prod(
        max(value.chance(reading, 0), value.chance(reading, 1)) ** bits.bit_count()
        for value in readings
        if isinstance(value, Noisy)
        for reading, bits in enumerate((value.mask & ~value.value, value.value))
    )
