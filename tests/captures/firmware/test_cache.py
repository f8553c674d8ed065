import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelock.captures.firmware.cache_shape import CacheShape, parse_cache
from sidelock.captures.firmware.emulation.cache import FLUSH, READ, WRITE, WriteBackCache
from sidelock.harness.errors import InputError


def naive(shape, operations):
    sets, missed, written = [{} for _ in range(shape.sets)], [], []
    for at, (address, operation) in enumerate(operations):
        line = address - address % shape.line
        held = sets[address // shape.line % shape.sets]
        missed.append(operation != FLUSH and line not in held)
        if operation == FLUSH:
            written += [(at, old) for each in sets for old, dirty in each.items() if dirty]
            sets = [{} for _ in sets]
            continue
        held[line] = held.pop(line, False) or operation == WRITE
        if len(held) > shape.ways and held.pop(oldest := next(iter(held))):
            written.append((at, oldest))
    return missed, sorted(written)


@given(
    st.sampled_from(["16,1way,4", "32,2way,8", "48,3way,4", "16,4way,4"]),
    st.lists(
        st.tuples(st.integers(0, 99), st.sampled_from([READ, WRITE] * 6 + [FLUSH])), min_size=20
    ),
    st.integers(0, 20),
)
def test_chunks_agree_with_a_naive_cache(text, operations, split):
    shape, missed, written = parse_cache(text), [], []
    cache, array = WriteBackCache(shape), np.array(operations, np.int64)
    for start, chunk in ((0, array[:split]), (split, array[split:])):
        traffic = cache.feed(chunk[:, 0].copy(), chunk[:, 1].astype(np.uint8))
        missed += traffic.missed.tolist()
        written += zip((traffic.causes + start).tolist(), traffic.lines.tolist(), strict=True)
    assert (missed, sorted(written)) == naive(shape, operations)


@pytest.mark.parametrize("text", ["4k,2way,32", "4096, 2, 32B", "4KiB,2-way,0x20"])
def test_spellings_of_a_shape(text):
    assert parse_cache(text) == CacheShape(4096, 2, 32)


@pytest.mark.parametrize(
    "text", ["4k", "3k,2way,32", "4k,0way,32", "4k,2way,24", "8m,2,32", "32,2,32"]
)
def test_impossible_shapes(text):
    with pytest.raises(InputError, match="`cache`"):
        parse_cache(text)
