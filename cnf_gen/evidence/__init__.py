"""Evidence: constraints on a circuit's named wires, in observations that share one key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from sidelock.cnf_gen.circuit import Circuit
from sidelock.cnf_gen.circuit.lanes import transpose
from sidelock.cnf_gen.circuit.nodes import Word

if TYPE_CHECKING:
    from sidelock.cnf_gen.evidence.bulk import Bulk


class Bits(NamedTuple):
    """The bits set in `mask` are those of `value`, which has no others."""

    value: int
    mask: int

    def allows(self, actual: int) -> bool:
        return actual & self.mask == self.value


class OneOf(NamedTuple):
    """Within `mask`, the wire equals one of the options."""

    options: tuple[int, ...]
    mask: int

    def allows(self, actual: int) -> bool:
        return actual & self.mask in self.options


Value = Bits | OneOf


class WeightRange(NamedTuple):
    """From `low` to `high` of the bits in `mask` are ones."""

    mask: int
    low: int
    high: int


class Weights(NamedTuple):
    """Hamming weights of bytes."""

    ranges: tuple[WeightRange, ...]

    @property
    def mask(self) -> int:
        return sum(each.mask for each in self.ranges)

    def allows(self, actual: int) -> bool:
        return all(low <= (actual & mask).bit_count() <= high for mask, low, high in self.ranges)


class Noisy(NamedTuple):
    """The bits in `mask` were read as `value`. A true bit b is misread with chance `flip[b]`."""

    value: int
    mask: int
    flip: tuple[float, float]

    def chance(self, reading: int, truth: int) -> float:
        return self.flip[truth] if reading != truth else 1 - self.flip[truth]

    @property
    def certain(self) -> Bits:
        """The bits whose reading only one true value can give."""
        value = mask = 0
        for reading, bits in enumerate((self.mask & ~self.value, self.value)):
            for truth in (0, 1):
                if not self.chance(reading, 1 - truth):
                    value, mask = value | bits * truth, mask | bits
        return Bits(value, mask)

    def allows(self, actual: int) -> bool:
        return self.certain.allows(actual)


Inexact = Weights | Noisy


@dataclass(frozen=True)
class Observation:
    """One run of the circuit. `number` is its place in the user's file, from 1.

    `link` is its plaintext XOR the ciphertext of observation number - 1, where a chaining
    mode fixes that much and leaves both unknown. It is `chained` if its plaintext or link was
    worked out from that observation's texts.

    Weights and noisy readings are apart from `wires`, so that a method which ignores them only
    lets more keys through to the check.
    """

    number: int
    wires: Mapping[str, Value] = field(default_factory=dict)
    link: Bits | None = None
    chained: bool = False
    inexact: Mapping[str, Inexact] = field(default_factory=dict)

    @property
    def constraints(self) -> list[tuple[str, Value | Weights]]:
        """All that must hold of its wires: of a noisy reading, the bits that are certain."""
        hard = ((n, v.certain if isinstance(v, Noisy) else v) for n, v in self.inexact.items())
        return [*self.wires.items(), *((name, value) for name, value in hard if value.mask)]

    def full_value(self, name: str, width: int) -> int | None:
        value = self.wires.get(name)
        return value.value if isinstance(value, Bits) and value.mask.bit_count() == width else None

    @property
    def pattern(self) -> tuple[tuple[str, bool, int], ...]:
        """What is known, leaving the values aside."""
        return tuple(sorted((n, isinstance(v, Bits), v.mask) for n, v in self.wires.items()))


@dataclass(frozen=True)
class Evidence:
    circuit: Circuit
    observations: Sequence[Observation]
    bulk: "Bulk | None" = None
    """All the observations, where they are too many to list and only the first are above."""

    def __len__(self) -> int:
        return len(self.bulk or self.observations)


class Choice(NamedTuple):
    """A one_of value in each lane of a batch."""

    word: Word
    values: Sequence[OneOf]


def masked(word: Word, mask: int) -> list[tuple[int, int]]:
    """The literal and the shift of each bit of the word that is set in the mask."""
    shifts = range(len(word) - 1, -1, -1)
    return [(literal, at) for literal, at in zip(word, shifts, strict=True) if mask >> at & 1]


class Batch:
    """Observations of one pattern, bit-sliced: observation j is in lane j."""

    def __init__(self, circuit: Circuit, observations: Sequence[Observation]) -> None:
        self.observations = observations
        self.ones = (1 << len(observations)) - 1
        self.slices: dict[int, int] = {0: 0}
        self.choices: list[Choice] = []
        self.contradictory = 0
        """The lanes in which two names of one signal disagree."""
        for name, first in observations[0].wires.items():
            word = circuit.wire(name)
            values = [observation.wires[name] for observation in observations]
            if isinstance(first, OneOf):
                self.choices.append(Choice(word, [v for v in values if isinstance(v, OneOf)]))
                continue
            slices = transpose([v.value for v in values if isinstance(v, Bits)], len(word))
            for literal, shift in masked(word, first.mask):
                bits = slices[-1 - shift] ^ (self.ones if literal & 1 else 0)
                self.contradictory |= self.slices.setdefault(literal >> 1, bits) ^ bits


def by_pattern(observations: Sequence[Observation]) -> list[list[Observation]]:
    groups: dict[object, list[Observation]] = {}
    for observation in observations:
        groups.setdefault(observation.pattern, []).append(observation)
    return list(groups.values())
