"""Arrays of partial keys of up to 64 bits, and GF(2)-linear maps on them."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]

_DIGIT_BITS = 16


def spanned(vectors: Iterable[int]) -> Words:
    """Every XOR of the vectors. Bit i of an index says whether vector i is in it."""
    words = np.zeros(1, np.uint64)
    for vector in vectors:
        words = np.concatenate([words, words ^ np.uint64(vector)])
    return words


@lru_cache(maxsize=128)
def _digit_tables(masks: tuple[int, ...]) -> list[tuple[int, NDArray[np.uint16]]]:
    images = [sum((m >> bit & 1) << at for at, m in enumerate(masks)) for bit in range(64)]
    tables = []
    for digit in range(64 // _DIGIT_BITS):
        if any(own := images[_DIGIT_BITS * digit :][:_DIGIT_BITS]):
            low, high = (spanned(half).astype(np.uint16) for half in (own[:8], own[8:]))
            tables.append((digit, (high[:, None] ^ low).reshape(-1)))
    return tables


def sums_of(keys: Words, masks: tuple[int, ...]) -> NDArray[np.uint16]:
    """Bit i of each result is the parity of that key under mask i."""
    digits = keys.astype("<u8", copy=False).view("<u2").reshape(-1, 64 // _DIGIT_BITS)
    sums = np.zeros(len(keys), np.uint16)
    for digit, table in _digit_tables(masks):
        sums ^= table.take(digits[:, digit])
    return sums
