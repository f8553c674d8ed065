"""`convert` carries over all that a set holds, and without its key, nothing that is one."""

import base64
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import trsfile
from trsfile.parametermap import TraceParameterMap, TraceSetParameterMap
from trsfile.traceparameter import ByteArrayParameter

from sidelock.captures.traces.convert import convert_traces
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.harness.errors import InputError

_RANDOM = np.random.default_rng(5)
COUNT = 300
KEY = _RANDOM.bytes(16)
KEYS = np.tile(np.frombuffer(KEY, "u1"), (COUNT, 1))
PLAIN, MASKS = _RANDOM.integers(0, 256, (2, COUNT, 16), np.uint8)
SET = {"traces": _RANDOM.integers(-99, 99, (COUNT, 9), np.int16), "plaintext": PLAIN}
EXTRAS = {
    "masks": MASKS,
    "desync": _RANDOM.integers(0, 1 << 32, COUNT, np.uint32),
    "position": _RANDOM.normal(size=(COUNT, 2, 3)),
    "is_valid": _RANDOM.random(COUNT) < 0.9,
}
METADATA = {
    "operator": "Zoë",
    "scope": {"model": "Keysight", "gain": [1.5, 2]},
    "key_bits": 128,
    "fixed_plaintext": PLAIN[0].tobytes().hex(),
    "started": "2024-05-01 10:20:30.123456",
}
SUFFIXES = [".npz", ".trs", ".h5"]


def converted(source, suffix, keep_key=False):
    output = source.with_name(f"out{suffix}")
    result = convert_traces(Source(source), Path(output), None, keep_key)
    return output, open_traces(output), result.warnings


def saved(folder, metadata=METADATA, **arrays):
    np.savez(folder / "in.npz", **SET | EXTRAS | arrays, metadata=json.dumps(metadata))
    return folder / "in.npz"


def check_has_the_rest(found):
    assert set(found.extras) == set(EXTRAS)
    for name, array in EXTRAS.items():
        np.testing.assert_equal(found.extras[name][:].reshape(array.shape), array)
    assert found.metadata.items() >= METADATA.items()


def check_has_no_key(path):
    data = path.read_bytes()
    texts = (KEY.hex(), KEY.hex(" "), str(list(KEY))[1:-1], str(int.from_bytes(KEY)))
    for form in (KEY, KEY[::-1], base64.b64encode(KEY), *map(str.encode, texts)):
        assert form[:20].lower() not in data.lower()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_everything_is_carried_over(suffix, tmp_path):
    source = saved(tmp_path, key=KEYS, times=np.arange(9) / 4, rate=1e9)
    _, found, warnings = converted(source, suffix, keep_key=True)
    check_has_the_rest(found)
    np.testing.assert_equal(found.arrays["key"][:], KEYS)
    assert (found.metadata["times"][1], found.metadata["rate"], warnings) == (0.25, 1e9, [])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_strings_keep_their_length(suffix, tmp_path):
    notes = ["é" * (at // 100) + "x" for at in range(COUNT)]
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["traces"], file["notes"], file.attrs["probe"] = SET["traces"], notes, "RF-B"
    _, found, _ = converted(tmp_path / "in.h5", suffix)
    stored = found.extras["notes"][:].ravel().tolist()
    assert stored == (notes if suffix == ".npz" else [note.encode() for note in notes])
    assert found.metadata["probe"] == "RF-B"


def test_what_a_format_cannot_hold_is_named(tmp_path):
    source = saved(tmp_path, spectrum=np.ones(COUNT, complex))
    assert converted(source, ".trs")[2][0].startswith("'spectrum' was left out")


HIDDEN_ARRAYS = {
    "knownkey": KEYS[0],
    "round_keys": np.hstack([KEYS, KEYS ^ 1]),
    "config": np.hstack([MASKS[:, :3], KEYS]),
    "words": KEYS.view(">u4").astype(int),
    "log": [f"set {KEY.hex()}"] * COUNT,
    "labels": _RANDOM.permutation(256)[PLAIN[:, 2] ^ KEY[2]],
}
HIDDEN_FIELDS = {
    "key": KEY.hex(),
    "target": {"masterKey": list(KEY)},
    "command": f"capture --secret {KEY.hex(' ').upper()} --traces 300",
    "setup": [{"register": list(KEY)}],
    "number": int.from_bytes(KEY),
    "blob": base64.b64encode(KEY).decode(),
    "serial": KEY[::-1].hex(),
    KEY.hex(): True,
    "seed": 7,
}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_key_reaches_the_file(suffix, tmp_path):
    source = saved(tmp_path, METADATA | HIDDEN_FIELDS, **HIDDEN_ARRAYS)
    output, found, (warning,) = converted(source, suffix)
    check_has_the_rest(found)
    check_has_no_key(output)
    assert set(found.arrays) == set(SET)
    assert found.metadata["command"] == "capture --secret [removed] --traces 300"
    assert all(f"'{name}'" in warning for name in ("config", "labels", "blob", "seed"))
    assert KEY.hex()[:8] not in warning


@pytest.mark.parametrize(
    ("arrays", "fields"),
    [
        ({"k1": KEYS}, {}),
        ({"device": KEYS}, {}),
        ({"device": KEYS[0]}, {}),
        ({"keys": KEYS[:7]}, {}),
        ({}, {"remark": f"loaded 0x{KEY.hex()}."}),
        ({}, {"remark": f"loaded {list(KEY)}"}),
        ({}, {"remark": f"to be {KEY.hex(' ')} added"}),
        ({}, {"remark": f"a {KEY.hex()} added"}),
        ({}, {"device": list(KEY)}),
    ],
)
def test_a_key_that_is_stored_nowhere_else_is_known_by_its_form(arrays, fields, tmp_path):
    output, found, _ = converted(saved(tmp_path, METADATA | fields, **arrays), ".npz")
    check_has_the_rest(found)
    check_has_no_key(output)


def test_a_key_in_place_of_a_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="every ciphertext holds the stored key"):
        converted(saved(tmp_path, key=KEYS, ciphertext=KEYS), ".npz")
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_inspectors_places_for_a_key(suffix, tmp_path):
    named = TraceSetParameterMap()
    named["KEY"] = ByteArrayParameter(list(KEY))
    tag = trsfile.Header
    headers = {tag.TRACE_SET_PARAMETERS: named, tag.DESCRIPTION: KEY.hex(), tag.SCALE_X: 0.5}
    with trsfile.open(str(tmp_path / "in.trs"), "w", headers=headers) as file:
        for samples, text, mask in zip(SET["traces"], PLAIN, MASKS, strict=True):
            fields = TraceParameterMap()
            fields["LEGACY_DATA"] = ByteArrayParameter([*text.tolist(), *KEY])
            fields["MASK"] = ByteArrayParameter(mask.tolist())
            file.append(trsfile.Trace(trsfile.SampleCoding.SHORT, samples, fields, KEY.hex()))
    output, found, _ = converted(tmp_path / "in.trs", suffix)
    check_has_no_key(output)
    np.testing.assert_equal(found.extras["MASK"][:], MASKS)
    assert found.metadata["X_SCALE"] == 0.5


def test_inspectors_library_reads_the_other_arrays(tmp_path):
    output, _, _ = converted(saved(tmp_path, {"X_SCALE": 0.25}), ".trs")
    with trsfile.open(str(output)) as file:
        assert file.get_header(trsfile.Header.SCALE_X) == 0.25
        for name, array in EXTRAS.items():
            assert list(file[7].parameters[name].value) == array[7].ravel().tolist()


def test_an_array_with_uneven_rows_is_named(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["traces"] = SET["traces"]
        peaks = file.create_dataset("peaks", COUNT, h5py.vlen_dtype("i4"))
        peaks[9] = [1, 2]
    assert converted(tmp_path / "in.h5", ".npz")[2][0].startswith("'peaks' was left out")


def test_rounding_that_would_lose_the_signal_is_refused(tmp_path):
    _, found, (warning,) = converted(saved(tmp_path, traces=SET["traces"] / 7), ".trs")
    np.testing.assert_allclose(found.arrays["traces"][:], SET["traces"] / 7, rtol=1e-7)
    assert "rounded to float32" in warning
    with pytest.raises(InputError, match="would round away"):
        converted(saved(tmp_path, traces=SET["traces"] + 1e10), ".trs")
