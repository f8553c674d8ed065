"""The tag-check properties step by step. `make prove` runs them in full on gcm-tree."""

from pathlib import Path

import pytest
from proofs.edited_example import FIX, ask, solve

from sidelock import InputError
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.targets import find, load

slow = pytest.mark.slow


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
@pytest.mark.slow
def test_the_repaired_example_is_inductive(tmp_path: Path, name: str) -> None:
    assert ask(tmp_path, name, "induct", FIX).status == "holds"


@slow
def test_the_small_engine_is_inductive_until_its_counter_freezes(tmp_path: Path) -> None:
    soundness = load(find("gcm-tree")).checks[0]
    [frozen] = (mutant for mutant in soundness.mutants if mutant.name == "frozen-counter")
    steps = [
        soundness.step(model, Question("induct", 1)) for model in (frozen.control, frozen.model)
    ]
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
@pytest.mark.slow
def test_the_rest_of_the_read_datas_port_is_watched(tmp_path: Path, rest: str, status: str) -> None:
    edits = [
        ("line_guard.v", "output            fault", "output fault, output [39:0] answer"),
        ("line_guard.v", "assign gnt", f"assign answer = {{{rest}, rdata}}; assign gnt"),
        ("proof.toml", 'read_data = "rdata"', 'read_data = "answer[7:0]"'),
    ]
    assert ask(tmp_path, "secrecy", "induct", FIX, *edits).status == status


def shown(expression: str, logic: str = "") -> list[tuple[str, str, str]]:
    """The example, with this as the CPU's read data."""
    return [
        ("line_guard.v", "output reg [ 7:0] rdata,", "output [7:0] shown,"),
        ("line_guard.v", "reg  [ 3:0] state;", "reg [3:0] state; reg [7:0] rdata;"),
        ("line_guard.v", "assign gnt", f"{logic} assign shown = {expression}; assign gnt"),
        ("proof.toml", 'read_data = "rdata"', 'read_data = "shown"'),
    ]


ENCRYPTS = [
    ("line_guard.v", "output reg        done,", "output reg done, output [7:0] text,"),
    ("line_guard.v", ".done(mac_done),", ".done(mac_done), .text(text),"),
    ("line_guard.v", "wire        mac_done;", "wire mac_done; wire [7:0] text; reg [7:0] line;"),
    ("line_guard.v", "{state, tag, rdata, ram_addr}", "{state, tag, line, rdata, ram_addr}"),
    ("line_guard.v", "version, rdata}", "version, state == SIGN ? rdata : line}"),
    (
        "line_guard.v",
        "{state, tag} <= {PUT, mac_tag}",
        "{state, line, tag} <= {PUT, text, mac_tag}",
    ),
    ("line_guard.v", "{state, rdata, tag} <=", "{state, line, tag} <="),
    (
        "line_guard.v",
        "state <= mac_tag == tag ? DONE : FAULT",
        "{state, rdata} <= {mac_tag == tag ? DONE : FAULT, text}",
    ),
    ("line_guard.v", "ram_wdata = {rdata, tag}", "ram_wdata = {line, tag}"),
    ("proof.toml", 'tag = "tag"', 'tag = "tag"\nresult = "text"'),
]
KEY_WHILE_IDLE = shown(
    "late", "reg [7:0] late = 0; always @(posedge clk) late <= gnt ? key : rdata;"
)


@pytest.mark.parametrize(
    "edits",
    [
        pytest.param(KEY_WHILE_IDLE, id="key while idle"),
        pytest.param(shown("rvalid && rst_n ? rdata ^ key : 0"), id="key at release", marks=slow),
        pytest.param(shown("state == VERIFYING ? mac_tag : rdata"), id="tag", marks=slow),
        pytest.param([*ENCRYPTS, *shown("rvalid && rst_n ? key : 0")], id="encrypting", marks=slow),
    ],
)
def test_read_data_shows_no_secret(tmp_path: Path, edits) -> None:
    assert ask(tmp_path / "proof", "secrecy", "induct", FIX, *edits).status == "open"
    trace = ask(tmp_path / "search", "secrecy", "search", FIX, *edits).trace
    assert trace
    assert trace.failed == ["read_data_shows_no_key_or_tag"]


@slow
def test_a_key_cannot_come_back_as_a_plaintext(tmp_path: Path) -> None:
    def sealed(plaintext: str) -> list[tuple[str, str, str]]:
        return [FIX, *ENCRYPTS, ("line_guard.v", "SIGN ? rdata :", f"SIGN ? ({plaintext}) :")]

    leaks = ask(tmp_path / "leaks", "secrecy", "induct", *sealed("rdata ^ key[7:0]"))
    assert (leaks.status, leaks.failed) == ("open", ["no_key_is_sealed"])
    wired_only = sealed("state > FAULT ? key[7:0] : rdata")
    assert ask(tmp_path / "sound", "secrecy", "induct", *wired_only).status == "holds"


@slow
def test_a_key_that_shows_only_during_reset_is_found(tmp_path: Path) -> None:
    port = ("line_guard.v", "output            fault", "output fault, output debug")
    leak = ("line_guard.v", "assign gnt", "assign debug = !rst_n && key[3]; assign gnt")
    assert ask(tmp_path, "secrecy", "induct", FIX, port, leak).failed == ["reset_shows_no_key"]


@pytest.mark.parametrize(
    "edits",
    [
        pytest.param([*ENCRYPTS, *shown("rvalid ? rdata : 0")], id="gated", marks=slow),
        pytest.param(ENCRYPTS, id="holds its plaintext", marks=slow),
        pytest.param(
            shown(
                "rvalid ? rdata : copy",
                "reg [7:0] copy; always @(posedge clk) copy <= rdata;",
            ),
            id="no reset",
            marks=slow,
        ),
        pytest.param(
            shown(
                "rdata | noise & {8{state > FAULT}}",
                "reg [7:0] noise; always @(posedge clk) noise <= mac_tag;",
            ),
            id="a wrong guess",
            marks=slow,
        ),
    ],
)
def test_sound_read_data_needs_no_further_invariant(tmp_path: Path, edits) -> None:
    finding = ask(tmp_path, "secrecy", "induct", FIX, *edits)
    assert (finding.status, finding.failed) == ("holds", [])


def bypassed(declaration: str, helper: str) -> list[tuple[str, str, str]]:
    """The example with a register that switches its check off, and that nothing resets."""
    register = f"{declaration}; always @(posedge clk) skip <= skip && !fault;"
    return [
        ("line_guard.v", "reg  [15:0] tag;", f"reg [15:0] tag; {register}"),
        ("line_guard.v", "tag ? DONE", "tag || skip ? DONE"),
        ("invariants.svh", "wire reads", f"{helper} always_comb assert (!dut.skip); wire reads"),
    ]


def test_invariants_cannot_give_a_register_an_initial_value(tmp_path: Path) -> None:
    edits = bypassed("reg skip", "(* init = 1'b0 *) wire off = dut.skip;")
    finding = ask(tmp_path, "tag_bits", "induct", FIX, *edits)
    assert finding.status == "flawed"
    assert "changes the initial value of dut.skip" in finding.reason


@slow
def test_invariants_cannot_take_one_away(tmp_path: Path) -> None:
    assert ask(tmp_path, "tag_bits", "induct", FIX, *bypassed("reg skip = 0", "")).status == "holds"


@slow
@pytest.mark.parametrize(
    ("register", "status"),
    [
        ("reg skip = 0; always @(posedge clk) skip <= skip & !fault;", "holds"),
        ("reg skip = 0; always @(posedge clk) skip <= skip || &wdata;", "open"),
        ("reg skip; always @(posedge clk) skip <= skip && !fault;", "open"),
    ],
)
def test_a_stuck_register_needs_no_invariant(tmp_path: Path, register: str, status: str) -> None:
    declared = ("line_guard.v", "reg  [15:0] tag;", f"reg [15:0] tag; {register}")
    used = ("line_guard.v", "tag ? DONE", "tag || skip ? DONE")
    assert ask(tmp_path, "tag_bits", "induct", FIX, declared, used).status == status


@slow
@pytest.mark.parametrize("wire", ["dut.we", "mac_stall", "dut.version"])
def test_invariants_drive_only_their_slots(tmp_path: Path, wire: str) -> None:
    edit = ("invariants.svh", "wire reads", f"assign {wire} = 0; wire reads")
    with pytest.raises(InputError, match=r"(?i)conflicting|driving constant"):
        ask(tmp_path, "soundness", "induct", FIX, edit)


def test_the_designs_own_assumptions_do_not_narrow_the_proof(tmp_path: Path) -> None:
    blinkers = ("line_guard.v", "assign gnt", "always @* assume (!we); assign gnt")
    assert ask(tmp_path, "nonce", "search", blinkers).status == "violated"


@slow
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
