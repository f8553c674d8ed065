"""Hamming weights and flipped bits: reading such values, and simulating them."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from sidelock.captures.leaks.document import WrittenValue
from sidelock.captures.tables import parse_number
from sidelock.cnf_gen.circuit import to_hex
from sidelock.cnf_gen.evidence import Bits, Noisy, WeightRange, Weights
from sidelock.harness.errors import InputError, quoted

_WHOLE = re.compile(r"[+-]?[0-9]{1,9}(\.0*)?")
_UNKNOWN_WEIGHTS = ("", "?", "-")
_RATES = "Give one chance from 0 to 1, such as 0.05, or two: for a true 0 and for a true 1."


def _byte_masks(width: int) -> list[int]:
    """The first byte is the short one, as in the wire's hex."""
    return [0xFF << shift & (1 << width) - 1 for shift in reversed(range(0, width, 8))]


def _whole(raw: object, low: int, high: int, what: str) -> int:
    text = raw.strip() if isinstance(raw, str) else ""
    if not _WHOLE.fullmatch(text) or not low <= int(float(text)) <= high:
        raise InputError(f"{what} is {quoted(raw)}, not a whole number from {low} to {high}")
    return int(float(text))


def parse_weights(weights: object, tolerance: object, width: int, ignored: int) -> Weights:
    """An `ignored` bit, such as a DES key's parity, may or may not count towards its byte."""
    masks = _byte_masks(width)
    given = weights if type(weights) is list else [weights]
    if len(given) != len(masks):
        cause = f"hw has {len(given)} weights, and this wire has {len(masks)} bytes"
        raise InputError(cause, fix="Give one for each byte: null if unknown, or ? in CSV.")
    slack = 0 if tolerance is None else _whole(tolerance, 0, 8, "the tolerance")
    ranges = []
    for at, (raw, mask) in enumerate(zip(given, masks, strict=True)):
        if raw is not None and raw not in _UNKNOWN_WEIGHTS:
            weight = _whole(raw, -slack, mask.bit_count() + slack, f"the weight of byte {at}")
            low, counted = weight - slack - (mask & ignored).bit_count(), mask & ~ignored
            high = min(weight + slack, counted.bit_count())
            ranges.append(WeightRange(counted, max(low, 0), high))
    return Weights(tuple(ranges))


def parse_rates(raw: object) -> tuple[float, float]:
    given = raw if type(raw) is list else [raw]
    if len(given) not in (1, 2):
        raise InputError(f"flip has {len(given)} rates", fix=_RATES)
    return _rate(given[0]), _rate(given[-1])


def _rate(raw: object) -> float:
    text = raw.strip() if isinstance(raw, str) else ""
    whole = 100 if text.endswith("%") else 1
    if (rate := parse_number(text.removesuffix("%").rstrip())) is None or not 0 <= rate <= whole:
        raise InputError(f"the flip rate {quoted(raw)} is not a probability", fix=_RATES)
    return rate / whole


def with_flips(bits: Bits, rates: tuple[float, float]) -> Bits | Noisy:
    if sum(rates) > 1:  # mostly wrong is the complement mostly right
        bits, rates = Bits(bits.value ^ bits.mask, bits.mask), (1 - rates[0], 1 - rates[1])
    return Noisy(bits.value, bits.mask, rates) if any(rates) else bits


@dataclass(frozen=True)
class Noise:
    """How a simulated device blurs a wire: by giving only weights, or by flipping bits."""

    weights: bool = False
    tolerance: int = 0
    flip: Sequence[float] = ()

    def __post_init__(self) -> None:
        if self.weights and self.flip:
            raise InputError("cannot go with `weights`", place="`flip`", fix="Give one of them.")
        if self.tolerance and not self.weights:
            raise InputError("is for weights", place="`tolerance`", fix="Give `weights` too.")
        if len(self.flip) > 2 or not all(0 <= rate <= 1 for rate in self.flip):
            raise InputError("is not one or two probabilities", place="`flip`", fix=_RATES)

    def __bool__(self) -> bool:
        return self.weights or bool(self.flip)

    def observe(self, value: int, width: int, rng: random.Random) -> WrittenValue:
        """The value as a JSON leak file has it. A weight's error is uniform, then clipped."""
        if self.weights:
            weights = []
            for mask in _byte_masks(width):
                weight = (value & mask).bit_count() + rng.randint(-self.tolerance, self.tolerance)
                weights.append(min(max(weight, 0), mask.bit_count()))
            return (
                {"hw": weights, "tolerance": self.tolerance} if self.tolerance else {"hw": weights}
            )
        rates = self.flip[0], self.flip[-1]
        errors = sum(1 << at for at in range(width) if rng.random() < rates[value >> at & 1])
        stated = list(rates) if len(self.flip) == 2 else rates[0]
        return {"value": to_hex(value ^ errors, width), "flip": stated}
