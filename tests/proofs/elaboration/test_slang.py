"""Designs that only slang reads keep every guard against a pass that means nothing."""

from pathlib import Path

import pytest
from proofs.edited_example import ask, solve

from sidelock import InputError
from sidelock.proofs.elaboration.netlist import build
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.targets import load
from sidelock.proofs.verdicts import violation

# The bind alone sends a design through slang.
DESIGN = """module probe (input logic x); endmodule
bind top probe u_probe (.x(a));
module stage (input logic clk, d, output logic q); always_ff @(posedge clk) q <= d; endmodule
module holds (input logic clk); bit kept; always_ff @(posedge clk) kept <= kept; endmodule
module top #(parameter N = 2) (input logic clk, rst_n, a, b);
{}
endmodule
"""


def check_of(folder: Path, body: str, more: str = ""):
    (folder / "top.sv").write_text(DESIGN.format(body))
    manifest = '[[property]]\nname = "p"\nclaim = ""\ntop = "top"\nsources = ["*.sv"]\n'
    (folder / "proof.toml").write_text(manifest + more)
    [check] = load(folder / "proof.toml").checks
    return check


def outcome(folder: Path, body: str, kind: str = "search", more: str = "") -> str:
    check = check_of(folder, body, more)
    try:
        found = solve(check.step(check.model, Question(kind, 4)), check, folder)
    except InputError as error:
        return str(error)
    return violation(found).reason if found.trace else f"{found.status} {found.reason}"


def test_free_values_and_initial_values_are_as_in_hardware(tmp_path: Path):
    body = """
      typedef enum {Idle, Busy} state_t;
      (* anyconst *) logic [1:0] k;
      (* anyseq *) int s;
      wire [1:0] k2 = $anyconst;
      logic s2; assign s2 = $anyseq;
      state_t state; bit unset, given = 0, later; int words[2];
      logic started = 0, seen = 0, was_k2, was_s2; logic [1:0] was_k; int was_s;
      initial later = 0;
      initial assume (b);
      stage u (.clk, .d(1'b1), .q(seen));
      always_ff @(posedge clk) begin
        {state, unset, given, later, started} <= {state, unset, given, later, 1'b1};
        {was_k, was_k2, was_s, was_s2} <= {k, k2[0], s, s2};
        words[a] <= 0;
      end
      int rom[2]; initial $readmemh("rom.hex", rom);
      holds many[1:0] (.clk);
      if (1) begin bit kept; always_ff @(posedge clk) kept <= kept; cover final (kept); end
      always @(posedge clk) begin : block
        static logic sticky = 0;
        may_stick: cover (sticky);
        sticky = 1;
      end
      always_ff @(posedge clk or negedge rst_n) if (!rst_n) may_reset: cover (a); else;
      always_comb if (a) assert (a); else may_else: cover (!a);
      always_comb begin
        may_array: cover (many[1].kept);
        never_rom: cover (rom[a] != 7);
        may_k: cover (k == 2 && k2 == 3);
        may_s: cover (started && s != was_s && s2 != was_s2);
        may_unset: cover (unset && state == Busy && words[a] == 5);
        may_seen: cover (seen);
        may_b: cover (!b);
        never_k: cover (started && (k != was_k || k2[0] != was_k2));
        never_given: cover (given || later);
        never_b: cover (!started && !b || $initstate == started);
      end"""
    (tmp_path / "rom.hex").write_text("7 7\n")
    check = check_of(tmp_path, body)
    found = solve(check.step(check.model, Question("cover", 3)), check, tmp_path)
    covers = [each.name for each in found.netlist.of_kind("cover")]
    assert len(covers) == 14
    assert sorted(found.reached) == sorted(name for name in covers if "never" not in name)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("logic loose; always_comb assert (a || loose);", "top.loose"),
        ("bit loose; always_comb assert (!loose);", "top.loose"),
        ("logic q; stage u (.clk, .d(), .q); always_comb assert (q);", "top.u.d"),
        ("wire w = 0; assign w = a; always_comb assert (!w);", "conflicting drivers for w"),
        ("(* anyconst *) logic k = 0; always_comb assert (!k);", "conflicting drivers for k"),
        ("(* anyseq *) logic m[2]; always_comb assert (m[a]);", "line 6: m is an array"),
        ("// synthesis translate_off\nassert final (0);", "follows translate_off"),
        ("stage u (.clk, .d(a), .q()); assert property (@(posedge a) u.q);", "second clock"),
        ("assert property (@(posedge clk) a |-> ##[N:1] b);", "line 6: the delay ##[2:1]"),
        ("endmodule module idle; bind top probe late (.x(a));", "nothing instantiates idle"),
        ("always @(posedge clk) expect (a ##1 b);", "line 6: `expect` is not supported"),
        ("absent u (.a);", "line 6: no source has the module 'absent'"),
        (
            "logic q = 0; always @(posedge clk) q <= a; assert property (@(posedge clk) q |=> q);\n"
            "`ifdef SIDELOCK_INDUCTION\nassume property (@(posedge clk) a);\n`endif",
            "may only assert",
        ),
        (
            "bit q; always @(posedge clk) q <= q; assert final (!q);\n"
            "`ifdef SIDELOCK_INDUCTION\ninitial q = 0;\n`endif",
            "changes the initial value of q",
        ),
    ],
)
@pytest.mark.slow
def test_a_guard_stops_the_proof(tmp_path: Path, body: str, expected: str):
    try:
        found = outcome(tmp_path, body, "induct")
    except InputError as error:
        found = str(error)
    assert expected in found


def test_statements_are_named_by_their_paths(tmp_path: Path):
    body = """for (genvar i = 0; i < N; i++) begin : lane
      each: assert property (@(posedge clk) a |=> b);
      always_comb for (int j = 0; j < 2; j++) inner: assume (a || b);
      if (i == 2) cover property (@(posedge clk) a ##1 b);
    end
    initial begin : sole assert (N == 3); end"""
    check = check_of(tmp_path, body, "parameters = { N = 3 }")
    netlist = build(check.model, tmp_path, check.origins)
    titles = {each.title for each in netlist.statements}
    assert {"lane[2].each", "lane[0].inner[1]", "top.sv:9 in lane[2].genblk1"} <= titles
    assert len(titles) == 11
    assert netlist.parameters == {"N": 3}


@pytest.mark.slow
def test_a_memory_that_is_never_written_holds_any_one_content(tmp_path: Path):
    body = """logic [1:0] rom[4], was; logic started = 0;
      always_ff @(posedge clk) {started, was} <= {1'b1, rom[{a, 1'b0}]};
      always_ff @(posedge clk) if (started && $stable(a)) assert (was == rom[{a, 1'b0}]);
      always_comb if (started) is_free : assert (was != 2);"""
    assert outcome(tmp_path, body) == "is_free fails in cycle 1"


def test_a_concurrent_assertion_fails_in_its_own_cycle(tmp_path: Path):
    body = """logic q; stage u (.clk, .d(a), .q);
      default clocking @(posedge clk); endclocking
      follows: assert property (a |=> u.q);
      too_late: assert property (a |-> ##2 q);"""
    assert outcome(tmp_path, body) == "too_late fails in cycle 2"


STRUCTS = """package guard_pkg;
  typedef struct packed { logic [7:0] data; logic [15:0] tag; } line_t;
  typedef struct packed { logic [5:0] nonce; logic [7:0] data; } message_t;
endpackage
interface cpu_if; logic req, gnt; modport guard (input req, output gnt); endinterface
module line_guard import guard_pkg::*; (cpu_if.guard cpu,"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind", "status"),
    [("nonce", "search", "violated"), ("secrecy", "unit", "holds"), ("secrecy", "cover", "holds")],
)
def test_a_port_map_names_members(tmp_path: Path, name: str, kind: str, status: str):
    rtl = {
        "module line_guard (": STRUCTS,
        "input             req,": "",
        "output            gnt,": "",
        "if (req)": "if (cpu.req)",
        "assign gnt": "assign cpu.gnt",
        "output     [23:0] ram_wdata": "output line_t ram_wdata",
        "input      [23:0] ram_rdata": "input line_t ram_rdata",
        "input      [13:0] message,": "input guard_pkg::message_t message,",
        "    output reg [15:0] tag\n);": "    output reg [15:0] tag\n); absent inner (.clk);",
    }
    keys = {'"req"': '"cpu.req"', '"gnt"': '"cpu.gnt"', "[23:16]": ".data", "[15:0]": ".tag"}
    keys |= {"message[13:8]": "message.nonce", "message[7:0]": "message.data"}
    edits = [("line_guard.v", *each) for each in rtl.items()]
    edits += [("proof.toml", *each) for each in keys.items()]
    assert ask(tmp_path, name, kind, *edits).status == status
