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


SETTINGS = {"gain": 25, "bits": 12, "rate": 10**9, "ch1": 1, "ch2": 1, "simulated": False}
PIECES = {
    "bytes": BYTES,
    "signed": BYTES.view(np.int8),
    "reals": BYTES.astype(float),
    "words": BYTES.view("<u4"),
    "halves": BYTES.view(">i8"),
    "quarters": BYTES.reshape(4, 4),
    "hex": np.array(KEY.hex(" ", 2).split()),
    "bits": np.unpackbits(BYTES),
}


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("in_arrays", [False, True])
@pytest.mark.parametrize("kind", PIECES)
def test_a_key_in_pieces_goes_whole(kind, in_arrays, is_stored):
    named, masks = arrays(20)
    named |= {"key": np.tile(BYTES, (20, 1))} if is_stored else {}
    pieces = {f"b{at}": each for at, each in enumerate(PIECES[kind])}
    extras, metadata = {"masks": masks, "turn": np.arange(20)}, dict(SETTINGS)
    if in_arrays:
        extras |= {name: np.array([each] * 20) for name, each in pieces.items()}
    else:
        metadata |= {name: each.tolist() for name, each in pieces.items()}
    kept, removed = without_key(TraceSet(named, metadata, extras=extras))
    assert (list(kept.extras), sorted(removed)) == (["masks", "turn"], sorted(pieces))
    assert {n: v for n, v in kept.metadata.items() if v != "[removed]"} == SETTINGS


def test_metadata_that_is_nothing_but_a_keys_bytes_stays_a_mapping():
    metadata = {f"b{at}": byte for at, byte in enumerate(KEY)}
    kept, _ = without_key(TraceSet(arrays(20)[0], metadata))
    assert kept.metadata == dict.fromkeys(metadata, "[removed]")


@pytest.mark.parametrize("others", [slice(1), slice(None, None, 2)])
def test_pieces_go_though_some_traces_have_other_keys(others):
    keys = np.tile(BYTES, (60, 1))
    keys[others] = np.random.default_rng(1).integers(0, 256, keys[others].shape)
    extras = {f"b{at}": column for at, column in enumerate(keys.T)}
    assert without_key(TraceSet(arrays(60)[0], extras=extras))[0].extras == {}


@pytest.mark.parametrize("fields", [0, 7, 16])
def test_pieces_need_no_numbers_in_their_names(fields):
    pieces = [(f"part_{chr(97 + at)}", byte) for at, byte in enumerate(KEY)]
    extras = {name: np.full(20, byte) for name, byte in pieces[fields:]}
    kept, _ = without_key(TraceSet(arrays(20)[0], dict(pieces[:fields]), extras=extras))
    assert (kept.extras, set(kept.metadata.values()) - {"[removed]"}) == ({}, set())


@pytest.mark.parametrize("kind", ["bytes", "words", "hex", "bits", "shares", "shares of one"])
def test_each_traces_own_key_in_pieces_goes(kind):
    named, masks = arrays(60)
    keys, share = np.random.default_rng(1).integers(0, 256, (2, 60, 16), np.uint8)
    named |= {} if kind == "shares of one" else {"key": keys}
    pieces = {
        "bytes": keys.T,
        "words": keys.view("<u4").T,
        "hex": np.char.mod("%02x", keys.T),
        "bits": np.unpackbits(keys, axis=1).T[:8],
        "shares": [share, share ^ keys],
        "shares of one": [*share.T, share ^ BYTES],
    }[kind]
    extras = {f"b{at}": each for at, each in enumerate(pieces)}
    kept, _ = without_key(TraceSet(named, extras=extras | {"noise": masks, "ok": masks[:, 0] > 9}))
    assert list(kept.extras) == ["noise", "ok"]
