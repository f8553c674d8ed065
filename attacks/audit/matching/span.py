"""Elimination over GF(2), on rows of 64-bit words.

A row is a signature followed by tags. Only the signature is eliminated; the tags ride along,
and so record which rows were summed.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.harness.compiled import kernel

Rows = NDArray[np.uint64]


@kernel
def _reduce(row: Any, basis: Any, pivots: Any, rank: int) -> None:
    for index in range(rank):
        if row[pivots[index, 0]] & pivots[index, 1]:
            for word in range(basis.shape[1]):
                row[word] ^= basis[index, word]


@kernel
def _grow(rows: Any, words: int, basis: Any, pivots: Any, rank: int, tags: int, joined: Any) -> int:
    one = np.uint64(1)
    for at in range(len(rows)):
        if rank == len(basis):
            return at
        row = rows[at]
        _reduce(row, basis, pivots, rank)
        for word in range(words):
            if row[word]:
                row[tags + rank // 64] ^= one << np.uint64(rank % 64)
                basis[rank] = row
                pivots[rank, 0], pivots[rank, 1] = word, row[word] & (~row[word] + one)
                joined[at] = True
                rank += 1
                break
    return len(rows)


@kernel
def _reduce_all(rows: Any, basis: Any, pivots: Any, rank: int) -> None:
    for at in range(len(rows)):
        _reduce(rows[at], basis, pivots, rank)


class Span:
    """Up to `capacity` independent rows of `width` words, the first `words` being signature.

    Results have further words: bit i of those says that the ith member was summed in.
    """

    def __init__(self, words: int, width: int, capacity: int) -> None:
        self._words, self._width = words, width
        self._basis = np.zeros((capacity, width - -capacity // 64), np.uint64)
        self._pivots = np.zeros((capacity, 2), np.uint64)
        self.rank = 0

    def _widened(self, rows: Rows) -> Rows:
        wide = np.zeros((len(rows), self._basis.shape[1]), np.uint64)
        wide[:, : self._width] = rows
        return wide

    def add(self, rows: Rows) -> tuple[Rows, NDArray[np.bool_]]:
        """Take rows until full. Returns those taken, reduced, and whether each became a member."""
        wide, joined = self._widened(rows), np.zeros(len(rows), np.bool_)
        taken = _grow(wide, self._words, self._basis, self._pivots, self.rank, self._width, joined)
        self.rank += int(joined.sum())
        return wide[:taken], joined[:taken]

    def reduced(self, rows: Rows) -> Rows:
        wide = self._widened(rows)
        _reduce_all(wide, self._basis, self._pivots, self.rank)
        return wide


def as_integer(words: Rows) -> int:
    return int.from_bytes(words.tobytes(), "little")
