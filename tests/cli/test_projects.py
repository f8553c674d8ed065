"""check, init and report."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import sidelock
from sidelock import cli
from sidelock.cnf_gen.netlist import shipped_manifest
from sidelock.cnf_gen.netlist.manifest import read_core
from sidelock.project.file import read_checks
from sidelock.project.outcomes import Ending, judge
from support import ROOT, sidelock_cli, sidelock_json

pytestmark = pytest.mark.usefixtures("workdir")

PROJECT = """
[[check]]
name = "<script>key</script>"
run = "recover 'my leaks.json'"

[[check]]
name = "Sound"
run = ["sidelock", "forge", "toeplitz"]
expect = "None found"

[[check]]
name = "Missing"
run = "recover absent.json"
"""


@pytest.fixture
def project():
    Path("team").mkdir()
    shutil.copy(ROOT / "examples/des-leaks.json", "team/my leaks.json")
    Path("team/sidelock.toml").write_text("\ufeff" + PROJECT, newline="\r\n")
    return "team"


def test_a_name_need_not_fit_the_locale(project, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    Path("team/sidelock.toml").write_text(PROJECT.replace("Sound", "Sûr"))
    _, found = sidelock_json("check", project)
    assert [row["outcome"] for row in found["checks"]] == ["passed", "failed", "error"]


def test_one_verdict_and_one_report(project):
    code, found = sidelock_json("check", project, "--junit", "j.xml", "--sarif", "s.sarif")
    assert (code, found["status"]) == (2, "error")
    assert [row["outcome"] for row in found["checks"]] == ["passed", "failed", "error"]
    assert "absent.json" in found["checks"][2]["detail"]
    assert Path(found["run"], found["checks"][0]["report"]).is_file()
    page = Path(found["report"]).read_text()
    assert "&lt;script&gt;key" in page
    assert "<script" not in page
    junit = ElementTree.parse("j.xml").getroot()
    assert [junit.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    (run,) = json.loads(Path("s.sarif").read_text())["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [place["region"]["startLine"] for place in places] == [6, 11]
    assert places[0]["artifactLocation"]["uri"] == "team/sidelock.toml"
    assert "133457799bbcdff1" not in Path("j.xml").read_text() + Path("s.sarif").read_text()
    assert sidelock.check(project, only=["Sound"]).exit_code == 1


def test_checks_that_time_does_not_reach_are_undecided(project):
    found = sidelock.check(project, options=sidelock.RunOptions(timeout=0.01))
    assert (found.exit_code, {row["outcome"] for row in found.checks}) == (3, {"undecided"})


def proofs(status, *, expected="proved", expect=False, accept_bounded=False):
    each = SimpleNamespace(status=status, expected=expected, as_expected=status == expected)
    settings = {"expect": expect, "accept_bounded": accept_bounded, "depth": None, "mutants": []}
    return sidelock.Proofs(run="", status=status, properties=[each], planted=[], **settings)


def audited(status, verdict):
    return sidelock.Audit(run="", status=status, verdict=verdict, cipher="des", observers={})


CUT_SHORT = sidelock.EnablingSets(run="", status="found", cipher="des", complete=False, scope={})


@pytest.mark.parametrize(
    ("result", "expect", "outcome"),
    [
        (proofs("bounded"), None, "undecided"),
        (proofs("bounded"), "bounded", "passed"),
        (proofs("bounded", accept_bounded=True), "proved", "failed"),
        (proofs("proved", expected="failed", expect=True), "proved", "failed"),
        (proofs("failed", expect=True), "failed", "failed"),
        (proofs("failed", expected="failed", expect=True), "failed", "passed"),
        (sidelock.Forgery(run="", status="none_found", reason="", scheme=""), "forged", "failed"),
        (audited("failed", "recovered"), "recovered", "passed"),
        (audited("undecided", "bounded"), "bounded", "undecided"),
        (CUT_SHORT, "found", "undecided"),
    ],
)
def test_judging(result, expect, outcome):
    facts = {name: getattr(result, name) for name in ("exit_code", "is_decided", "conclusions")}
    assert judge(Ending(status=result.status, detail="", **facts), expect) == outcome


@pytest.mark.parametrize(("code", "expect"), [(0, None), (-9, "failed")])
def test_a_command_that_gave_no_result_is_undecided(code, expect):
    assert judge(Ending(exit_code=code, status="error", detail=""), expect) == "undecided"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "check: is missing"),
        ("check = []", "at least 1"),
        ('[[check]]\nname="a"\nrun="prove"\nexpected="proved"', "Did you mean expect"),
        ('[[check]]\nname="a"\nrun="prove"\nexpect="undecided"', "check 'a', expect.*cannot be"),
        ('[[check]]\nname="a"\nrun="proove"', "Did you mean prove"),
        ('[[check]]\nname="a"\nrun="prove --help"', "cannot take '--help'"),
        ('[[check]]\nname="a"\nrun="prove \'x"', "no closing quotation"),
        ('[[check]]\nname="a b"\nrun="prove"\n[[check]]\nname="A/B"\nrun="prove"', "too like"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(text, cause):
    Path("sidelock.toml").write_text(text)
    with pytest.raises(sidelock.InputError, match=f"sidelock.toml.*{cause}"):
        sidelock.check(junit="j.xml")
    assert [path.name for path in Path().iterdir()] == ["sidelock.toml"]


def test_init_writes_a_file_that_passes_and_never_replaces_one():
    assert sidelock_cli("init").returncode == 0
    assert sidelock_cli("check").returncode == 0
    assert sidelock_cli("init").returncode == 2
    text = Path("sidelock.toml").read_text()
    Path("all.toml").write_text(text[text.index("# [[check]]") :].replace("# ", ""))
    templates = [each.arguments for each in read_checks(Path("all.toml"))]
    for name, *arguments in templates:
        cli.COMMANDS[name].parser().make_context(name, arguments)
    assert {name for name, *rest in templates if "--faults" in rest} == {
        "prove",
        "audit",
        "enabling-sets",
    }


def test_init_lists_the_proofs_that_it_finds():
    shutil.copytree(ROOT / "examples/line_guard", 'rtl/a "b"')
    sidelock.init()
    (found,) = read_checks(Path("sidelock.toml"))
    assert found.arguments == ["prove", './rtl/a "b"/proof.toml']


def test_init_knows_a_manifest_of_any_name_by_its_tables():
    tables = ["[flow]", "[ tag_check.cpu ]", "[[property]]", "shares.a = []", "[tool]"]
    for at, table in enumerate(5 * tables):
        Path(f"{at:02}.toml").write_text(f'sources = ["core.v"]\n{table}\nnot TOML')
    Path("other-tool.toml").write_text("[flow]\n")
    sidelock.init()
    commands = [each.arguments[0] for each in read_checks(Path("sidelock.toml"))]
    assert commands == 5 * ["prove", "prove", "prove", "probe"]


def test_the_shipped_file_reads():
    commands = {each.arguments[0] for each in read_checks(ROOT / "sidelock.toml")}
    assert commands >= {"prove", "probe", "audit", "tvla", "forge", "recover", "cost"}


def test_the_masking_example_probes_and_captures_every_mutant():
    checks = read_checks(ROOT / "examples" / "masked-aes.toml")
    tried = {(c.arguments[0], word) for c in checks for word in c.arguments}
    mutants = read_core(shipped_manifest("masked-aes-core"))[0].mutant
    assert len(mutants) == 4
    assert tried >= {(command, each.name) for command in ("probe", "capture") for each in mutants}


def test_reports_are_rebuilt_and_compared():
    runs = [
        sidelock.forge(name, depth=2, options=sidelock.RunOptions(out=out, seed=1))
        for name, out in [("toeplitz", "a"), ("toeplitz-repaired", "b"), ("toeplitz", "c")]
    ]
    page = runs[0].report.read_text()
    runs[0].report.unlink()
    changes = sidelock.report(["a", "b/run.json"]).differences
    assert runs[0].report.read_text() == page
    assert {"field": "result.status", "before": "forged", "after": "none_found"} in changes
    assert sidelock.report(["a", "c"]).differences == []
    record = json.loads(Path("c/run.json").read_text())
    for damage, cause in [
        ({"state": "running"}, "not finished"),
        ({"result": {}}, "damaged"),
        ({"result": record["result"] | {"status": 1}}, "damaged"),
    ]:
        Path("c/run.json").write_text(json.dumps(record | damage))
        with pytest.raises(sidelock.InputError, match=cause):
            sidelock.report("c")


def test_the_examples_are_copied_once(tmp_path):
    code, made = sidelock_json("examples", tmp_path / "copy", "--out", tmp_path / "run")
    assert (code, made["status"]) == (0, "written")
    leaks = (ROOT / "examples/des-leaks.json").read_bytes()
    assert (tmp_path / "copy/des-leaks.json").read_bytes() == leaks
    code, refused = sidelock_json("examples", tmp_path / "copy", "--out", tmp_path / "again")
    assert (code, refused["error"]["cause"]) == (2, "exists already")
