"""The bit transpose on arrays: between a row of bytes for each run, and a row for each signal.

A plane is a slice of `lanes.py` as little-endian bytes. That module does without NumPy, which
takes longer to import than a small recovery takes to run.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.uint8]
"""Lanes by bytes, most significant first. A wire's value is in the lowest bits."""
Planes = NDArray[np.uint8]
"""Signals, most significant first, by bytes of eight lanes."""


def to_planes(column: Column) -> Planes:
    by_byte = np.ascontiguousarray(column.T)
    planes = np.empty((8 * len(by_byte), -(-len(column) // 8)), np.uint8)
    for bit in range(8):
        planes[bit::8] = np.packbits(by_byte & 0x80 >> bit, axis=1, bitorder="little")
    return planes


def from_planes(planes: Planes, lanes: int) -> Column:
    by_byte = np.zeros((-(-len(planes) // 8), lanes), np.uint8)
    for shift in reversed(range(min(8, len(planes)))):
        bits = lane_bits(planes[(len(planes) - 1 - shift) % 8 :: 8], lanes)
        by_byte += by_byte
        by_byte[len(by_byte) - len(bits) :] += bits
    return by_byte.T


def lane_bits(planes: Planes, lanes: int) -> NDArray[np.uint8]:
    """Signals by lanes, as zeros and ones."""
    return np.unpackbits(planes, axis=1, count=lanes, bitorder="little")


def planes_of(slices: Sequence[int], lanes: int) -> Planes:
    size = -(-lanes // 8)
    joined = b"".join([bits.to_bytes(size, "little") for bits in slices])
    return np.frombuffer(joined, np.uint8).reshape(len(slices), size)


def slices_of(column: Column, width: int = 0) -> list[int]:
    """Of the lowest `width` bits, or else of all."""
    return [int.from_bytes(plane.tobytes(), "little") for plane in to_planes(column)[-width:]]


def column_of(slices: Sequence[int], lanes: int) -> Column:
    return from_planes(planes_of(slices, lanes), lanes)


def bytes_of(slices: Sequence[int], lanes: int) -> NDArray[np.uint8]:
    """The value in each lane of up to eight slices."""
    return column_of(slices or [0], lanes)[:, 0]
