"""Text that could be misread is read rightly, or refused with the cause."""

import numpy as np
import pytest
import scipy.io

from sidelock.captures import tables
from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.harness.errors import InputError

TRACES = [[5, 7, 2], [4, 5, 9], [7, 8, 3], [6, 1, 1]]


def read(path, text=None, name="traces", **options):
    if text is not None:
        path.write_text(text)
    return open_traces(Source(str(path), **options)).arrays[name][:].tolist()


def table(header, line, delimiter=","):
    rows = (line.format(at + 1, delimiter.join(map(str, row))) for at, row in enumerate(TRACES))
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    "text",
    [
        table("", "{},{}"),
        table("shot,s0,s1,s2", "{},{}"),
        table('"V1" "V2" "V3"', '"{}" {}', " "),
        table("-1e-9,0.0,1e-9,note", "{1},x"),
        table("Run 14,Bench 2,,", "{1},"),
    ],
)
def test_row_numbers_and_notes_are_no_samples(text, tmp_path):
    assert read(tmp_path / "s.csv", text) == TRACES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,7,2\n4,5,9\n7,8", "line 3.*truncated"),
        ("5,7,2\n4,x,6\n7,8,9", "line 2: 'x' is not a number"),
        (table("s0,s1,s2,is_fixed", "{1},0"), "'is_fixed' is not named as 's0'"),
        (table("p0,p1,t0,t1,t2", "9,8,{1}"), "'p0' is not named as 't0'"),
        ("998;1,024;12\n7;1,001;999", "line 1: '1,024' may have .* a thousands separator"),
        ("0,5;3;7\n2,25;1.200;8", "line 2: '1.200' may have .* a thousands separator"),
        ("0.5,ERROR\n1.5,2\n2.5,3", "line 1: 'ERROR' is not a number"),
        ("0,1,2", "a header and no data"),
    ],
)
def test_a_doubtful_table_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "s.csv", text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_streamed_in_any_encoding(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LINE_CHARACTERS", 21)
    (path := tmp_path / "s.csv").write_text(table("Été", "{1}\r") + "\n5,7,2" * 99, encoding)
    assert read(path) == TRACES + [[5, 7, 2]] * 99
    with pytest.raises(InputError, match=r"line 2: is over .* long"):
        read(path, "1,2\n" + "1," * 20)


def test_lists_beside_the_traces(tmp_path):
    np.save(path := tmp_path / "traces.npy", TRACES)
    (tmp_path / "groups.txt").write_text("fixed\nRandom\nrandom\nfixed\n")
    assert read(path, name="group") == [0, 1, 1, 0]
    for text, message in [("65 66 67 68\n", "hex or decimal"), ("0a,,ff,1b\n", "empty cell")]:
        (tmp_path / "plaintexts.txt").write_text(4 * text)
        with pytest.raises(InputError, match=message):
            read(path)


def test_a_waveform_with_decimal_commas_is_not_taken_for_two_columns(tmp_path):
    for name in ("1.csv", "2.CSV"):
        (tmp_path / name).write_text("0;0,5\n1;0,25\n2;0,75")
    assert read(tmp_path) == [[0.5, 0.25, 0.75]] * 2
    (tmp_path / "1.csv").write_text("0,5\n0,25\n0,75")
    with pytest.raises(InputError, match=r"1\.csv.*decimal commas"):
        read(tmp_path)


def test_a_time_axis_is_not_taken_for_the_trace(tmp_path):
    for number, samples in enumerate(TRACES):
        scipy.io.savemat(tmp_path / f"{number}.mat", {"T": [0, 1, 2], "Y": samples})
    with pytest.raises(InputError, match=r"'T', 'Y'.*`dataset`"):
        read(tmp_path)
    assert read(tmp_path, dataset="Y") == TRACES
