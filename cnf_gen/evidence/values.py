"""What may be known of one wire in one run: exact bits, a few options, or a likelihood.

A likelihood gives each value of the wire a chance of having caused what was seen. It is a product
over groups of the wire's bits, and `tables` lists those factors whatever its kind: weights, flipped
bits, or the scores of a template or a correlation. `certain` is the part of it that rules values
out, which is all that a solver and the checker hold a key to.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from sidelock.cnf_gen.gf2 import set_bits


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


class Scored(NamedTuple):
    """The log2 likelihood of each value of the bits in `mask`, at most 8; -inf rules one out."""

    mask: int
    log2: tuple[float, ...]


def _values(mask: int) -> list[int]:
    """All that lie within the mask, in rising order."""
    values = [0]
    for shift in set_bits(mask):
        values += [value | 1 << shift for value in values]
    return values


def _tabulated(mask: int, chance: Callable[[int], float]) -> Scored:
    return Scored(
        mask, tuple(math.log2(c) if (c := chance(x)) else -math.inf for x in _values(mask))
    )


class WeightRange(NamedTuple):
    """From `low` to `high` of the bits in `mask` are ones."""

    mask: int
    low: int
    high: int

    def allows(self, actual: int) -> bool:
        return self.low <= (actual & self.mask).bit_count() <= self.high


class Weights(NamedTuple):
    """Hamming weights of bytes."""

    ranges: tuple[WeightRange, ...]

    @property
    def mask(self) -> int:
        return sum(each.mask for each in self.ranges)

    def allows(self, actual: int) -> bool:
        return all(each.allows(actual) for each in self.ranges)

    @property
    def certain(self) -> "list[Weights]":
        return [self]

    @property
    def tables(self) -> list[Scored]:
        return [_tabulated(each.mask, each.allows) for each in self.ranges]


class Noisy(NamedTuple):
    """The bits in `mask` were read as `value`. A true bit b is misread with chance `flip[b]`."""

    value: int
    mask: int
    flip: tuple[float, float]

    def chance(self, reading: int, truth: int) -> float:
        return self.flip[truth] if reading != truth else 1 - self.flip[truth]

    @property
    def certain(self) -> list[Bits]:
        """The bits whose reading only one true value can give."""
        value = mask = 0
        for reading, bits in enumerate((self.mask & ~self.value, self.value)):
            for truth in (0, 1):
                if not self.chance(reading, 1 - truth):
                    value, mask = value | bits * truth, mask | bits
        return [Bits(value, mask)]

    def allows(self, actual: int) -> bool:
        return self.certain[0].allows(actual)

    @property
    def tables(self) -> list[Scored]:
        def of_byte(mask: int) -> Scored:
            readings = [(at, self.value >> at & 1) for at in set_bits(mask)]
            return _tabulated(
                mask, lambda x: math.prod(self.chance(r, x >> at & 1) for at, r in readings)
            )

        masks = (self.mask & 0xFF << at for at in range(0, self.mask.bit_length(), 8))
        return [of_byte(mask) for mask in masks if mask]


class ScoreTables(NamedTuple):
    """Any likelihood, as tables on separate bits. Odds are only as sound as these are."""

    tables: tuple[Scored, ...]

    @property
    def mask(self) -> int:
        return sum(each.mask for each in self.tables)

    @property
    def certain(self) -> list[OneOf]:
        return [
            OneOf(tuple(x for x, s in zip(_values(mask), log2, strict=True) if s > -math.inf), mask)
            for mask, log2 in self.tables
            if -math.inf in log2
        ]

    def allows(self, actual: int) -> bool:
        return all(each.allows(actual) for each in self.certain)


Likelihood = Weights | Noisy | ScoreTables
