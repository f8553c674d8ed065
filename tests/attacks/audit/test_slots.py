import numpy as np

from sidelock.attacks.audit.matching.slots import ABSENT, CHAINED_RUNS, false_copies


def test_a_secret_that_seldom_replaces_public_data_is_found():
    blocks = np.random.default_rng(0).integers(0, 2, (2 * CHAINED_RUNS, 16), np.uint8)
    byte = np.packbits(blocks[:, :8], axis=1).astype(np.uint32)
    values = np.hstack([byte, ~byte & 0xFF, byte, byte])
    values[-1, 2] ^= 0x21
    values[-1, 3] = ABSENT
    assert false_copies(values, np.full(4, 0xFF, np.uint32), blocks).tolist() == [0, 0, 0x21, 0]
