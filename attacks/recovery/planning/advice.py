"""What more would decide an undecided attack, forecast from the circuit's structure."""

import math
from collections.abc import Iterator
from dataclasses import replace

from sidelock.attacks.recovery.methods import EASY, QUICK_BITS
from sidelock.attacks.recovery.methods.guessing import enumeration
from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.attacks.recovery.planning.planner import EXHAUSTIVE, estimate
from sidelock.attacks.recovery.verdict import Advice
from sidelock.cnf_gen.circuit.nodes import Lookup
from sidelock.cnf_gen.evidence import Batch
from sidelock.cnf_gen.evidence.known import exact

_MOST_KEYS_LOG2 = 64  # a longer time is no advice
_GATES_A_SECOND = 2.5e11  # of one core, over all lanes
_FEW_OBSERVATIONS = (2, 4, 16)
_MANY_OBSERVATIONS_LOG2 = range(6, 25, 2)
_MOST_WIRES = 4  # as in the largest published set
_UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60))


def advice_for(root: Knowledge) -> Iterator[Advice]:
    """The quickest to work out come first."""
    stuck = estimate(root, EXHAUSTIVE, EASY).end
    if not stuck.is_complete:
        for advise in (_time, _wires, _observations):
            yield from advise(root, stuck)


def _time(_: Knowledge, stuck: Knowledge) -> Iterator[Advice]:
    if move := enumeration(stuck, _MOST_KEYS_LOG2):
        gates = sum(
            len(node.table.gates[0]) if isinstance(node, Lookup) else len(node.inputs) - 1
            for node in stuck.graph.nodes
        )
        seconds = 2**move.work_log2 * gates / _GATES_A_SECOND
        unit, size = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), ("seconds", 1))
        rounded = max(1, float(f"{seconds / size:.1g}"))
        text = (
            f"Time to try 2^{move.work_log2:.0f} keys: roughly {rounded:,.0f} {unit} of one core."
        )
        yield {"needs": "time", "keys_log2": round(move.work_log2, 1), "text": text}


def _wires(root: Knowledge, stuck: Knowledge) -> Iterator[Advice]:
    """Add each state word that takes the attack further, until it is through."""
    circuit, first, names = root.graph.circuit, root.batches[0], list[str]()

    def reach(wires: list[str]) -> Knowledge:
        blank = {name: exact(0, len(circuit.wires[name])) for name in wires}
        seen = replace(first.observations[0], wires={**first.observations[0].wires, **blank})
        batches = [Batch(circuit, [seen] * len(first.observations)), *root.batches[1:]]
        return estimate(Knowledge(root.graph, batches), EXHAUSTIVE, EASY).end

    for name in {circuit.wires[name]: name for name in circuit.state_wires}.values():
        if all(stuck.deductions[0].known[literal >> 1] for literal in circuit.wires[name]):
            continue
        if (later := reach([*names, name])).key_bits_known > stuck.key_bits_known:
            names, stuck = [*names, name], later
        if stuck.is_complete:
            text = f"More wires: {', '.join(names)} in the same observations, for example."
            yield {"needs": "wires", "wires": names, "text": text}
        if stuck.is_complete or len(names) == _MOST_WIRES:
            return


def _observations(root: Knowledge, _: Knowledge) -> Iterator[Advice]:
    if wanted := observations_needed(root):
        text = f"More observations of the same wires: about {wanted:,}."
        yield {"needs": "observations", "observations": wanted, "text": text}


def observations_needed(root: Knowledge) -> int | None:
    """About how many would take the attack past the point where it sticks."""
    stuck, have = estimate(root, EXHAUSTIVE, EASY).end, max(root.totals)
    if stuck.is_complete:
        return None
    return _enough_to_solve(root, stuck, have) or _enough_to_count(stuck, have)


def _enough_to_solve(root: Knowledge, stuck: Knowledge, have: int) -> int | None:
    for count in (count for count in _FEW_OBSERVATIONS if count > have):
        batches = [Batch(root.graph.circuit, [b.observations[0]] * count) for b in root.batches]
        later = estimate(Knowledge(root.graph, batches), EXHAUSTIVE, EASY).end
        if later.key_bits_known > stuck.key_bits_known:
            return count
    return None


def _enough_to_count(stuck: Knowledge, have: int) -> int | None:
    if not any(map(stuck.is_narrow, stuck.graph.segments)):
        return None
    from sidelock.attacks.recovery.methods.linear.plan import best_plan

    for count in (1 << bits for bits in _MANY_OBSERVATIONS_LOG2 if 1 << bits >= 2 * have):
        if (plan := best_plan(stuck, math.ceil(count / have))) and plan.work_log2 <= QUICK_BITS:
            return count
    return None
