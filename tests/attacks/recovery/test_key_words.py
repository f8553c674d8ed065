import random

import numpy as np
import pytest

from sidelock.attacks.recovery.methods.key_words import sums_of


@pytest.mark.parametrize("count", [0, 5, 1 << 15])
@pytest.mark.parametrize("width", [0, 1, 6, 16])
def test_sums_are_parities(count, width):
    rng = random.Random(count + width)
    masks = tuple(rng.getrandbits(64) >> 8 * (at % 8) << at % 3 & 2**64 - 1 for at in range(width))
    keys = [rng.getrandbits(64) for _ in range(count)]
    naive = [sum((key & m).bit_count() % 2 << at for at, m in enumerate(masks)) for key in keys]
    assert sums_of(np.array(keys, np.uint64), masks).tolist() == naive
