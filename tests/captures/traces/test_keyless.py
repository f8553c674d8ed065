"""A key that no name gives away is known by its form, or by what it determines."""

import base64

import numpy as np
import pytest

from sidelock.captures.traces.keyless import without_key
from sidelock.captures.traces.traceset import TraceSet

KEY = bytes.fromhex("9e44c107d2b85a63f01b7c8de5a93026")
BYTES = np.frombuffer(KEY, np.uint8)
WORDS = np.frombuffer(KEY, ">u4").tolist()


def arrays(count):
    random = np.random.default_rng(count)
    plaintext, masks = random.integers(0, 256, (2, count, 16), np.uint8)
    return {"traces": random.normal(size=(count, 4)), "plaintext": plaintext}, masks


@pytest.mark.parametrize(
    "spelt",
    [
        str(KEY),
        base64.b64encode(KEY).decode(),
        KEY.hex("."),
        KEY.hex("_", 4),
        " ".join(map(hex, KEY)),
        " ".join(map(str, WORDS)),
        ", ".join(f"{word:#x}u" for word in WORDS),
        str([f"{byte:02x}" for byte in KEY]),
        str(BYTES.view(np.int8).tolist()),
        str(BYTES.astype(float)),
        list(map(hex, KEY)),
        {str(at): byte for at, byte in enumerate(KEY)},
        np.unpackbits(BYTES).tolist(),
    ],
)
def test_a_key_goes_from_the_metadata_however_it_is_spelt(spelt):
    others = {"scope": {"rate": "1.25e9", "ch1": 2}, "day": "2030-01-02 10:20:30.50", "tags": []}
    kept, removed = without_key(TraceSet(arrays(8)[0], metadata={"setup": spelt, **others}))
    assert kept.metadata.pop("setup").strip("[]' .") == "removed"
    assert (kept.metadata, removed) == (others, ["setup"])


@pytest.mark.parametrize("count", [50, 100, 1000])
def test_what_the_key_determines_goes_from_a_small_set_too(count):
    named, masks = arrays(count)
    added = named["plaintext"] ^ BYTES
    extras = {
        "masks": masks,
        "state": added[:, 0],
        "labels": np.random.default_rng(0).permutation(256)[added],
        "bits": np.tile(np.unpackbits(BYTES), (count, 1)),
    }
    kept, removed = without_key(TraceSet(named, extras=extras))
    assert (list(kept.extras), removed) == (["masks"], ["state", "labels", "bits"])
