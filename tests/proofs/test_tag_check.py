"""The tag-check properties step by step. `make prove` runs them in full on gcm-tree."""

import shutil
from pathlib import Path

import pytest

from sidelock import InputError
from sidelock.proofs.checks import Check
from sidelock.proofs.design import find, load
from sidelock.proofs.steps import Finding, Step
from sidelock.proofs.tasks import perform

EXAMPLE = Path(__file__).parents[2] / "examples" / "line_guard"
FIX = ("line_guard.v", "asked == 0 || addr != ram_addr", "1")


def solve(step: Step, check: Check, folder: Path) -> Finding:
    answer = perform(step.model_dump(), check.origins, str(folder / "work"), "proof.toml", None)
    return Finding.model_validate(answer)


def ask(folder: Path, name: str, kind: str, *edits: tuple[str, str, str]) -> Finding:
    """One solver step for one property, on an edited copy of the example."""
    copy = shutil.copytree(EXAMPLE, folder / "copy")
    for file, old, new in edits:
        text = (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new))
    manifest = copy / "proof.toml"
    (copy / "line_guard.v").rename(copy / "line_guard.sv")  # so that an edit may assume
    manifest.write_text(manifest.read_text().replace("line_guard.v", "line_guard.sv"))
    [check] = (check for check in load(manifest).checks if check.name == name)
    searching = kind == "search"
    step = Step(kind=kind, model=check.model, depth=16 if searching else 1, prompt=searching)
    return solve(step, check, folder)


def test_the_examples_bug_is_found_as_a_replay(tmp_path: Path) -> None:
    trace = ask(tmp_path, "soundness", "search").trace
    assert trace
    assert trace.failed == ["released_data_is_last_written"]

    def values(event: str) -> list[list[str]]:
        return [list(row.values.values()) for row in trace.rows if row.event == event]

    first, second = values("memory is written")
    assert first[0] == second[0]
    assert first[1] != second[1]
    assert values("memory answers") == [first[1:]]
    assert values("CPU gets data") == [[first[1]]]


@pytest.mark.parametrize("name", ["soundness", "completeness", "nonce", "secrecy"])
def test_the_repaired_example_is_inductive(tmp_path: Path, name: str) -> None:
    assert ask(tmp_path, name, "induct", FIX).status == "holds"


@pytest.mark.slow
def test_the_small_engine_is_inductive_until_its_counter_freezes(tmp_path: Path) -> None:
    soundness = load(find("gcm-tree")).checks[0]
    [frozen] = (mutant for mutant in soundness.mutants if mutant.name == "frozen-counter")
    steps = [Step(kind="induct", model=model, depth=1) for model in (frozen.control, frozen.model)]
    assert [solve(step, soundness, tmp_path).status for step in steps] == ["holds", "open"]


def test_an_output_that_the_manifest_does_not_name_is_watched(tmp_path: Path) -> None:
    port = ("line_guard.v", "output            fault", "output fault, output debug")
    leak = (
        "line_guard.v",
        "assign gnt",
        "assign debug = state == VERIFYING && ^mac_tag; assign gnt",
    )
    trace = ask(tmp_path, "secrecy", "search", FIX, port, leak).trace
    assert trace
    assert trace.failed == ["outward_wires_agree"]


@pytest.mark.parametrize(("rest", "status"), [("key", "open"), ("{clk, state}", "holds")])
def test_the_rest_of_the_read_datas_port_is_watched(tmp_path: Path, rest: str, status: str) -> None:
    edits = [
        ("line_guard.v", "output            fault", "output fault, output [39:0] answer"),
        ("line_guard.v", "assign gnt", f"assign answer = {{{rest}, rdata}}; assign gnt"),
        ("proof.toml", 'read_data = "rdata"', 'read_data = "answer[7:0]"'),
    ]
    assert ask(tmp_path, "secrecy", "induct", FIX, *edits).status == status


def test_the_designs_own_assumptions_do_not_narrow_the_proof(tmp_path: Path) -> None:
    blinkers = ("line_guard.v", "assign gnt", "always @* assume (!we); assign gnt")
    assert ask(tmp_path, "nonce", "search", blinkers).status == "violated"


@pytest.mark.slow
def test_a_combinational_unit_can_stand_in(tmp_path: Path) -> None:
    edits = [
        ("proof.toml", 'done = "done"\n', ""),
        ("line_guard.v", "SIGN: state <= SIGNING;", "SIGN: {state, tag} <= {PUT, mac_tag};"),
        ("line_guard.v", "state <= VERIFYING;", "state <= tag == mac_tag ? DONE : FAULT;"),
    ]
    assert ask(tmp_path / "broken", "soundness", "search", *edits).status == "violated"
    assert ask(tmp_path / "repaired", "soundness", "search", FIX, *edits).status == "holds"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rvalid"', '"rvalidd"', r"tag_check.cpu.release: 'rvalidd' is not a port.*rvalid\?"),
        ('instance = "mac"', 'instance = "u_mac"', "line_guard has no instance 'u_mac'"),
        # The assumption that tags are not guessed would then bind the design's own wire.
        ('"ram_rdata[15:0]"', '"ram_wdata[15:0]"', "read_tag: 'ram_wdata' is not an input"),
        ('"ram_rdata[15:0]"', '"ram_rdata[7:0]"', "read_tag and .*write_tag differ in width"),
        ('valid = "req"', 'valid = "req &&"', "tag_check: syntax error"),
    ],
)
def test_wrong_mapping(tmp_path: Path, old: str, new: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        ask(tmp_path, "tag_bits", "induct", ("proof.toml", old, new))
