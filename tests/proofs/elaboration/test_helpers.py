"""Helper code may add assertions to a model, and nothing else."""

from pathlib import Path

import pytest
from proofs.edited_example import solve

from sidelock import InputError
from sidelock.proofs.kinds.rtl import Question
from sidelock.proofs.steps import StepFinding
from sidelock.proofs.targets import load

# Each of its assertions fails: nothing is initialised, and the inputs are free.
UNSOUND = """
`ifdef {define}
{before}
`endif
`ifndef LIMIT
`define LIMIT 9
`endif
module stage #(parameter OPEN = 1) (input clk, input d, output logic q);
  always_ff @(posedge clk) q <= d && OPEN;
endmodule
module high (input x); always_comb assume (x); endmodule
module top (input clk, input step, input other, input [1:0] at);
  logic [3:0] count;
  logic [3:0] words[4];
  `ATTRIBUTE logic [1:0] loose;
  logic late;
  stage u (.clk, .d(step), .q(late));
  always_ff @(posedge clk) if (step) count <= count == 9 ? 0 : count + 1;
  always_ff @(posedge clk) if (step) words[at] <= 0;
  always_comb begin
`ifndef SILENCE
    assert (count <= `LIMIT);
`endif
    assert (words[at] == 0 && !late && step == other && loose == at);
  end
`ifdef {define}
{inside}
`endif
endmodule
"""


def ask(folder: Path, rtl: str, kind: str = "induct") -> StepFinding:
    (folder / "top.sv").write_text(rtl)
    manifest = folder / "proof.toml"
    manifest.write_text('[[property]]\nname = "p"\nclaim = ""\ntop = "top"\nsources = ["top.sv"]')
    [check] = load(manifest).checks
    return solve(check.step(check.model, Question(kind, 1, kind == "search")), check, folder)


def unsound(before: str = "", inside: str = "", define: str = "SIDELOCK_INDUCTION") -> str:
    rtl = UNSOUND.format(before=before, inside=inside, define=define)
    default = "`ifndef ATTRIBUTE\n`define ATTRIBUTE (* anyseq *)\n`endif\nmodule stage"
    return rtl.replace("module stage", default)


@pytest.mark.parametrize(
    ("before", "inside", "reason"),
    [
        ("", "initial count = 0;", "changes the initial value of count"),
        ("", "(* init = 4'd0 *) wire [3:0] same = count;", "changes the initial value of count"),
        ("", "(* init = 1'b1 *) wire low = count < 9;", "low has an initial value, but is not a"),
        ("", "initial for (int i = 0; i < 4; i++) words[i] = 0;", "the contents of words"),
        ("", "always_ff @(posedge clk) words[0] <= 0;", "the contents of words"),
        ("", "(* hierconn, init = 1'b0 *) wire \\u.q ;", "changes the initial value of"),
        ("", "defparam u.OPEN = 0;", "may not change the design"),
        ("", "(* replaced_by_gclk = 1'b1, keep *) wire tied = step;", "an attribute of tied"),
        ("", "(* allseq *) logic all; always_comb assert (all || step);", "may not use $allseq"),
        ("", "high quiet (!step);", "may only assert"),
        ("`define LIMIT 8", "", "may not change the design"),
        ("`define ATTRIBUTE (* anyconst *)", "", "changes loose"),
        ("`define SILENCE", "", "is left out of the induction"),
    ],
)
def test_a_change_to_the_model_is_a_flaw(tmp_path: Path, before, inside, reason) -> None:
    finding = ask(tmp_path, unsound(before, inside))
    assert finding.status == "flawed"
    assert reason in finding.reason


@pytest.mark.parametrize(
    ("inside", "wire"),
    [("assign count = 0;", "count"), ("assign step = 0;", "step"), ("assign late = 0;", "late")],
)
@pytest.mark.slow
def test_a_second_driver_is_refused(tmp_path: Path, inside: str, wire: str) -> None:
    with pytest.raises(InputError, match=f"conflicting drivers for {wire}"):
        ask(tmp_path, unsound(inside=inside))


@pytest.mark.parametrize(
    ("inside", "reason"),
    [("initial count = 12;", "initial value of count"), ("always_comb assert (0);", "only assume")],
)
def test_the_quick_search_may_only_assume(tmp_path: Path, inside: str, reason: str) -> None:
    finding = ask(tmp_path, unsound(inside=inside, define="SIDELOCK_PROMPT"), "search")
    assert finding.status == "flawed"
    assert reason in finding.reason


def test_helpers_may_keep_state_and_read_any_register_or_memory(tmp_path: Path) -> None:
    rtl = """
    module counter (input clk, output full);
      logic [3:0] count = 0;
      always_ff @(posedge clk) count <= count == 9 ? 0 : count + 1;
      assign full = count == 15;
    endmodule
    module top (input clk, input at);
      logic [1:0] words[2];
      initial {words[0], words[1]} = 0;
      always_ff @(posedge clk) words[at] <= 1;
    `ifdef SIDELOCK_INDUCTION
      (* hierconn *) logic [3:0] \\lane[0].u.count ;
      logic seen = 0;
      always_ff @(posedge clk) seen <= 1;
      if (1) begin always_comb assert (\\lane[0].u.count <= 9 && (seen || words[0] == 0)); end
      always_comb assert (words[0] < 2 && words[1] < 2);
    `endif
      for (genvar i = 0; i < 1; i++) begin : lane
        wire full;
        counter u (.clk, .full);
        always_comb assert (!full);
      end
      if (1) begin always_comb assert (words[at] != 3); end
    endmodule"""
    assert ask(tmp_path, rtl).status == "holds"
