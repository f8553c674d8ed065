"""Nothing in a set is dropped, reordered or taken for something else, without a word."""

import shutil

import h5py
import numpy as np
import pytest
import scipy.io
import trsfile
import zarr
from trsfile import Header
from trsfile.parametermap import TraceParameterMap, TraceSetParameterMap
from trsfile.traceparameter import ByteArrayParameter, ShortArrayParameter, StringParameter

from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.harness.errors import InputError

_RANDOM = np.random.default_rng(3)
TRACES = _RANDOM.integers(-900, 900, (30, 12), np.int16)
PLAIN, CIPHER = _RANDOM.integers(0, 256, (2, 30, 16), np.uint8)
KEYS = np.tile(_RANDOM.integers(0, 256, 16, np.uint8), (30, 1))
GROUPS = _RANDOM.integers(0, 2, 30)
HEX = [row.tobytes().hex() for row in PLAIN]

pytestmark = pytest.mark.filterwarnings("ignore:Creating a trace parameter definition")


def opened(path, block_bytes=None, **options):
    options = {k: str(v) if hasattr(v, "parent") else v for k, v in options.items()}
    return open_traces(Source(str(path), **options), block_bytes)


def check(found, warning=None, **expected):
    np.testing.assert_equal({name: rows[:] for name, rows in found.arrays.items()}, expected)
    assert [warning in each for each in found.warnings] == [True] if warning else not found.warnings


def inspector(path, data=None, parameters=None, headers=None):
    with trsfile.open(str(path), "w", headers=headers) as file:
        for at, samples in enumerate(TRACES):
            fields = parameters and TraceParameterMap(parameters(at))
            raw = b"" if data is None else data[at].astype("u1").tobytes()
            file.append(trsfile.Trace(trsfile.SampleCoding.SHORT, samples, fields, raw_data=raw))
    return path


@pytest.mark.parametrize("sets", [None, ("Fixed", "Random"), ("Random", "Fixed")])
def test_inspectors_groups_are_shorts_and_its_header_says_which_is_fixed(sets, tmp_path):
    def parameters(at):
        index = ShortArrayParameter([int(GROUPS[at])])
        return {"TVLA:SET_INDEX": index, "INPUT": ByteArrayParameter(PLAIN[at].tolist())}

    named = TraceSetParameterMap()
    named["KEY"] = ByteArrayParameter(KEYS[0].tolist())
    for at, name in enumerate(sets or ()):
        named[f"TVLA:SET{at}"] = StringParameter(name)
    path = inspector(tmp_path / "s.trs", None, parameters, {Header.TRACE_SET_PARAMETERS: named})
    groups = 1 - GROUPS if sets == ("Random", "Fixed") else GROUPS
    check(opened(path), traces=TRACES, plaintext=PLAIN, group=groups, key=KEYS)


def test_inspectors_offsets_place_the_texts(tmp_path):
    places = {Header.KEY_OFFSET: 0, Header.OUTPUT_OFFSET: 16, Header.INPUT_OFFSET: 34}
    places |= dict.fromkeys((Header.KEY_LENGTH, Header.OUTPUT_LENGTH, Header.INPUT_LENGTH), 16)
    data = np.hstack([KEYS, CIPHER, PLAIN[:, :2], PLAIN])
    found = opened(inspector(tmp_path / "s.trs", data, headers=places))
    check(found, traces=TRACES, plaintext=PLAIN, ciphertext=CIPHER, key=KEYS)
    np.testing.assert_equal(found.extras["unnamed_data"][:], PLAIN[:, :2])


@pytest.mark.parametrize(
    ("parts", "warning"),
    [
        ([KEYS, PLAIN, CIPHER], "bytes 16 to 31 as the plaintext"),
        ([PLAIN, KEYS, CIPHER], "bytes 32 to 47 as the ciphertext"),
        ([PLAIN, CIPHER, KEYS], "bytes 0 to 15 as the plaintext"),
        ([GROUPS[:, None], PLAIN, CIPHER], "bytes 1 to 16 as the plaintext"),
        ([PLAIN, CIPHER], None),
    ],
)
def test_in_unlabelled_data_a_key_or_a_flag_is_no_text(parts, warning, tmp_path):
    found = opened(inspector(tmp_path / "s.trs", np.hstack(parts)))
    check(found, warning, traces=TRACES, plaintext=PLAIN, ciphertext=CIPHER)


def project_7(path, used=30):
    group = zarr.create_group(store=path)
    group.attrs.update({"len": used, "size": 50, "traces": {"exists": 1, "len": 12}})
    for name, rows in {"traces": TRACES, "plaintexts": PLAIN, "keys": KEYS}.items():
        shape, chunks = (50, rows.shape[1]), (10, rows.shape[1])
        group.create_array(name, shape=shape, chunks=chunks, dtype=rows.dtype)[:30] = rows
    return path


@pytest.mark.parametrize("form", ["folder", "its parent", "zip", "zip of its parent"])
def test_chipwhisperer_7_has_spare_rows(form, tmp_path):
    path = project_7(tmp_path / "lab" / "p")
    path = path.parent if "parent" in form else path
    found = opened(shutil.make_archive(tmp_path / "p", "zip", path) if "zip" in form else path)
    check(found, traces=TRACES, plaintext=PLAIN, key=KEYS)
    assert found.metadata == {}


def test_a_zarr_store_that_lacks_traces(tmp_path):
    with pytest.raises(InputError, match="has 50 traces, and the project counts 60"):
        opened(project_7(tmp_path / "a", 60))
    shutil.rmtree(project_7(tmp_path / "b") / "traces/c/1")
    assert "1 chunks of 'traces' are missing" in opened(tmp_path / "b").warnings[0]


@pytest.fixture
def project_6(tmp_path):
    """Three segments, written by ChipWhisperer itself. It takes each trace's reply, or None."""
    cw = pytest.importorskip("chipwhisperer")

    def make(replies=CIPHER):
        project = cw.create_project(str(tmp_path / "p"))
        project.traces.seg_ind_max = 9
        for samples, text, reply, key in zip(TRACES, PLAIN, replies, KEYS, strict=True):
            project.traces.append(cw.Trace(samples, bytearray(text), reply, bytearray(key)))
        project.save()
        return project

    return make


def test_chipwhisperer_6_and_its_export(project_6, tmp_path):
    project = project_6()
    project.save = lambda: None  # saving again, a second later, would leave a stale segment
    exported = project.export(str(tmp_path / "exported.zip"))
    for path in (tmp_path / "p.cwp", exported):
        check(opened(path), traces=TRACES, plaintext=PLAIN, ciphertext=CIPHER, key=KEYS)


def test_disabled_segments_are_counted(project_6, tmp_path):
    project = project_6([None] * 30)
    for segment in project.segments:
        segment.enabled = segment is project.segments[1]
    exported, kept = project.export(str(tmp_path / "exported.zip")), slice(10, 20)
    for path in (tmp_path / "p.cwp", exported):
        warning = "20 of its 30 traces were left out"
        check(opened(path), warning, traces=TRACES[kept], plaintext=PLAIN[kept], key=KEYS[kept])


def test_texts_that_only_some_segments_have(project_6, tmp_path):
    project_6([*CIPHER[:20], *[None] * 10])
    warning = "only 2 of 3 segments have a ciphertext"
    check(opened(tmp_path / "p.cwp"), warning, traces=TRACES, plaintext=PLAIN, key=KEYS)
    np.save(min(tmp_path.rglob("*textin.npy")), PLAIN[:9])
    with pytest.raises(InputError, match="has 9 rows, and the project counts 10"):
        opened(tmp_path / "p.cwp", traces=20)


def matlab_7_3(path, variables):
    """A list is a cell array, and a string is characters."""

    def store(group, name, value):
        if isinstance(value, list):
            cells = group.file.require_group("#refs#")
            links = [[store(cells, f"{name}{at}", each).ref] for at, each in enumerate(value)]
            stored, kind = np.array(links, h5py.ref_dtype), "cell"
        elif (array := np.array(value)).dtype.kind == "U":
            stored, kind = np.array([list(map(ord, t)) for t in array.flat], "u2").T, "char"
        else:
            stored, kind = np.atleast_2d(array).T, array.dtype.name
        group.create_dataset(name, data=stored).attrs["MATLAB_class"] = np.bytes_(kind)
        return group[name]

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def matlab_5(path, variables):
    def cells(items):
        array = np.empty(len(items), object)
        array[:] = items
        return array

    scipy.io.savemat(path, {n: cells(v) if type(v) is list else v for n, v in variables.items()})


@pytest.mark.parametrize("save", [matlab_7_3, matlab_5])
@pytest.mark.parametrize(
    "variables",
    [
        {"traces": TRACES, "plaintext": np.array(HEX), "notes": ["probe 2", "moved"]},
        {"traces": TRACES, "plaintext": HEX},
        {"traces": list(TRACES), "plaintext": list(PLAIN), "samples": 12},
    ],
)
def test_matlabs_cells_and_characters(save, variables, tmp_path):
    save(tmp_path / "s.mat", variables | {"key": KEYS[0].tobytes().hex(), "group": GROUPS})
    check(opened(tmp_path / "s.mat"), traces=TRACES, plaintext=PLAIN, key=KEYS, group=GROUPS)


def test_a_matlab_struct(tmp_path):
    scipy.io.savemat(tmp_path / "s.mat", {"run": {"traces": TRACES, "pt": PLAIN}})
    check(opened(tmp_path / "s.mat"), traces=TRACES, plaintext=PLAIN)


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"m": CIPHER}, None),
        ({"output": "run3", "samples": 12, "scope/input": [1, 2]}, None),
        ({"data": np.hstack([CIPHER, CIPHER])}, None),
        ({"plaintext": np.array(HEX, "S").view("u1").reshape(30, 32)}, None),
        ({"traces_2": TRACES}, "more traces may be in 'traces_2'"),
        ({"key": KEYS[:7]}, "7 keys for 30 traces"),
        ({"key": "2b7e151628aed2a6abf7158809cf4f3"}, "its value has 31 hex digits"),
        ({"settings": {"gain": 2}}, "'settings' was left out: it is a pickle"),
    ],
)
def test_other_arrays_are_not_taken_for_texts(changes, warning, tmp_path):
    np.savez(tmp_path / "s.npz", **{"traces": TRACES, "plaintext": PLAIN} | changes)
    check(opened(tmp_path / "s.npz"), warning, traces=TRACES, plaintext=PLAIN)


def raw_files(folder, name, numbers=range(30)):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        (folder / name.format(number)).write_bytes(TRACES[number].tobytes())
    return folder


@pytest.mark.parametrize("name", ["demo.{:05}", "demo.{}", "{}", "C1--{}.trc", "t{:02x}.bin"])
def test_raw_files_of_any_name_are_read_in_order(name, tmp_path):
    found = opened(raw_files(tmp_path, name), dtype="int16", samples=12)
    np.testing.assert_equal(found.arrays["traces"][:], TRACES)


def test_raw_samples_may_start_as_a_pickle_does(tmp_path):
    for name in ("a.0", "a.1"):
        (tmp_path / name).write_bytes(b"\x80\4\x81")
    check(opened(tmp_path, dtype="uint8"), traces=np.array([[128, 4, 129]] * 2))


@pytest.mark.parametrize("stray", ["mean.bin", "30.csv", "README"])
def test_a_folders_other_files_are_named(stray, tmp_path):
    (raw_files(tmp_path, "{}.bin") / stray).write_bytes(TRACES[0].tobytes())
    check(opened(tmp_path, dtype="int16"), f"were not read: '{stray}'", traces=TRACES)


def test_a_second_set_in_a_folder_is_named(tmp_path):
    for name in ("traces.npy", "traces2.npy"):
        np.save(tmp_path / name, TRACES)
    check(opened(tmp_path), "were not read: 'traces2.npy'", traces=TRACES)


def test_a_warning_does_not_repeat_a_key_in_a_name(tmp_path):
    raw_files(tmp_path, f"n={{}}_k={HEX[0]}.bin", [0, 1, 2, 4, 5])
    (warning,) = opened(tmp_path, dtype="int16").warnings
    assert "numbers skip 1" in warning
    assert HEX[0][:8] not in warning


@pytest.mark.parametrize("texts", ["t.txt", "t.bin", "t.list"])
def test_more_texts_than_traces(texts, tmp_path):
    """There are as many texts as samples, which suggests nothing in a folder."""
    folder, texts = raw_files(tmp_path / "set", "{}.bin", range(5)), tmp_path / texts
    texts.write_bytes(
        PLAIN[:12].tobytes() if ".bin" in texts.name else "\n".join(HEX[:12]).encode()
    )
    with pytest.raises(InputError, match=r"12 plaintexts for 5 traces\. .*`traces` 5"):
        opened(folder, dtype="int16", plaintexts=texts)
    found = opened(folder, dtype="int16", plaintexts=texts, traces=5)
    check(found, "12 plaintexts for 5 traces", traces=TRACES[:5], plaintext=PLAIN[:5])
    (folder / "2.bin").unlink()
    with pytest.raises(InputError, match="a file is missing after the first 2"):
        opened(folder, dtype="int16", plaintexts=texts, traces=4)


def save_table(path, header, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in [header, *rows]))
    return path


@pytest.mark.parametrize(
    "names", [("pt{}", "s{}"), ("plaintext[{}]", "{}"), ("pt_byte_{}", "t-{}")]
)
def test_columns_go_by_their_numbers(names, tmp_path):
    columns = {names[0].format(at): column for at, column in enumerate(PLAIN.T)}
    columns |= {names[1].format(at): column for at, column in enumerate(TRACES.T)}
    header = sorted(columns)
    path = save_table(tmp_path / "s.csv", header, zip(*map(columns.get, header), strict=True))
    check(opened(path), traces=TRACES, plaintext=PLAIN)


@pytest.mark.parametrize("labels", [range(12), range(1, 13), np.arange(12) * 2e-9])
def test_a_header_of_numbers_is_no_trace(labels, tmp_path):
    check(opened(save_table(tmp_path / "s.csv", labels, TRACES)), traces=TRACES)


def test_a_column_of_times_is_no_trace(tmp_path):
    rows = [[at * 4e-9, *column] for at, column in enumerate(TRACES.T)]
    check(opened(save_table(tmp_path / "s.csv", [], rows), transpose=True), traces=TRACES)


@pytest.mark.parametrize("is_header", [False, True])
def test_a_first_plaintext_may_count_from_zero(is_header, tmp_path):
    np.save(tmp_path / "traces.npy", TRACES)
    texts = np.vstack([PLAIN[0] if is_header else np.arange(16), PLAIN[1:]])
    save_table(tmp_path / "plaintexts.csv", range(16) if is_header else [], texts)
    check(opened(tmp_path), traces=TRACES, plaintext=texts)


def test_a_note_may_start_with_a_hash_and_a_row_may_be_commented_out(tmp_path):
    header = [f"s{at}" for at in range(12)]
    rows = [[f"# {at} moved", *row] for at, row in enumerate(TRACES)]
    check(opened(save_table(tmp_path / "a.csv", ["note", *header], rows)), traces=TRACES)
    rows = [["# gain", 20], *TRACES[:3], ["# 1", *TRACES[0, 1:]], *TRACES[3:]]
    path = save_table(tmp_path / "b.csv", header, rows)
    check(opened(path), "commented out with #: 1, from line 6", traces=TRACES)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("pt0,pt1,pt3,s0", "'pt3' follows 'pt1'"),
        ("pt0,pt1,input0,s0", "both 'pt1' and 'input0' could be the plaintext"),
        ("vdd,em,clk,label", "'label' is not named as a sample is"),
    ],
)
def test_doubtful_columns_are_refused(header, message, tmp_path):
    with pytest.raises(InputError, match=message):
        opened(save_table(tmp_path / "s.csv", [header], PLAIN[:, :4]))


def test_a_damaged_first_sample_is_named(tmp_path):
    for name in ("1.csv", "2.csv"):
        save_table(tmp_path / name, ["Time", "Volt"], [["#DIV/0!", 4], [1, 5], [2, 3]])
    check(opened(tmp_path), "line 2 was taken as a header", traces=np.array([[5, 3]] * 2))


def test_a_first_row_that_is_cut_short_is_named(tmp_path):
    path = save_table(tmp_path / "s.csv", TRACES[0, :4], TRACES)
    check(opened(path), "line 1 was left out", traces=TRACES)


@pytest.mark.parametrize(
    "name",
    [
        lambda at: f"t{at:x}",
        lambda at: f"{at + 0x90:04X}_scope",
        lambda at: f"t_{1700000000 + at / 4}",
        lambda at: f"t_{(at + 1) / 100}",
        lambda at: f"run{at // 15}.{at % 15}",
    ],
)
def test_files_may_be_numbered_in_hex_or_by_their_times(name, tmp_path):
    for at, trace in enumerate(TRACES):
        np.save(tmp_path / f"{name(at)}.npy", trace)
    check(opened(tmp_path), "series" if "run" in name(0) else None, traces=TRACES)


def test_windows_1252_has_a_no_break_space_and_a_dash(tmp_path):
    rows = "".join(f"{text}\xa0,{t[0]},{t[1]}\n" for text, t in zip(HEX, TRACES, strict=True))
    (path := tmp_path / "set.csv").write_text(f"plaintext\xa0,s0,s1\n{rows}", "cp1252")
    check(opened(path), traces=TRACES[:, :2], plaintext=PLAIN)
    path.write_text(f"plaintext,s0,s1\n{rows}{HEX[0]},\u201312,3\n", "cp1252")
    with pytest.raises(InputError, match=r"line 32.*not a number"):
        opened(path)
