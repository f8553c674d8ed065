"""Real buses: finding their ports, and a bug of each kind that their monitor must catch."""

import shutil
from pathlib import Path

import pytest
from proofs.edited_example import EXAMPLE, FIX, solve

from sidelock import InputError
from sidelock.cnf_gen.netlist.yosys_json import Module, Net, Port
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.kinds.tag_check import find_exits
from sidelock.proofs.steps import ask
from sidelock.proofs.tag_check import protocols
from sidelock.proofs.tag_check.wires import Wires
from sidelock.proofs.targets import load

slow = pytest.mark.slow
DESIGNS = Path(__file__).parent / "designs"
AXI = EXAMPLE.parent / "axi_guard" / "proof.toml"
WISHBONE, STREAM = DESIGNS / "wishbone_guard.toml", DESIGNS / "stream_guard.toml"
PIPELINED = [('"wishbone"', '"wishbone-pipelined"'), ("`ifdef STALLS", "`ifndef STALLS")]


def edited(folder: Path, manifest: Path, name: str, *edits: tuple[str, str]):
    """One property of a copy, in whose files each edit is made wherever it fits."""
    copy = shutil.copytree(manifest.parent, folder / "copy")
    for old, new in edits:
        files = [file for file in copy.iterdir() if old in file.read_text()]
        assert files, old
        for file in files:
            file.write_text(file.read_text().replace(old, new))
    [check] = (each for each in load(copy / manifest.name).checks if each.name == name)
    return check


def failed(check, folder: Path, depth: int) -> list[str]:
    finding = solve(check.step(check.small, Question("search", depth, prompt=True)), check, folder)
    return finding.trace.failed if finding.trace else []


def with_ports(inputs: str, outputs: str, **cpu):
    ways = dict.fromkeys(inputs.split(), "input") | dict.fromkeys(outputs.split(), "output")
    module = Module(
        ports={name: Port(way, [2]) for name, way in ways.items()},
        nets={name: Net([2]) for name in ways},
    )
    spec = load(WISHBONE).checks[0].model.spec
    plain = load(STREAM).checks[0].model.spec.memory
    spec = spec.model_copy(update={"cpu": spec.cpu.model_copy(update=cpu), "memory": plain})
    return protocols.with_ports(spec, Wires(module)).cpu.ports


@pytest.mark.parametrize(
    ("prefix", "inputs", "outputs"),
    [
        ("wbs_", "wbs_cyc_i wbs_stb_i wbs_we_i wbs_adr_i wbs_dat_i", "wbs_dat_o wbs_ack_o"),
        ("", "CYC_I STB_I WE_I ADR_I DAT_I", "DAT_O ACK_O"),
        ("wb", "i_wb_cyc i_wb_stb i_wb_we i_wb_addr i_wb_data", "o_wb_data o_wb_ack"),
        ("bus_", "bus_cyc bus_stb bus_we bus_adr bus_dat_w", "bus_dat_r bus_ack"),
    ],
)
def test_usual_spellings(prefix: str, inputs: str, outputs: str) -> None:
    ports = with_ports(f"{inputs} other_cyc_i", f"{outputs} other_ack_o", prefix=prefix)
    assert list(ports.values()) == f"{inputs} {outputs}".split()


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ("cyc stb we adr dat_i", "dat_o", "no output is classic Wishbone's ACK"),
        ("cyc stb we adr addr dat_i", "dat_o ack", "adr and addr could each be"),
        ("cyc stb we adr dat_i", "dat_o ack stall", "wishbone-pipelined"),
    ],
)
def test_ports_that_do_not_fit(inputs: str, outputs: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        with_ports(inputs, outputs, prefix="")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('prefix = "wb"', 'valid = "x"', "`valid` comes from the protocol"),
        ('tag_when = "address[1:0] != 0"', "", "needs `read_tag`, or `tag_when`"),
        ('done = "done"', "pipelined = true", "needs its `latency`"),
    ],
)
def test_tables_that_do_not_fit(tmp_path: Path, old: str, new: str, message: str) -> None:
    with pytest.raises(InputError, match=message):
        edited(tmp_path, WISHBONE, "soundness", (old, new))


WRONG = "released_data_is_last_written"
BUGS = {
    "AXI: takes an address before its data": (
        AXI,
        "soundness",
        10,
        "response_answers_a_write",
        [
            ("state == IDLE && s_axi_awvalid && s_axi_wvalid", "state == IDLE && s_axi_awvalid"),
            ("s_axi_wready = takes_write", "s_axi_wready = state == SIGN"),
        ],
    ),
    "classic: ignores SEL": (WISHBONE, "soundness", 14, WRONG, [("i_wb_sel != 2'b11 || ", "")]),
    "classic: a refused write lands": (
        WISHBONE,
        "soundness",
        14,
        WRONG,
        [("if (word == 2) state <= ACK", "if (word == 2) state <= ERR")],
    ),
    "pipelined: ERR skips the check": (
        WISHBONE,
        "soundness",
        14,
        WRONG,
        [*PIPELINED, ("word == 0) state <= ERR", "word == 0) state <= ACK")],
    ),
    "pipelined: never stalls": (
        WISHBONE,
        "tag_bits",
        4,
        "do_not_exceed_in_flight",
        [*PIPELINED, ("o_wb_stall = state != IDLE || busy", "o_wb_stall = 0")],
    ),
    "the tag's second word is not compared": (
        WISHBONE,
        "tag_bits",
        14,
        "a_mismatch_stops_its_request",
        [("expected == tag", "expected[7:0] == tag[7:0]")],
    ),
    "the second read in flight is not checked": (
        STREAM,
        "tag_bits",
        14,
        "a_mismatch_stops_its_request",
        [("bad = checks[1] &&", "bad = checks[1] && open == 1 &&")],
    ),
    "the second read takes the first's nonce": (
        STREAM,
        "completeness",
        20,
        "no_false_error",
        [("if (verifies) first <= second;", "")],
    ),
    "the unit is slower than the design thinks": (
        STREAM,
        "secrecy",
        7,
        "outward_wires_agree",
        [("latency = 2", "latency = 3")],
    ),
    "the unit is not pipelined": (
        STREAM,
        "tag_bits",
        14,
        "mac_starts_when_free_or_pipelined",
        [("pipelined = true", ""), ('|| verifies"', '|| replies"')],
    ),
}


@slow
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_found(tmp_path: Path, bug: str) -> None:
    manifest, name, depth, assertion, edits = BUGS[bug]
    found = failed(edited(tmp_path, manifest, name, *edits), tmp_path, depth)
    assert any(each.endswith(assertion) for each in found), found


@slow
@pytest.mark.parametrize("manifest", [AXI, WISHBONE, STREAM])
def test_without_a_bug_every_tag_bit_counts(tmp_path: Path, manifest: Path) -> None:
    check = edited(tmp_path, manifest, "tag_bits")
    assert solve(check.step(check.model, check.attempts(0.2)[0]), check, tmp_path).status == "holds"


def with_port(folder: Path, value: str):
    edits = [
        FIX[1:],
        ("output            fault", "output fault, output [7:0] peek"),
        ("assign gnt", f"assign peek = {value}; assign gnt"),
    ]
    return edited(folder, EXAMPLE / "proof.toml", "soundness", *edits).exits


def test_data_that_leaves_before_its_check_is_found(tmp_path: Path) -> None:
    exits = with_port(tmp_path, "state == VERIFY ? rdata : 0")
    assert solve(ask(find_exits, exits.model), exits, tmp_path).status == "open"
    assert failed(exits, tmp_path, 10) == ["peek_shows_no_unchecked_data"]


def test_an_output_that_no_data_reaches_needs_no_proof(tmp_path: Path) -> None:
    exits = with_port(tmp_path, "addr")
    assert solve(ask(find_exits, exits.model), exits, tmp_path).status == "holds"


@slow
def test_data_may_leave_after_its_check(tmp_path: Path) -> None:
    exits = with_port(tmp_path, "rvalid ? rdata : state")
    assert solve(exits.step(exits.model, exits.attempts(0.2)[0]), exits, tmp_path).status == "holds"
