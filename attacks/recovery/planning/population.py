"""Every observation that a sample's batches stand for, for methods that count over them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.verdict.fit import noisy_values
from sidelock.cnf_gen.circuit.deduce import run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.lanes import transpose
from sidelock.cnf_gen.evidence import Batch, Evidence, Observation, by_pattern, masked

if TYPE_CHECKING:
    from sidelock.cnf_gen.evidence.bulk import Bulk

_LANES = 1 << 13  # a chunk's slices then stay in the cache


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

    @property
    def biases(self) -> list[dict[int, float]]:
        """For each batch, the mean bias of each variable's noisy readings; a missing one has 0."""
        circuit, key_side = self._evidence.circuit, graph_of(self._evidence.circuit).key_side
        found: list[dict[int, float]] = []
        for members in self._members:
            noisy = (pair for o in members for pair in noisy_values(o).items())
            by_wire: dict[str, dict[int, float]] = {}
            for (name, mask, flip), count in Counter((n, v.mask, v.flip) for n, v in noisy).items():
                own, bias = by_wire.setdefault(name, {}), (1 - sum(flip)) * count / len(members)
                for literal, _ in masked(circuit.wire(name), mask):
                    own[literal >> 1] = own.get(literal >> 1, 0.0) + bias
            # Of several names for one signal the last counts, here as in `_readings`.
            pairs = (pair for name in sorted(by_wire) for pair in by_wire[name].items())
            found.append({v: bias for v, bias in pairs if v and not key_side[v]})
        return found

    def _readings(self, observations: Sequence[Observation], ones: int) -> dict[int, int]:
        noisy, slices = list(map(noisy_values, observations)), {}
        for name in sorted({name for each in noisy for name in each}):
            word, values = self._evidence.circuit.wire(name), [each.get(name) for each in noisy]
            bits = transpose([value.value if value else 0 for value in values], len(word))
            for literal, shift in masked(word, reduce(or_, (v.mask for v in values if v))):
                slices[literal >> 1] = bits[-1 - shift] ^ (ones if literal & 1 else 0)
        return slices

    def _chunks(self, batch: int, with_readings: bool) -> Iterator[tuple[dict[int, int], int]]:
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
            readings = self._readings(chunk.observations, chunk.ones) if with_readings else {}
            yield readings | chunk.slices, chunk.ones

    def deduced(self, branch: Branch, batch: int) -> Iterator[tuple[list[int], int]]:
        """Chunk by chunk, the slice of each variable that a branch knows, and the mask of lanes."""
        knowledge = branch.knowledge.as_read
        for slices, ones in self._chunks(batch, batch in knowledge.noise):
            values = [0] * self._evidence.circuit.variables
            for variable, bits in (slices | {v: b * ones for v, b in branch.key.items()}).items():
                values[variable] = bits
            run_steps(knowledge.deductions[batch].steps, values, ones)
            yield values, ones
