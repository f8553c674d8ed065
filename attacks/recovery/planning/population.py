"""Every observation that a sample's batches stand for, for methods that count over them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.cnf_gen.circuit.deduce import run_steps
from sidelock.cnf_gen.evidence import Batch, Evidence, Observation, by_pattern, masked

if TYPE_CHECKING:
    from sidelock.cnf_gen.evidence.bulk import Bulk

_LANES = 1 << 13


def _distinct(observations: Sequence[Observation]) -> list[Observation]:
    """A repeat adds no information, and counting it would drown the others' correlations."""
    return list({frozenset(o.wires.items()): o for o in observations}.values())


class Population:
    def __init__(self, evidence: Evidence, batches: Sequence[Batch]) -> None:
        self._evidence, self._batches = evidence, batches

    @cached_property
    def _members(self) -> list[Sequence[Observation]]:
        groups = {group[0].pattern: group for group in by_pattern(self._evidence.observations)}
        own = (batch.observations for batch in self._batches)
        return [max(first, _distinct(groups.get(first[0].pattern, ())), key=len) for first in own]

    @cached_property
    def _bulk(self) -> "Bulk | None":
        """Sorting millions of rows takes seconds, so only if the first ones hold a repeat."""
        bulk, first = self._evidence.bulk, self._evidence.observations
        return bulk.distinct() if bulk and len(_distinct(first)) < len(first) else bulk

    @property
    def totals(self) -> list[int]:
        return [len(self._bulk or members) for members in self._members]

    def _chunks(self, batch: int) -> Iterator[tuple[dict[int, int], int]]:
        circuit = self._evidence.circuit
        if bulk := self._bulk:
            for wires, ones in bulk.chunks():
                slices = {
                    literal >> 1: bits[-1 - shift] ^ (ones if literal & 1 else 0)
                    for name, bits in wires.items()
                    for literal, shift in masked(circuit.wire(name), circuit.significant_bits(name))
                }
                yield slices, ones
            return
        members = self._members[batch]
        for start in range(0, len(members), _LANES):
            chunk = Batch(circuit, members[start : start + _LANES])
            yield chunk.slices, chunk.ones

    def deduced(self, branch: Branch, batch: int) -> Iterator[tuple[list[int], int]]:
        """Chunk by chunk, the slice of each variable that a branch knows, and the mask of lanes."""
        for slices, ones in self._chunks(batch):
            values = [0] * self._evidence.circuit.variables
            for variable, bits in ({v: b * ones for v, b in branch.key.items()} | slices).items():
                values[variable] = bits
            run_steps(branch.knowledge.deductions[batch].steps, values, ones)
            yield values, ones
