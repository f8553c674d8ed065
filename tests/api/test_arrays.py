"""Arrays in place of files, curves as arrays, and results as a notebook shows them."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from toy_traces import Bench, Device

import sidelock
from sidelock.api.arrays import as_files
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.harness.options import declarations

TRACES = np.arange(60, dtype=np.int16).reshape(6, 10)
TEXTS = np.random.default_rng(0).integers(0, 256, (6, 16), np.uint8) * (np.arange(16) < 15)
TEXTS = TEXTS.astype(np.uint8)  # each ends in a zero, which a string would lose


def read(**given):
    with as_files(declarations(Source), given) as paths:
        return {name: rows[:] for name, rows in open_traces(Source(**paths)).arrays.items()}


@pytest.mark.parametrize(
    "texts",
    [
        TEXTS.astype(int),
        TEXTS.tolist(),
        np.asfortranarray(TEXTS),
        list(map(bytes, TEXTS)),
        list(map(bytearray, TEXTS)),
        [bytes(row).hex() for row in TEXTS],
    ],
)
def test_texts_as_a_notebook_holds_them(texts):
    named = {"waves": list(TRACES), "textin": texts, "key": bytes(range(16)), "textout": None}
    for arrays in (read(path=named), read(path=TRACES, plaintexts=texts)):
        np.testing.assert_array_equal(arrays["traces"], TRACES)
        np.testing.assert_array_equal(arrays["plaintext"], TEXTS)
    assert read(path=named)["key"][5].tolist() == list(range(16))


def test_an_open_hdf5_file_is_a_mapping(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "set.h5", "w") as file:
        file["attack/traces"] = TRACES
        file["attack/metadata"] = np.array([(row,) for row in TEXTS], [("plaintext", "u1", 16)])
        np.testing.assert_array_equal(read(path=file)["plaintext"], TEXTS)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"path": {"traces": [[1, 2], [3]]}}, "`path`, traces: its rows are not all of one"),
        ({"path": {"traces": TRACES, "key": 1 << 100}}, "`path`, key: is of the type int"),
        ({"path": {"traces": TRACES, "pt": TEXTS[:5]}}, "`path`: there are 5 plaintexts for 6"),
        ({"path": TRACES, "groups": [0, 1, 2] * 2}, "`groups`.*group"),
        ({"path": np.ma.masked_greater(TRACES, 50)}, "`path`: is a masked array"),
        ({"path": {}}, "`path`: "),
    ],
)
def test_an_error_names_the_argument(given, message):
    with pytest.raises(sidelock.InputError, match=message):
        read(**given)


def test_the_keys_that_a_killed_kernel_left_go_at_the_next_call(tmp_path, monkeypatch):
    killed = (
        "import os; from sidelock.api.arrays import as_files\n"
        "from sidelock.captures.traces.source import Source\n"
        "from sidelock.harness.options import declarations\n"
        "with as_files(declarations(Source), {'path': {'key': bytes(16)}}): os._exit(0)"
    )
    (temporary := tmp_path / "temporary").mkdir()
    subprocess.run(
        [sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(temporary)}, check=True
    )
    assert [each.stat().st_mode & 0o777 for each in temporary.iterdir()] == [0o700]
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    read(path=TRACES)
    assert not list(temporary.iterdir())


@pytest.mark.slow
def test_a_run_on_arrays(workdir, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").resolve()))
    Path("temporary").mkdir()
    Path("run").mkdir()
    np.savez("run/curves.npz", mine=1)
    bench, options = Bench(samples=700).leak(650, 1), sidelock.RunOptions(out="run", jobs=1)
    found = sidelock.tvla(bench.arrays(), window="100:", options=options)
    fixed, random = (bench.traces[bench.groups == group, 100:] for group in (0, 1))
    error = np.sqrt(sum(each.var(axis=0, ddof=1) / len(each) for each in (fixed, random)))
    np.testing.assert_allclose(found.curves["t"][0], (fixed.mean(0) - random.mean(0)) / error)
    assert found.curves["t_x"].tolist() == list(range(100, 700))
    assert found._repr_html_().count("<img") == 3
    assert list(np.load("run/curves.npz")) == ["mine"]
    assert not list(Path("temporary").glob(".arrays*"))
    assert "temporary" not in json.dumps(json.loads(Path("run/run.json").read_text()))
    bench.traces[0, 0] += 1
    with pytest.raises(sidelock.InputError, match="holds another run"):
        sidelock.tvla(bench.arrays(), window="100:", options=options)
    (curves,) = set(Path("run").glob("curves*.npz")) - {Path("run/curves.npz")}
    curves.write_bytes(curves.read_bytes()[:200])
    with pytest.raises(sidelock.InputError, match="may be truncated"):
        _ = found.curves
    monkeypatch.chdir("temporary")
    with pytest.raises(sidelock.InputError, match=r"run\.json: cannot be read"):
        _ = found.curves


@pytest.mark.slow
def test_an_attack_on_arrays_can_be_repeated_in_its_folder(workdir):
    device = Device("aes128", 200)
    arrays = device.arrays(device.weights("r1.s_box")) | {"cipher": "aes128"}
    for _ in range(2):
        found = sidelock.dpa(arrays, options=sidelock.RunOptions(out="run", jobs=1))
        assert found.key == device.key
        assert found.curves["correlations_guesses"].argmax(axis=1).tolist() == list(range(16))
