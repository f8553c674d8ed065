"""Running a program over a space of keys: every XOR of one row from each of some matrices."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.enumeration.kernel import LANES, Interpreter, lanes_of
from sidelock.attacks.recovery.methods.enumeration.program import Program
from sidelock.attacks.recovery.methods.enumeration.sieve import Factor

Rows = NDArray[np.uint8]
"""Keys by variables, as zeros and ones."""

_PACKED_KEYS = 1 << 14  # side by side in lanes, and still in the cache
_INSTRUCTIONS_A_CALL = 1 << 24  # tens of milliseconds


def matrices_of(factors: Sequence[Factor]) -> list[Rows]:
    """Factors share no variable, so their product is a space."""
    size, matrices, at = sum(len(variables) for variables, _ in factors), [], 0
    for variables, assignments in factors:
        matrices.append(np.zeros((len(assignments), size), np.uint8))
        matrices[-1][:, at : at + len(variables)] = assignments
        at += len(variables)
    return matrices


class Enumerator:
    def __init__(self, program: Program, effort: Effort) -> None:
        self._interpreter, self._length = Interpreter(program), len(program.instructions)
        self._effort = effort

    def survivors(self, matrices: Sequence[Rows]) -> Iterator[Rows]:
        """The keys that pass every check of the program, some at a time."""
        packed, outer = _split(matrices)
        padded = np.resize(packed, (-(-len(packed) // LANES) * LANES, packed.shape[1]))
        by_block = padded.reshape(-1, LANES, packed.shape[1]).transpose(0, 2, 1)
        blocks = np.packbits(np.ascontiguousarray(by_block), 2, "little").view(np.uint32)
        count, threads = math.prod(map(len, outer)), self._effort.threads
        stride = max(1, _INSTRUCTIONS_A_CALL // (len(by_block) * (self._length + LANES)))
        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, count, stride * threads):
                self._effort.check()
                starts = range(first, min(count, first + stride * threads), stride)
                rows = [_rows(outer, start, min(count, start + stride)) for start in starts]
                tried = pool.map(partial(self._interpreter.alive, blocks), rows)
                for flips, alive in zip(rows, tried, strict=True):
                    for row, lane in lanes_of(alive):
                        if (is_real := lane < len(packed)).any():
                            yield flips[row[is_real]] ^ packed[lane[is_real]]


def _split(matrices: Sequence[Rows]) -> tuple[Rows, list[Rows]]:
    """The part of the space that goes side by side in lanes, and the matrices left."""
    packed = np.zeros((1, matrices[0].shape[1]), np.uint8)
    outer = [packed]
    for matrix in sorted(matrices, key=len, reverse=True):
        if len(packed) == 1 or len(packed) * len(matrix) <= _PACKED_KEYS:
            packed = (packed[:, None] ^ matrix).reshape(-1, packed.shape[1])
        else:
            outer.append(matrix)
    return packed, outer


def _rows(matrices: Sequence[Rows], start: int, stop: int) -> Rows:
    index, rows = np.arange(start, stop), np.zeros((stop - start, matrices[0].shape[1]), np.uint8)
    for matrix in matrices:
        index, digit = np.divmod(index, len(matrix))
        rows ^= matrix[digit]
    return rows
