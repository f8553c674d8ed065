"""`sidelock prove` from end to end, with the real solver, on a counter."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sidelock import InputError, Proofs, RunOptions, prove
from sidelock.proofs.cache import FindingCache, code_files
from sidelock.proofs.steps import StepFinding

HERE = Path(__file__).parent
ONE_PROPERTY = 'sources = ["top.sv"]\n[[property]]\nname = "p"\nclaim = ""\ntop = "top"\n'


@pytest.fixture(scope="module")
def home(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("prove") / "my designs; $HOME"
    folder.mkdir()
    for name in ("wrapping.sv", "wrapping.toml"):
        shutil.copy(HERE / name, folder)
    return folder


@pytest.fixture(scope="module")
def result(home: Path) -> Proofs:
    return prove(
        home / "wrapping.toml",
        cache=home / "cache",
        junit=home / "junit.xml",
        options=RunOptions(out=home / "run"),
    )


def command(home: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    line = [sys.executable, "-m", "sidelock", "prove", "--cache", "cache", *arguments]
    return subprocess.run(line, cwd=home, capture_output=True, text=True, timeout=600)


def prove_text(folder: Path, rtl: str, settings: str = "") -> Proofs:
    (folder / "top.sv").write_text(rtl)
    (folder / "proof.toml").write_text(ONE_PROPERTY + settings)
    return prove(folder, cache=folder / "cache", options=RunOptions(out=folder / "run", jobs=1))


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("in-range", "proved", ""),
        ("not-inductive", "bounded", "no invariant was found for wrong_helper"),
        ("dependent", "bounded", "rests on not-inductive (bounded)"),
        ("wrong", "failed", "below_three fails in cycle 3"),
        ("silent", "failed", "no assertion"),
        ("dead-end", "failed", "assumptions contradict"),
        ("never-covered", "failed", "cover constant_false is not reached"),
        ("undriven", "failed", "undriven wire"),
        ("lenient", "failed", "mutant early-wrap survives"),
    ],
)
def test_status(result: Proofs, name: str, status: str, reason: str) -> None:
    [found] = (each for each in result.properties if each.name == name)
    assert found.status == status
    assert reason in found.reason
    assert found.depth == (7 if status == "bounded" else None)


def test_proof_comes_with_its_evidence(result: Proofs, home: Path) -> None:
    assert (result.status, result.exit_code) == ("failed", 1)
    assert result.properties[0].parameters == {"LAST": 9}
    assert result.properties[0].covers == {"reaches_two": 2}
    assert {m.name: m.killed for m in result.mutants} == {"late-wrap": True, "early-wrap": False}
    assert "$enddefinitions" in Path(result.properties[3].vcd or "").read_text()
    assert (home / "wrapping.sv").read_text() == (HERE / "wrapping.sv").read_text()


def test_report_shows_the_counterexample_and_keeps_text_as_text(result: Proofs) -> None:
    page = result.report.read_text()
    assert "<small>count</small>&nbsp;<code>03</code>" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_junit_has_one_case_for_each_property(result: Proofs, home: Path) -> None:
    root = ElementTree.parse(home / "junit.xml").getroot()
    marks = {case.get("name"): case[0].tag for case in root.iter("testcase")}
    assert list(marks) == [each.name for each in result.properties]
    assert [marks[name] for name in ("in-range", "not-inductive", "lenient")] == [
        "system-out",
        "error",
        "failure",
    ]
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("9", "6", "2")


@pytest.mark.usefixtures("result")
@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["in-range"], "proved", 0),
        (["dependent"], "bounded", 3),
        (["dependent", "--accept-bounded"], "bounded", 0),
        (["wrong", "--accept-bounded"], "failed", 1),
    ],
)
def test_exit_codes_from_the_cache(
    home: Path, arguments: list[str], status: str, code: int
) -> None:
    done = command(home, "wrapping.toml", "--json", "--properties", *arguments)
    output = json.loads(done.stdout)
    assert (output["status"], done.returncode) == (status, code)
    assert output["depth"] == (7 if status == "bounded" else None)
    assert all(each["cached"] for each in output["properties"])


@pytest.mark.slow
def test_cache_does_not_outlive_a_change_to_an_included_file(tmp_path: Path) -> None:
    rtl = '`include "n.svh"\nmodule top(input [1:0] a); always_comb assert (a <= `N); endmodule'
    (tmp_path / "n.svh").write_text("`define N 3\n")
    assert prove_text(tmp_path, rtl).status == "proved"
    shutil.rmtree(tmp_path / "run")
    (tmp_path / "n.svh").write_text("`define N 2\n")
    assert prove_text(tmp_path, rtl).status == "failed"


@pytest.mark.parametrize(("mode", "is_used"), [(0o600, True), (0o620, False), (0o602, False)])
def test_a_finding_that_others_could_have_written_is_not_used(
    tmp_path: Path, mode, is_used
) -> None:
    cache = FindingCache(tmp_path, "Yosys")
    cache.store("key", StepFinding(status="holds"))
    (tmp_path / "key.z").chmod(mode)
    assert (cache.recall("key") is not None) == is_used


def test_the_cache_knows_of_all_the_code_that_a_step_imports() -> None:
    script = """import sys, sidelock.proofs.targets, sidelock.proofs.agreement.induction
import sidelock.proofs.agreement.simulation, sidelock.cnf_gen.netlist.synthesise
for name, module in sys.modules.items():
    if name.startswith("sidelock.") and name.count(".") > 1:
        print(module.__file__)"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    hashed = {file.resolve() for file in code_files()}
    assert len(imported) > 50
    assert {Path(file).resolve() for file in imported} <= hashed
    assert "binding.svh.j2" in {file.name for file in hashed}


def test_the_ci_example_signs_off_without_a_cache() -> None:
    workflow = (HERE.parents[1] / "examples" / "ci-prove.yml").read_text()
    [line] = (line for line in workflow.splitlines() if "sidelock prove" in line)
    assert "--no-cache" in line
    assert "actions/cache" not in workflow


@pytest.mark.parametrize("limit", ["--budget", "--timeout"])
def test_out_of_time_is_undecided(home: Path, limit: str) -> None:
    arguments = ["--properties", "in-range", "--no-cache", "--accept-bounded", "--json"]
    done = command(home, "wrapping.toml", *arguments, limit, "0.01")
    output = json.loads(done.stdout)
    assert (output["status"], done.returncode) == ("undecided", 3)
    assert limit in output["properties"][0]["reason"]
    assert not output["mutants"][0]["killed"]


@pytest.mark.slow
def test_a_small_variant_does_not_vouch_for_the_assumptions(tmp_path: Path) -> None:
    rtl = """module top #(parameter W = 8) (input clk, input [W-1:0] a);
      logic [2:0] n = 0;
      always_ff @(posedge clk) n <= n + 1;
      always_comb if (n == 3) assume (&a && a < 4);
      always_comb assert (n < 4);
    endmodule"""
    settings = "search_depth = 6\nsmall = { parameters = { W = 2 } }"
    [found] = prove_text(tmp_path, rtl, settings).properties
    assert found.status == "failed"
    assert "assumptions contradict" in found.reason


def test_an_assumption_for_induction_alone_is_refused(tmp_path: Path) -> None:
    rtl = """module top(input a);
      always_comb assert (a);
    `ifdef SIDELOCK_INDUCTION
      always_comb assume (a);
    `endif
    endmodule"""
    [found] = prove_text(tmp_path, rtl).properties
    assert (found.status, found.reason) == (
        "failed",
        "the invariants may only assert, but top.sv:4 assumes",
    )


def test_so_is_a_further_instance_of_a_module_that_assumes(tmp_path: Path) -> None:
    rtl = """module high(input x); always_comb assume (x); endmodule
    module top(input a, input b);
      high given(b);
      always_comb assert (a);
    `ifdef SIDELOCK_INDUCTION
      high helper(a);
    `endif
    endmodule"""
    [found] = prove_text(tmp_path, rtl).properties
    assert found.status == "failed"
    assert "may only assert" in found.reason


@pytest.mark.slow
def test_an_initial_assumption_holds_in_the_first_cycle_only(tmp_path: Path) -> None:
    rtl = "module top(input a); initial assume (a); always_comb high : assert (a); endmodule"
    [found] = prove_text(tmp_path, rtl, "search_depth = 3").properties
    assert (found.status, found.reason) == ("failed", "high fails in cycle 1")


@pytest.mark.slow
def test_a_cover_that_the_small_variant_lacks_is_not_reached(tmp_path: Path) -> None:
    rtl = """module top #(parameter W = 8) (input [W-1:0] a);
      always_comb assert (a >= 0);
      if (W > 2) begin : wide always_comb never : cover (a != a); end
    endmodule"""
    [found] = prove_text(tmp_path, rtl, "small = { parameters = { W = 2 } }").properties
    assert found.status == "failed"
    assert "never is not in the small variant" in found.reason


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("always_comb assert (a", "syntax error"),
        ("inner u (.nope(a));", "nope"),
        ("wire gated = clk & a; always_ff @(posedge gated) q <= !q;", "gated or second clock"),
        ("wire gated = clk & a; always_ff @(posedge clk) q <= gated;", "reads the clock as data"),
        ("always_latch if (a) q = clk;", "latch"),
    ],
)
def test_bad_rtl_is_located(tmp_path: Path, body: str, cause: str) -> None:
    rtl = f"""module inner(input b); wire c = b; endmodule
      module top(input clk, input a); logic q = 0; always_comb assert (!q);
      {body} endmodule"""
    with pytest.raises(InputError, match=cause) as error:
        prove_text(tmp_path, rtl)
    assert (error.value.file, error.value.place) == (str(tmp_path / "top.sv"), "line 3")


def test_bad_input_exits_with_2_and_leaves_the_junit_file_alone(home: Path) -> None:
    (home / "old.xml").write_text("<testsuites/>")
    done = command(home, "absent.toml", "--junit", "old.xml")
    assert done.returncode == 2
    assert done.stderr.startswith("error: absent.toml: cannot be read")
    assert (home / "old.xml").read_text() == "<testsuites/>"


@pytest.mark.slow
def test_a_negative_parameter_is_reported_with_its_sign(tmp_path: Path) -> None:
    rtl = "module top #(A = 1) (input [3:0] a); always_comb assert ($signed({1'b0, a}) > A);"
    [found] = prove_text(tmp_path, f"{rtl} endmodule", "parameters = { A = -3 }").properties
    assert (found.status, found.parameters) == ("proved", {"A": -3})
