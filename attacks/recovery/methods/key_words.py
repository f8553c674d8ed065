"""Arrays of partial keys of up to 64 bits, and GF(2)-linear maps on them."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]

_MANY_KEYS = 1 << 15  # fewer do not repay tables of 16 bits


def spanned(vectors: Iterable[int]) -> Words:
    """Every XOR of the vectors. Bit i of an index says whether vector i is in it."""
    words = np.zeros(1, np.uint64)
    for vector in vectors:
        words = np.concatenate([words, words ^ np.uint64(vector)])
    return words


@lru_cache(maxsize=256)
def _digit_tables(masks: tuple[int, ...], width: int) -> list[tuple[int, NDArray[np.uint16]]]:
    """For each digit of `width` bytes that the masks touch, the sums for each of its values."""
    bits = np.array(masks, np.uint64)[:, None] >> np.arange(64, dtype=np.uint64) & np.uint64(1)
    images = (bits.astype(np.uint16) << np.arange(len(masks), dtype=np.uint16)[:, None]).sum(0)
    digits = images.astype(np.uint16).reshape(-1, 8 * width)
    used = np.flatnonzero(digits.any(axis=1))
    tables = np.zeros((len(used), 1 << 8 * width), np.uint16)
    for at in range(8 * width):
        tables[:, 1 << at : 2 << at] = tables[:, : 1 << at] ^ digits[used, at, None]
    return list(zip(used.tolist(), tables, strict=True))


def sums_of(keys: Words, masks: tuple[int, ...]) -> NDArray[np.uint16]:
    """Bit i of each result is the parity of that key under mask i."""
    width = 2 if len(keys) >= _MANY_KEYS else 1
    digits = keys.astype("<u8", copy=False).view(f"<u{width}").reshape(-1, 8 // width)
    sums = np.zeros(len(keys), np.uint16)
    for digit, table in _digit_tables(masks, width):
        sums ^= table.take(digits[:, digit])
    return sums
