"""Files that other libraries write read back alike, and they read the files that we write."""

import pickle
import stat
import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io
import trsfile
import zarr
from trsfile.parametermap import TraceParameterMap
from trsfile.traceparameter import ByteArrayParameter

from sidelock.captures.traces.read import open_traces
from sidelock.captures.traces.source import Source
from sidelock.captures.traces.write import write_traces
from sidelock.harness.errors import InputError

_RANDOM = np.random.default_rng(0)
TRACES = _RANDOM.integers(-900, 900, (12, 7), np.int16)
PLAIN, CIPHER = _RANDOM.integers(0, 256, (2, 12, 16), np.uint8)
SET = {"traces": TRACES, "plaintext": PLAIN, "ciphertext": CIPHER}
HEX = [row.tobytes().hex() for row in PLAIN]


def read(path, **options):
    options = {k: str(v) if hasattr(v, "parent") else v for k, v in options.items()}
    chunks = list(open_traces(Source(str(path), **options)).chunks(rows=5))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def npz(folder):
    np.savez(folder / "s.npz", **SET)


def compressed_npz(folder):
    np.savez_compressed(folder / "s.npz", waves=np.asfortranarray(TRACES), textin=PLAIN.astype(int))


def npy_files(folder):
    np.save(folder / "traces.npy", np.asfortranarray(TRACES.astype(">f4")))
    np.save(folder / "textins.npy", np.array(HEX))


def records(folder):
    rows = np.array(list(zip(TRACES, PLAIN, strict=True)), [("trace", "i2", 7), ("pt", "u1", 16)])
    np.save(folder / "s.npy", rows)


def ascad(folder):
    with h5py.File(folder / "s.h5", "w") as file:
        file["Attack_traces/traces"] = TRACES
        file["Attack_traces/metadata"] = np.array([(p,) for p in PLAIN], [("plaintext", "u1", 16)])


def hdf5_of_strings(folder):
    with h5py.File(folder / "s.h5", "w") as file:
        file["power"], file["plaintexts"] = TRACES, HEX


def zarr_group(folder, version=3):
    group = zarr.open_group(folder / "s.zarr", mode="w", zarr_format=version)
    for name, array in {"traces": TRACES, "plaintexts": PLAIN}.items():
        group.create_array(name, data=array)
    return folder / "s.zarr"


def zarr_2(folder):
    return zarr_group(folder, 2)


def matlab(folder):
    scipy.io.savemat(
        folder / "s.mat", {"traces": TRACES.astype(float), "plaintext": PLAIN.astype(float)}
    )


def matlab_7_3(folder):
    with h5py.File(folder / "s.mat", "w", userblock_size=512) as file:
        file["traces"], file["plaintext"] = TRACES.T, PLAIN.T
    with (folder / "s.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def inspector(folder):
    with trsfile.open(str(folder / "s.trs"), "w") as file:
        for samples, text in zip(TRACES, PLAIN, strict=True):
            parameters = TraceParameterMap()
            parameters["OTHER"] = ByteArrayParameter([1, 2, 3])
            parameters["INPUT"] = ByteArrayParameter(text.tolist())
            file.append(trsfile.Trace(trsfile.SampleCoding.SHORT, samples, parameters, "a title"))


def csv_from_a_spreadsheet(folder):
    lines = ["Bench 2, run 14", "", "Plaintext;" + ";".join(f"s{i}" for i in range(7))]
    lines += [
        f"0x{t.upper()};" + ";".join(f"{v},0" for v in r) for t, r in zip(HEX, TRACES, strict=True)
    ]
    (folder / "s.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")


def text_files(folder):
    np.savetxt(folder / "traces.txt", TRACES)
    np.savetxt(folder / "plaintexts.csv", PLAIN, "%d", ",")


def one_mat_a_trace(folder):
    for number, (samples, text) in enumerate(zip(TRACES, PLAIN, strict=True)):
        scipy.io.savemat(folder / f"t{number}.mat", {"Y": samples, "pt": text, "rate": 1e9})


def one_csv_a_trace(folder):
    for number, (samples, text) in enumerate(zip(TRACES, HEX, strict=True)):
        lines = ["Model,Scope 9", "Time,Volt", *(f"{i}e-9,{v}" for i, v in enumerate(samples))]
        (folder / f"wave_n={number}_m={text}.csv").write_text("\n".join(lines))


def chipwhisperer(folder):
    """With spare rows, a stale segment, a disabled one, and pickles that must be left alone."""
    data = folder / "p_data" / "traces"
    data.mkdir(parents=True)
    for prefix, rows in {
        "a": slice(0, 8),
        "b": slice(8, 12),
        "off": slice(0, 2),
        "stale": slice(0, 3),
    }.items():
        (data / f"config_{prefix}.cfg").write_text(
            f"numTraces = {len(PLAIN[rows])}\nprefix = {prefix}\n"
        )
        np.save(data / f"{prefix}traces.npy", np.vstack([TRACES[rows], TRACES]))
        np.save(data / f"{prefix}textin.npy", PLAIN[rows])
        np.save(data / f"{prefix}keylist.npy", np.array([None]))
    listed = enumerate([("a", True), ("off", False), ("b", True)])
    lines = (
        f"tracefile{i} = p_data\\traces\\config_{p}.cfg\nenabled{i} = {on}\n"
        for i, (p, on) in listed
    )
    (folder / "p.cwp").write_text("[Trace Management]\n" + "".join(lines))


@pytest.mark.parametrize(
    "save",
    [
        npz,
        compressed_npz,
        npy_files,
        records,
        ascad,
        hdf5_of_strings,
        zarr_group,
        zarr_2,
        matlab,
        matlab_7_3,
        inspector,
        csv_from_a_spreadsheet,
        text_files,
        one_mat_a_trace,
        one_csv_a_trace,
        chipwhisperer,
    ],
)
def test_each_format_gives_the_same_arrays(save, tmp_path):
    arrays = read(save(tmp_path) or tmp_path)
    np.testing.assert_array_equal(arrays["traces"], TRACES)
    np.testing.assert_array_equal(arrays["plaintext"], PLAIN)
    assert arrays["plaintext"].dtype == np.uint8


def test_a_projects_listed_files_are_all_that_it_needs(tmp_path):
    chipwhisperer(tmp_path)
    listed = Source(str(tmp_path / "p.cwp")).files()
    for file in tmp_path.rglob("*.*"):
        if file not in listed:
            file.unlink()
    np.testing.assert_array_equal(read(tmp_path / "p.cwp")["traces"], TRACES)


def test_raw_binary_transposed_and_cut_short(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"head" + TRACES.T.astype(">i2").tobytes())
    (tmp_path / "b.bin").write_bytes(PLAIN.tobytes())
    layout = {"dtype": ">i2", "samples": 12, "offset": 4, "transpose": True}
    arrays = read(tmp_path / "a.bin", plaintexts=tmp_path / "b.bin", traces=9, **layout)
    np.testing.assert_array_equal(arrays["traces"], TRACES[:9])
    np.testing.assert_array_equal(arrays["plaintext"], PLAIN[:9])


@pytest.mark.parametrize("suffix", [".npz", ".trs", ".h5"])
def test_what_we_write_reads_back_here_and_elsewhere(suffix, tmp_path):
    path, arrays = tmp_path / f"s{suffix}", SET | {"group": np.arange(12, dtype=np.uint8) % 2}
    chunks = ({name: a[at : at + 5] for name, a in arrays.items()} for at in range(0, 15, 5))
    assert write_traces(path, chunks, {"cipher": "aes128", "simulated": True}) == 12
    np.testing.assert_equal(read(path), arrays)
    assert open_traces(path).metadata == {
        "cipher": "aes128",
        "simulated": True,
        "format_version": 1,
    }
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    if suffix == ".trs":
        with trsfile.open(str(path)) as file:
            theirs = [t.samples for t in file], [t.parameters["ciphertext"].value for t in file]
    elif suffix == ".h5":
        with h5py.File(path) as file:
            theirs = file["traces"][:], file["metadata/ciphertext"][:]
    else:
        with np.load(path) as file:
            theirs = file["traces"], file["ciphertext"]
    np.testing.assert_array_equal(theirs[0], TRACES)
    np.testing.assert_array_equal(theirs[1], CIPHER)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "s.trs").write_text("old")
    with pytest.raises(InputError, match=r"s\.trs: cannot hold"):
        write_traces(path, [{"traces": np.array([[1]])}, {"traces": np.array([[1 << 40]])}], {})
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("suffix", [".npz", ".trs", ".h5"])
def test_a_set_is_never_whole_in_memory(suffix, tmp_path):
    path, chunk = tmp_path / f"s{suffix}", {"traces": np.ones((256, 1024), np.int16)}
    tracemalloc.start()
    write_traces(path, (chunk for _ in range(48)), {})
    total = sum(int(c["traces"].sum()) for c in open_traces(path).chunks(rows=256))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 48 * 256 * 1024
    assert peak < path.stat().st_size / 4


@pytest.mark.parametrize("save", [npz, compressed_npz, records, ascad, matlab, inspector])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_a_truncated_file_is_refused(save, kept, tmp_path):
    save(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"{path.name}.*truncated"):
        read(path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["s.npy", "s.npz", "s.pkl", "renamed.npy", "s.zarr"])
def test_a_pickle_is_refused_unopened(name, tmp_path):
    path, trap = tmp_path / name, np.array([Trap(tmp_path / "sprung")])
    if name == "s.npy":
        np.save(path, trap)
    elif name == "s.npz":
        np.savez(path, traces=trap)
    elif name == "s.zarr":
        zarr_2(tmp_path)
        layout = path / "traces" / ".zarray"
        layout.write_text(
            layout.read_text().replace('"filters": null', '"filters": [{"id": "pickle"}]')
        )
        (path / "traces" / "0.0").write_bytes(pickle.dumps(trap))
    else:
        path.write_bytes(pickle.dumps(trap))
    with pytest.raises(InputError, match="pickle"):
        read(path)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"plaintext": PLAIN[:11]}, "11 plaintexts for 12 traces"),
        ({"traces": TRACES.T}, "traces look transposed.*`transpose`"),
        ({"plaintext": PLAIN.T}, "plaintexts look transposed"),
        ({"plaintext": PLAIN + 0.5}, "not a byte"),
        ({"traces": TRACES * 1j}, "complex"),
        ({"traces": TRACES[0]}, "one trace a row"),
        ({"traces": TRACES[:0]}, "no traces"),
        ({"group": np.arange(12)}, "not 0"),
        ({"waves": TRACES}, "`dataset`"),
        ({"plaintext": np.zeros((12, 5000), np.uint8)}, "5,000 bytes"),
        ({"metadata": '{"format_version": 2}'}, "newer sidelock"),
    ],
)
def test_arrays_that_do_not_fit_are_refused_with_the_cause(changes, message, tmp_path):
    np.savez(tmp_path / "s.npz", **SET | changes)
    with pytest.raises(InputError, match=rf"s\.npz.*{message}"):
        read(tmp_path / "s.npz")


@pytest.mark.parametrize("save", [records, inspector])
def test_traces_past_those_that_the_header_counts_are_not_dropped(save, tmp_path):
    save(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(InputError, match="bytes more than its header promises"):
        read(path)


def test_a_small_file_cannot_promise_a_huge_trace(tmp_path):
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.create_dataset("traces", (2, 1 << 34), "i2", chunks=(1, 1024))
    with pytest.raises(InputError, match="over the limit of 256 MiB"):
        read(tmp_path / "s.h5")


def test_a_header_cannot_claim_gigabytes(tmp_path):
    (tmp_path / "s.npy").write_bytes(b"\x93NUMPY\2\0\xff\xff\xff\xff{")
    tracemalloc.start()
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path / "s.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 24


def test_a_virtual_dataset_is_not_read_as_zeros(tmp_path):
    layout = h5py.VirtualLayout((12, 7), "i2")
    layout[:] = h5py.VirtualSource("absent.h5", "traces", (12, 7))
    with h5py.File(tmp_path / "s.h5", "w") as file:
        file.create_virtual_dataset("traces", layout)
    with pytest.raises(InputError, match="other files"):
        read(tmp_path / "s.h5")


def test_a_segment_that_is_listed_twice_is_refused(tmp_path):
    chipwhisperer(tmp_path)
    project = tmp_path / "p.cwp"
    project.write_text(project.read_text().replace("config_b", "config_a"))
    with pytest.raises(InputError, match=r"config_a\.cfg twice"):
        read(project)
