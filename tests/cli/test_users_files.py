"""No command costs its user a file, and none publishes a key."""

import json
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import sidelock
from sidelock import InputError, RunOptions
from support import ROOT, sidelock_cli, sidelock_json

pytestmark = pytest.mark.usefixtures("workdir")

KEY = "2b7e151628aed2a6abf7158809cf4f3c"
RELEASED = ROOT / "tests" / "released" / "0.1.0"
MINE = "what a week at the bench gave\n"
AUDIT = {"cipher": "aes128", "setup": "aes_init(ctx,key)", "call": "aes_encrypt(ctx,in,out)"}
SOURCE = ROOT / "examples" / "audit" / "aes_bytewise.c"


def snapshot():
    def state(path):
        stat = path.lstat()
        return stat.st_mode, path.is_file() and (path.read_bytes(), stat.st_mtime_ns)

    return {path: state(path) for path in Path().rglob("*")}


def assert_refused(command, cause="`force`"):
    before = snapshot()
    with pytest.raises(InputError, match=cause):
        command()
    assert snapshot() == before


def measured(name, **metadata):
    rng = np.random.default_rng(1)
    texts = rng.integers(256, size=(40, 16), dtype=np.uint8)
    np.savez(name, traces=rng.normal(size=(40, 8)), plaintext=texts, metadata=json.dumps(metadata))


def project(*commands):
    checks = (f'[[check]]\nname = "c{at}"\nrun = "{run}"\n' for at, run in enumerate(commands))
    Path("sidelock.toml").write_text("".join(checks))


def leak(output, **more):
    return sidelock.leak("des", output, wires="L3", **more)


def capture(output, **more):
    return sidelock.capture("sim", output, traces=8, core="des", **more)


def install(output, **more):
    return sidelock.install("app.bin", output, cpu_key_file="cpu.key", **more)


WRITERS = {
    "leaks.json": leak,
    "leaks.csv": leak,
    "leaks.npz": leak,
    "traces.npz": capture,
    "model.aig": lambda output, **more: sidelock.export("des", output, **more),
    "app.slk": install,
    "copy.trs": lambda output, **more: sidelock.convert("made-up.npz", output, **more),
    "junit.xml": lambda output, **more: sidelock.check(junit=output, **more),
    "log.sarif": lambda output, **more: sidelock.check(sarif=output, **more),
}


@pytest.fixture
def inputs(workdir):
    Path("app.bin").write_bytes(bytes(64))
    Path("cpu.key").write_text(KEY)
    measured("made-up.npz", simulated=True)
    project("leak des -o {run}/leaks.json")


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("name", WRITERS)
def test_a_users_file_needs_force_and_ours_does_not(name):
    Path(name).write_text(MINE)
    assert_refused(lambda: WRITERS[name](name))
    WRITERS[name](name, force=True)
    first = Path(name).stat().st_ino
    assert Path(name).read_bytes() != MINE.encode()
    WRITERS[name](name)
    assert Path(name).stat().st_ino != first


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize("name", ["leaks.json", "leaks.npz", "traces.npz", "app.slk"])
def test_a_file_from_another_machine_speaks_for_itself(name):
    shutil.copyfile(RELEASED / name, name)
    assert WRITERS[name](name).status == "written"


def test_a_simulated_file_that_the_user_has_filled_in_is_theirs():
    leak("leaks.json")
    text = Path("leaks.json").read_text()
    Path("leaks.json").write_text(text.replace(json.loads(text)["observations"][0]["L3"], "0" * 8))
    assert_refused(lambda: leak("leaks.json"))


def test_measurements_need_force_even_where_we_wrote_them():
    measured("bench.npz")
    assert_refused(lambda: capture("bench.npz"))
    sidelock.convert("bench.npz", "bench.trs", options=RunOptions(out="run"))
    assert_refused(lambda: sidelock.convert("bench.npz", "bench.trs"))
    assert_refused(lambda: capture("bench.trs"))
    repeated = sidelock.convert("bench.npz", "bench.trs", options=RunOptions(out="run"))
    assert repeated.status == "written"


def test_not_even_force_replaces_an_input():
    measured("bench.npz")
    shutil.copytree(ROOT / "examples" / "line_guard", "guard")
    Path("link.npz").symlink_to("bench.npz")
    for name in ("bench.npz", "link.npz"):
        assert_refused(lambda n=name: sidelock.convert("bench.npz", n, force=True), "an input")
    for name in ("guard/proof.toml", "guard/line_guard.v"):
        assert_refused(lambda n=name: sidelock.prove("guard", junit=n, force=True), "an input")


def test_the_map_beside_a_model_is_guarded_too():
    Path("model.cnf.map.json").write_text(MINE)
    assert_refused(lambda: sidelock.export("des", "model.cnf"))


@pytest.mark.parametrize("option", ["sarif", "write_baseline"])
def test_an_audit_spares_other_files(option):
    Path("aes.h").write_text(MINE)
    assert_refused(lambda: sidelock.audit(SOURCE, **AUDIT, **{option: "aes.h"}))


def test_a_command_that_is_refused_late_puts_its_reports_back():
    project("leak des -o {run}/leaks.json")
    sidelock.check(junit="old.xml")
    assert_refused(lambda: sidelock.check(junit="old.xml", sarif="no/s.sarif"), "be written")
    assert_refused(lambda: sidelock.check(junit="new.xml", sarif="no/s.sarif"), "be written")


@pytest.mark.slow
def test_what_is_under_out_stays():
    names = ["image.elf", "audit.sarif", "junit.xml", "check.sarif", "shifts.bin", "program.elf"]
    names += ["chunks/notes.txt", "work/notes.txt", "wrapping.wrong.vcd"]
    project("leak des -o {run}/leaks.json")
    wrapping = ROOT / "tests" / "proofs" / "wrapping.toml"
    commands = {
        "capture": lambda options: capture("traces.npz", options=options),
        "snr": lambda options: sidelock.snr("traces.npz", options=options),
        "check": lambda options: sidelock.check(options=options),
        "audit": lambda options: sidelock.audit(SOURCE, **AUDIT, budget=0.1, options=options),
        "prove": lambda options: sidelock.prove(wrapping, properties="wrong", options=options),
    }
    results = {}
    for folder, command in commands.items():
        for name in names:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(MINE)
        results[folder] = command(RunOptions(out=folder, timeout=4 if folder == "audit" else None))
        assert [Path(folder, name).read_text() for name in names] == [MINE] * len(names)
    assert [path.name for path in Path("capture/chunks").iterdir()] == ["notes.txt"]
    assert results["check"].junit == "check/junit-2.xml"
    assert results["audit"].sarif == "audit/audit-2.sarif"
    assert results["prove"].properties[-1].vcd == "prove/wrapping.wrong-2.vcd"


def test_a_report_of_the_users_is_not_rebuilt():
    leak("leaks.json", options=RunOptions(out="build"))
    Path("build/report.html").write_text(MINE)
    assert_refused(lambda: sidelock.report("build"), "not a report")
    assert_refused(lambda: leak("leaks.json", options=RunOptions(out="build")), "not a report")


def test_no_key_reaches_junit_or_sarif():
    slips = [
        KEY,
        KEY[:-1],
        KEY.replace("e", "r", 1),
        KEY[:8],
        bytes.fromhex(KEY).hex(" "),
        "hunter2",
    ]
    Path("cells.csv").write_text(f"plaintext,key\n{KEY[::-1]},{KEY[:-1]}x\n")
    project(
        *(f"leak aes128 -o {{run}}/{at}.json --key {slip}" for at, slip in enumerate(slips)),
        "recover cells.csv --cipher aes128",
    )
    found = sidelock.check(junit="j.xml", sarif="s.sarif")
    assert [row["outcome"] for row in found.checks] == ["passed"] + ["error"] * len(slips)
    for path in ("j.xml", "s.sarif", *Path(found.run).glob("*.[xs][ma]*")):
        text = Path(path).read_text().replace(" ", "")
        assert not any(part in text for part in (KEY[:8], KEY[8:16], KEY[20:28], "hunter2"))


def test_a_checks_warnings_reach_the_console_the_index_and_junit():
    measured("bench.npz")
    project("convert bench.npz -o {run}/bench.trs")
    done = sidelock_cli("check", "--junit", "j.xml", "--out", "run")
    outputs = [each.text for each in ElementTree.parse("j.xml").iter("system-out")]
    assert done.returncode == 0
    for text in (done.stderr, Path("run/report.html").read_text(), *outputs):
        assert "samples were rounded to float32" in text


def test_a_resumed_run_sees_a_change_in_a_module_that_a_scheme_imports():
    scheme = (ROOT / "examples" / "versioned_lines.py").read_text()
    Path("scheme.py").write_text("import runpy\nScheme = runpy.run_path('real.py')['Scheme']\n")
    Path("real.py").write_text(scheme.replace("= False", "= True"))
    options = RunOptions(out="run")
    assert sidelock.forge("scheme.py", depth=4, options=options).status == "none_found"
    Path("real.py").write_text(scheme)
    assert sidelock.forge("scheme.py", depth=4, options=options).status == "forged"


@pytest.mark.parametrize(
    "command",
    [
        ["prove", ROOT / "examples" / "line_guard"],
        ["cost", "--only", "hardware"],
        ["capture", "--board", "sim", "--traces", "4", "-o", "t.npz"],
        ["enabling-sets", ROOT / "tests" / "cnf_gen" / "netlist" / "toy.toml"],
        ["export", ROOT / "examples" / "toy_core.v", "--cycles", "2", "-o", "t.cnf"],
    ],
    ids=lambda command: command[0],
)
@pytest.mark.slow
def test_the_timeout_holds_while_yosys_compiles(command, monkeypatch, tmp_path):
    """Stand-ins for a native Yosys never answer, as a compiling one does not for a minute."""
    for name in ("yosys", "yosys-smtbmc", "yosys-witness", "sby"):
        (tmp_path / name).write_text("#!/bin/sh\nsleep 300\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    started = time.monotonic()
    code, result = sidelock_json(*command, "--timeout", "3")
    assert (code, result["status"]) == (3, "undecided")
    assert time.monotonic() - started < 200


@pytest.mark.parametrize("folder", ["", ".", "absent/.."])
def test_the_examples_never_land_among_the_users_files(folder):
    Path("sm4.py").write_text(MINE)
    assert_refused(lambda: sidelock.examples(folder), "exists already")
