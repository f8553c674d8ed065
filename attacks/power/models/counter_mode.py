"""GCM's counter blocks, and the moment at which a core starts on its next one.

Its state register then holds a pad, and is overwritten with the next counter block XOR the first
round key. So it leaks the weight of (pad XOR block XOR key), however many rounds it does in a
cycle. Both values are known and the pad is random, so this is a first round with random input.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sidelock.captures.traces.rows import LazyRows
from sidelock.captures.traces.traceset import GCM_IV_BYTES, IV, Array, Chunk, TraceSet
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.harness.errors import InputError

NEXT_BLOCKS = {"tag": "the tag's counter block", "message": "the next counter block"}
BLOCK_BYTES = 16
FIRST_COUNTER = 2
"""Of a message's first block."""
_TAG_COUNTER = 1


def is_gcm(traces: TraceSet, has_file_of_ivs: bool) -> bool:
    """Whether its IVs are GCM's, and not those of CBC."""
    if (ivs := traces.arrays.get(IV)) is None:
        return False
    says_so = has_file_of_ivs or traces.metadata.get("mode") == "gcm"
    return says_so or PLAINTEXT not in traces.arrays or ivs.shape[1] == GCM_IV_BYTES


def as_counter_blocks(traces: TraceSet, counter: int) -> TraceSet:
    """A GCM message's first block as the cipher sees it: IV ‖ counter in, and the pad out."""
    arrays, ivs = dict(traces.arrays), traces.arrays[IV]
    if ivs.shape[1] != GCM_IV_BYTES:
        cause = f"its IVs have {ivs.shape[1]} bytes, and only one of 12 gives GCM's counter blocks"
        raise InputError(cause, fix="If these are the counter blocks, give them as `plaintexts`.")
    if PLAINTEXT in arrays and np.array_equal(arrays[PLAINTEXT][0:64][:, :12], ivs[0:64]):
        return traces
    tail = np.frombuffer(counter.to_bytes(4), np.uint8)
    messages = [arrays.pop(end) for end in (PLAINTEXT, CIPHERTEXT) if end in arrays]
    shape = (len(traces), 16)
    arrays[PLAINTEXT] = LazyRows(
        shape, tail.dtype, lambda a, b: np.hstack([ivs[a:b], np.tile(tail, (b - a, 1))])
    )
    if len(messages) == 2 and min(text.shape[1] for text in messages) >= 16:
        plain, encrypted = messages
        arrays[CIPHERTEXT] = LazyRows(
            shape, tail.dtype, lambda a, b: plain[a:b][:, :16] ^ encrypted[a:b][:, :16]
        )
    return replace(traces, arrays=arrays, metadata=traces.metadata | {"mode": "gcm"})


def overwriting(chunk: Chunk, next_block: str) -> Array:
    """Each pad XOR the block that follows it: one of NEXT_BLOCKS."""
    blocks = chunk[PLAINTEXT].copy()
    counters = blocks.view(">u4")[:, -1]
    counters[:] = _TAG_COUNTER if next_block == "tag" else counters + 1
    return np.asarray(blocks ^ chunk[CIPHERTEXT])


def pad_weights(chunk: Chunk) -> Array:
    """Less their mean. Where the block is constant, the pad's own leak would pass for the key's."""
    return np.asarray(np.unpackbits(chunk[CIPHERTEXT], axis=1).sum(axis=1) - 4.0 * BLOCK_BYTES)


class NextBlock(NamedTuple):
    """The `kind` of block that follows, and what a one in the pad adds to each sample."""

    kind: str
    slopes: Array

    def applied(self, block: Array, chunk: Chunk, points: range) -> tuple[Array, dict[str, Array]]:
        """Those points without the pad's own leak, and the texts of that first round."""
        of_pad = np.outer(pad_weights(chunk), self.slopes[points.start : points.stop])
        return block - of_pad, {**chunk, PLAINTEXT: overwriting(chunk, self.kind)}
