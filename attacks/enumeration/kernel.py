"""An interpreter of programs, on vectors of 1,024 keys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.enumeration.program import ALIVE, FIRST_INPUT, ONES
from sidelock.attacks.power.vectors import WIDTH, both, filled, kernel, load, store, xor

LANES = 32 * WIDTH

Array = NDArray[Any]


@kernel
def run_program(
    offsets: Array, stops: Array, memory: Array, blocks: Array, flips: Array, alive: Array
) -> None:
    """Try each block of keys XOR each row of flips. `offsets` are registers times WIDTH."""
    variables = flips.shape[1]
    store(memory, ONES * WIDTH, filled(np.uint32(0xFFFFFFFF)))
    for row in range(alive.shape[0]):
        for block in range(alive.shape[1]):
            for variable in range(variables):
                keys = load(blocks, (block * variables + variable) * WIDTH)
                keys = xor(keys, filled(flips[row, variable]))
                store(memory, (FIRST_INPUT + variable) * WIDTH, keys)
            store(memory, ALIVE * WIDTH, load(memory, ONES * WIDTH))
            start = np.uint64(0)
            for stop in stops:
                for at in range(start, stop):
                    product = both(load(memory, offsets[at, 2]), load(memory, offsets[at, 3]))
                    store(memory, offsets[at, 0], xor(load(memory, offsets[at, 1]), product))
                start, left = stop, np.uint32(0)
                for word in range(WIDTH):
                    left = np.uint32(left | memory[ALIVE * WIDTH + word])
                if not left:
                    break
            for word in range(WIDTH):
                alive[row, block, word] = memory[ALIVE * WIDTH + word]


def new_memory(registers: int) -> Array:
    """Zeros, aligned so that no vector straddles cache lines."""
    spare = np.zeros((registers + 1) * WIDTH, np.uint32)
    return spare[-spare.ctypes.data % 64 // 4 :]
