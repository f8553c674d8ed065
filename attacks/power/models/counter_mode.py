"""The moment at which a counter-mode core starts on its next block.

Its state register then holds a pad, and is overwritten with the next counter block XOR the first
round key. So it leaks the weight of (pad XOR block XOR key), however many rounds it does in a
cycle. Both values are known and the pad is random, so this is a first round with random input.
"""

import numpy as np

from sidelock.captures.traces.traceset import Array, Chunk
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT

NEXT_BLOCKS = {"tag": "the tag's counter block", "message": "the next counter block"}
BLOCK_BYTES = 16
_TAG_COUNTER = 1


def overwriting(chunk: Chunk, next_block: str) -> Array:
    """Each pad XOR the block that follows it: one of NEXT_BLOCKS."""
    blocks = chunk[PLAINTEXT].copy()
    counters = blocks.view(">u4")[:, -1]
    counters[:] = _TAG_COUNTER if next_block == "tag" else counters + 1
    return np.asarray(blocks ^ chunk[CIPHERTEXT])


def pad_weights(chunk: Chunk) -> Array:
    """Less their mean. Where the block is constant, the pad's own leak would pass for the key's."""
    return np.asarray(np.unpackbits(chunk[CIPHERTEXT], axis=1).sum(axis=1) - 4.0 * BLOCK_BYTES)
