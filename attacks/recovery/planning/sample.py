"""The few observations that an attack plans and solves with. The check covers the rest."""

import random
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.evidence import Batch, Bits, Evidence, Observation, Value, by_pattern

_PATTERNS = 32  # each takes a deduction at every stage
_OBSERVATIONS_A_PATTERN = 256  # one bit from each still outweighs any key


class Sample:
    """Observations of the same block are joined first, since their wires belong together."""

    def __init__(self, evidence: Evidence, seed: int) -> None:
        circuit = evidence.circuit
        self._sources: dict[int, list[int]] = {}
        self.clash: list[int] = []
        """Numbers of observations of one block that contradict each other."""
        observations = list(evidence.observations)
        if len(circuit.data_inputs) == len(circuit.wires[PLAINTEXT]):
            for name in (PLAINTEXT, CIPHERTEXT) if circuit.block_cipher else (PLAINTEXT,):
                observations = self._join(observations, name, len(circuit.wires[name]))
        groups = _most_useful_first(by_pattern(observations))
        # At random, since neighbours in a message can be nearly alike.
        pick = random.Random(seed).sample
        limit = _OBSERVATIONS_A_PATTERN
        self.batches = [
            Batch(circuit, group if len(group) <= 8 else pick(group, min(len(group), limit)))
            for group in groups[:_PATTERNS]
        ]
        self.has_every_pattern = len(groups) <= _PATTERNS
        is_small = max(map(len, groups)) <= limit and not evidence.bulk
        self.has_every_observation = self.has_every_pattern and is_small

    def sources(self, numbers: Iterable[int]) -> list[int]:
        """The numbers of the user's observations behind these joined ones."""
        return sorted({source for n in numbers for source in self._sources.get(n, [n])})

    def _join(self, observations: list[Observation], name: str, width: int) -> list[Observation]:
        joined: list[Observation] = []
        position: dict[int, int] = {}
        for observation in observations:
            block = observation.full_value(name, width)
            if block is None or position.setdefault(block, len(joined)) == len(joined):
                joined.append(observation)
                continue
            first = joined[position[block]]
            if (wires := self._both(first, observation)) is None:
                joined.append(observation)
            elif wires != first.wires:
                joined[position[block]] = replace(first, wires=wires)
                self._sources[first.number] = self.sources([first.number, observation.number])
        return joined

    def _both(self, first: Observation, second: Observation) -> dict[str, Value] | None:
        wires = dict(first.wires)
        for name, value in second.wires.items():
            other = wires.setdefault(name, value)
            if other == value:
                continue
            if not (isinstance(other, Bits) and isinstance(value, Bits)):
                return None
            if (other.value ^ value.value) & other.mask & value.mask:
                self.clash = self.clash or self.sources([first.number, second.number])
                return None
            wires[name] = Bits(other.value | value.value, other.mask | value.mask)
        return wires


def _most_useful_first(groups: list[list[Observation]]) -> list[list[Observation]]:
    """No one measure says what is useful, so take the best by each of three in turn."""
    measures = []
    for group in groups:
        bits = {name: value.mask.bit_count() for name, value in group[0].wires.items()}
        texts = bits.pop(PLAINTEXT, 0) + bits.pop(CIPHERTEXT, 0)
        leaked = sum(bits.values())
        measures.append((leaked * (1 + texts), leaked, len(group)))
    orders = (
        sorted(range(len(groups)), key=[-m for m in column].__getitem__)
        for column in zip(*measures, strict=True)
    )
    return [groups[at] for at in dict.fromkeys(chain.from_iterable(zip(*orders, strict=True)))]
