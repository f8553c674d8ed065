"""Bit-slicing: a slice is an integer whose bit j is one signal's value in lane j."""

from collections.abc import Iterable, Sequence


def transpose(values: Sequence[int], width: int) -> list[int]:
    """The slices of `width`-bit values, one value a lane; most significant bit first."""
    if not values:
        return [0] * width
    digits = "".join([format(value, f"0{width}b") for value in reversed(values)])
    if len(digits) != width * len(values):
        raise ValueError(f"a value does not fit {width} bits")
    return [int(digits[bit::width], 2) for bit in range(width)]


def untranspose(slices: Sequence[int], lanes: int) -> list[int]:
    """The value in each lane."""
    if not slices or not lanes:
        return [0] * lanes
    digits = "".join([format(bits, f"0{lanes}b") for bits in slices])
    return [int(digits[lanes - 1 - lane :: lanes], 2) for lane in range(lanes)]


def lane_value(slices: Iterable[int], lane: int) -> int:
    value = 0
    for bits in slices:
        value = value << 1 | bits >> lane & 1
    return value


def lowest_lane(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
