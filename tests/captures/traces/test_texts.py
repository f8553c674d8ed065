"""Which array holds a set's texts, and how its values become bytes."""

import h5py
import numpy as np
import pytest

from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.harness.errors import InputError

COUNT = 40
TRACES = np.random.default_rng(0).normal(size=(COUNT, 50))
TEXTS = np.random.default_rng(1).integers(0, 256, (COUNT, 16), "u1")
TEXTS[0] = list(b"0123456789abcdef")  # by itself, it would pass for hex
TEXTS[1], TEXTS[2, -3:], TEXTS[3, 5] = 0, 0, 0
KEY = bytes.fromhex("2b7e151628aed2a6abf7158809cf0000")


def saved(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


@pytest.mark.parametrize("dataset", [None, "attack", "attack/traces"])
@pytest.mark.parametrize("name", ["plaintext", "metadata/plaintext", "key", "data"])
def test_texts_in_a_sibling_group_are_not_taken(tmp_path, name, dataset):
    path = saved(tmp_path / "set.h5", {"attack/traces": TRACES, f"profiling/{name}": TEXTS})
    found = open_traces(Source(str(path), dataset=dataset))
    assert list(found.arrays) == ["traces"]
    assert dataset or f"'profiling/{name}' was not taken" in found.warnings[0]


@pytest.mark.parametrize(
    "name", ["attack/plaintext", "attack/texts/plaintext", "plaintext", "metadata/plaintext"]
)
def test_texts_in_line_with_the_traces_are_taken(tmp_path, name):
    arrays = {"attack/traces": TRACES, name: TEXTS, "profiling/plaintext": TEXTS[::-1]}
    found = open_traces(saved(tmp_path / "set.h5", arrays))
    assert np.array_equal(found.read(0, COUNT)["plaintext"], TEXTS)
    assert not found.warnings


@pytest.mark.parametrize(("group", "is_asked"), [("run2", True), ("target", False)])
def test_a_sibling_groups_texts_are_taken_if_asked_for_or_of_no_campaign(tmp_path, group, is_asked):
    path = saved(tmp_path / "set.h5", {"scope/traces": TRACES, f"{group}/plaintext": TEXTS})
    found = open_traces(Source(str(path), plaintexts=str(path) if is_asked else None))
    assert np.array_equal(found.read(0, COUNT)["plaintext"], TEXTS)
    assert not found.warnings


@pytest.mark.parametrize("suffix", [".npz", ".h5"])
@pytest.mark.parametrize(
    "strings",
    [TEXTS.view("S16"), TEXTS.view("S16")[:, 0], TEXTS.view("V16")[:, 0], TEXTS.view("S1")],
    ids=["column", "S16", "V16", "S1"],
)
def test_strings_of_raw_bytes_read_with_their_zeros(tmp_path, suffix, strings):
    arrays = {"traces": TRACES, "plaintext": strings, "key": np.array(KEY, "S16")}
    found = open_traces(saved(tmp_path / f"set{suffix}", arrays))
    assert np.array_equal(np.vstack([c["plaintext"] for c in found.chunks(rows=1)]), TEXTS)
    assert found.read(0, 1)["key"].tobytes() == KEY


def test_raw_strings_read_from_a_file_beside_the_traces(tmp_path):
    np.save(tmp_path / "traces.npy", TRACES)
    np.save(tmp_path / "textin.npy", TEXTS.view("S16")[:, 0])
    assert np.array_equal(open_traces(tmp_path / "traces.npy").read(0, COUNT)["plaintext"], TEXTS)


def test_hex_in_the_same_type_is_still_hex_and_a_slip_in_it_is_refused(tmp_path):
    strings = np.array([row[:8].tobytes().hex() for row in TEXTS], "S16")
    path = saved(tmp_path / "set.npz", {"traces": TRACES, "plaintext": strings})
    assert np.array_equal(open_traces(path).read(0, COUNT)["plaintext"], TEXTS[:, :8])
    strings[0] = b"0123456789abcde\xff"
    with pytest.raises(InputError, match=r"plaintext: .*hex"):
        open_traces(saved(path, {"traces": TRACES, "plaintext": strings})).read(0, COUNT)
