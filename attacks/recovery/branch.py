"""Knowledge with values: what one branch of the search takes the key's bits to be."""

from collections.abc import Mapping
from dataclasses import dataclass

from sidelock.attacks.recovery.planning.knowledge import Knowledge
from sidelock.cnf_gen.circuit.deduce import run_steps
from sidelock.cnf_gen.circuit.lanes import lowest_lane


@dataclass(frozen=True)
class Branch:
    knowledge: Knowledge
    key: Mapping[int, int]
    """The bit of each known key-side variable."""
    values: list[list[int]]
    """For each batch, the slice of each known variable."""


def open_branch(
    knowledge: Knowledge, earlier: Branch | None, assignment: Mapping[int, int], used: set[int]
) -> Branch | None:
    """Carry out the deductions; None if they contradict the evidence.

    The numbers of the observations that the answer rests on are added to `used`.
    """
    graph = knowledge.graph
    key = {**(earlier.key if earlier else {}), **assignment}
    blank = [[0] * graph.circuit.variables] * len(knowledge.batches)
    values = [slices[:] for slices in (earlier.values if earlier else blank)]
    for at, before, after in knowledge.passes:
        batch, slices = knowledge.batches[at], values[at]
        for variable, bit in key.items():
            if not before.known[variable]:
                slices[variable] = bit * batch.ones
        for variable, bits in batch.slices.items():
            slices[variable] = bits
        failed = batch.contradictory | run_steps(
            after.steps[len(before.steps) :], slices, batch.ones
        )
        for variable in () if failed else after.learnt[len(before.learnt) :]:
            if graph.key_side[variable]:
                if variable not in key:
                    key[variable] = slices[variable] & 1
                    used.add(batch.observations[0].number)
                failed |= slices[variable] ^ key[variable] * batch.ones
        if failed:
            used.add(batch.observations[lowest_lane(failed)].number)
            return None
    return Branch(knowledge, key, values)
