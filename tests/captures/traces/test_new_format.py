"""The recipe for a trace format: all of this one is here, and one line lists it."""

import json

import numpy as np
import pytest

from sidelock.captures.traces import registry
from sidelock.captures.traces.convert import convert_traces
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.stored import Stored, TraceFormat, TraceWriter
from sidelock.harness.errors import InputError

MAGIC = b"toy scope, version 1\n"


def read_toy(path):
    metadata, *lines = map(json.loads, path.read_text().splitlines()[1:])
    return Stored({name: np.array([line[name] for line in lines]) for name in lines[0]}, metadata)


def write_toy(path, first, chunks, metadata):
    lines = [
        json.dumps({name: chunk[name][at].tolist() for name in first})
        for chunk in chunks
        for at in range(len(chunk["traces"]))
    ]
    path.write_bytes(MAGIC + "\n".join([metadata, *lines]).encode())


TOY = TraceFormat((".toy",), read_toy, (MAGIC,), TraceWriter(write_toy), is_whole_set=True)


def test_a_format_is_one_file_and_one_line(tmp_path, request):
    traces, texts = np.arange(60).reshape(3, 20), np.arange(48, dtype="u1").reshape(3, 16)
    np.savez(tmp_path / "set.npz", waves=traces, pt=texts)
    source, folder = Source(str(tmp_path / "set.npz")), tmp_path / "capture"
    folder.mkdir()
    with pytest.raises(InputError, match="names no trace format"):
        convert_traces(source, folder / "a.toy", "aes128", False)

    registry.FORMATS.append(TOY)
    request.addfinalizer(registry.FORMATS.pop)

    convert_traces(source, folder / "a.toy", "aes128", False)
    (tmp_path / "renamed").write_bytes((folder / "a.toy").read_bytes())
    np.save(folder / "times.npy", np.arange(20.0))
    for path in (folder / "a.toy", tmp_path / "renamed", folder):
        found = open_traces(path)
        assert np.array_equal(found.read(0, 3)["traces"], traces)
        assert np.array_equal(found.read(0, 3)["plaintext"], texts)
        assert found.metadata["cipher"] == "aes128"
    (tmp_path / "other.xyz").write_bytes(b"unknown")
    with pytest.raises(InputError, match=r"use one of .*\.toy"):
        open_traces(tmp_path / "other.xyz")
