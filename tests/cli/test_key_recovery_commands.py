import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, shared, sidelock_cli, sidelock_json

pytestmark = pytest.mark.usefixtures("workdir")
KEY = "133457799bbcdff1"


@pytest.mark.parametrize("name", ["l.json", "l.csv"])
def test_leak_then_recover(name):
    status, made = sidelock_json("leak", "des", "--wires", "l3", "--decoys", 3, "-o", name)
    assert status == 0
    assert made["key"] not in Path(name).read_text()
    status, found = sidelock_json("recover", name, "--cipher", "des", "--out", "run", "--seed", 7)
    assert (status, found["status"], found["key"]) == (0, "recovered", made["key"])
    record = json.loads(Path("run/run.json").read_text())
    assert record["inputs"][0]["sha256"] == hashlib.sha256(Path(name).read_bytes()).hexdigest()
    assert (record["seed"], record["format_version"], record["result"]) == (7, 1, found)
    assert record["tools"]["python-sat"]
    assert made["key"] in Path("run/report.html").read_text()


@pytest.mark.slow
def test_reference_leaks_give_their_listed_answers():
    rows = re.findall(
        r"\| (\S+\.json) \| `(\w+)`(?:, ([0-9a-f]+) )?", shared("leaks", "README.md").read_text()
    )
    assert len(rows) == len(list(shared("leaks").glob("*.json")))
    codes = {"recovered": 0, "inconsistent": 1, "ambiguous": 3, "undecided": 3}
    for name, answer, key in rows:
        timeout = 2 if answer == "undecided" else 300
        status, found = sidelock_json("recover", shared("leaks", name), "--timeout", timeout)
        assert (status, found["status"], found["key"]) == (codes[answer], answer, key or None)
        assert found["keys_left"] == (256 if answer == "ambiguous" else None)
        assert found["suspects"] == ([3] if answer == "inconsistent" else [])


@pytest.mark.parametrize("solver", ["cadical", "minisat", "z3"])
@pytest.mark.slow
def test_a_solver_that_never_returns_is_undecided(solver):
    sidelock_cli("leak", "des", "--wires", "L9", "-o", "l.json")
    done = sidelock_cli("recover", "l.json", "--timeout", 1.5, "--solver", solver)
    assert (done.returncode, done.stdout.split(":")[0]) == (3, "undecided")
    assert "safe" not in done.stdout


def test_proved_bits_survive_a_timeout():
    sidelock_cli("leak", "3des", "--wires", "L3", "--observations", 8, "-o", "l.json")
    status, found = sidelock_json("recover", "l.json", "--timeout", 5)
    assert (status, found["key"], found["fixed"]["bits"]) == (3, None, 48)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("recover absent.json", "absent.json: cannot be read"),
        ("recover ROOT/examples/des-leaks.csv", "Give --cipher"),
        ("recover ROOT/examples/des-leaks.json --solver kissat", "cadical, minisat, z3"),
        ("recover ROOT/examples/des-leaks.json --timeout 0", "--timeout: must be"),
        ("leak des --wires L0 -o l.json", "L1 and R1"),
        ("leak des --wires L3 --key 12 -o l.json", "--key: '12' has 2 hex digits"),
        ("leak des --wires L3 -o nowhere/l.json", "cannot be written"),
        ("leak des --wires L3 --observations 99999999 -o l.json", "at most"),
        ("export des -o l.txt", ".cnf, .smt2 or .aig"),
        ("export dse -o l.cnf", "Did you mean des"),
        ("enabling-sets des --wires L1,R17", "no wire to search"),
    ],
)
def test_bad_usage_gets_one_line_and_leaves_nothing(arguments, message):
    done = sidelock_cli(*(word.replace("ROOT", str(ROOT)) for word in arguments.split()))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(Path().iterdir())


def test_export_repeats_its_work_on_a_finished_folder():
    for _ in range(2):
        status, made = sidelock_json(
            "export", ROOT / "examples/des-leaks.json", "-o", "e.cnf", "--out", "run"
        )
        assert status == 0
        assert Path("e.cnf").read_text().startswith(f"p cnf {made['variables']} {made['clauses']}")
        Path("e.cnf").unlink()


def test_a_users_text_stays_text_in_reports():
    source = (ROOT / "examples/present.py").read_text().replace("present80", "<script>")
    Path("<script>.py").write_text(source.replace(".state", "<script>"))
    wires = "r10<script>,r12<script>"
    for arguments in (
        ["leak", "<script>.py", "--wires", wires, "-o", "<script>.json"],
        ["recover", "<script>.json", "--cipher", "<script>.py"],
        ["enabling-sets", "<script>.py", "--wires", wires, "--probes", 0, "--budget", 2],
    ):
        status, result = sidelock_json(*arguments)
        page = Path(result["report"]).read_text()
        assert (status, "<script" in page, "&lt;script&gt;" in page) == (0, False, True)


def test_a_users_own_modules_shadow_nothing():
    for name in ("attacks", "pysat", "json"):
        Path(f"{name}.py").write_text("raise SystemExit(9)")
    assert sidelock_json("recover", ROOT / "examples/des-leaks.json")[1]["key"] == KEY


def test_doctor():
    status, found = sidelock_json("doctor")
    assert (status, found["status"]) == (0, "ok")
    assert sum(check["name"].startswith("solver") for check in found["checks"]) == 3


def test_the_example_runs():
    done = subprocess.run(
        [sys.executable, ROOT / "examples/present.py"], capture_output=True, text=True
    )
    assert re.fullmatch(r"simulated with (\w+); recovered: \1\n", done.stdout)


def test_help_and_recover_import_nothing_heavy():
    probe = """import sys, sidelock.cli, sidelock.api.recover, sidelock.attacks.recovery.recover
print({"numpy", "numba", "matplotlib", "z3", "rich.console"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"
