"""The mutants that `prove` plants where a manifest has none."""

from pathlib import Path

from sidelock import RunOptions, prove

# Line 2 is held to a model of itself, and nothing is said of line 3.
DESIGN = """module core (input logic clk, a, b, output logic seen = 0, unseen);
  always_ff @(posedge clk) seen <= a ^ b;
  always_ff @(posedge clk) unseen <= a | b;
endmodule
module top (input logic clk, a, b, output logic unseen);
  logic seen, model = 0;
  core dut (.*);
  always_ff @(posedge clk) model <= a != b;
  always_comb assert (seen == model);
endmodule
"""


def test_those_in_logic_that_no_property_reads_are_missed(tmp_path: Path) -> None:
    (tmp_path / "top.sv").write_text(DESIGN)
    manifest = 'sources = ["top.sv"]\n[[property]]\nname = "p"\nclaim = ""\ntop = "top"\n'
    (tmp_path / "proof.toml").write_text(manifest)
    options = RunOptions(out=tmp_path / "run", jobs=1)
    result = prove(tmp_path, plant=9, cache=False, options=options)

    outcomes = sorted((each.bug.partition(",")[0], each.killed) for each in result.planted)
    assert outcomes == 2 * [("At top.sv:2", True)] + 2 * [("At top.sv:3", False)]
    assert (result.status, result.exit_code, result.mutants) == ("proved", 0, [])
    assert "missed" in (tmp_path / "run" / "report.html").read_text()
