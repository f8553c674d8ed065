"""A verdict says which instance, which generate index and which assumptions it is about."""

from pathlib import Path

import pytest

from sidelock import RunOptions, prove

GENERATED = """module bits (input logic [7:0] x, z);
  for (genvar i = 3; i >= 0; i--) begin : row
    for (genvar j = 0; j < 2; j++) begin : lane
      always_comb
        LABEL assert (z[2 * i + j] == x[2 * i + j]);
    end
  end
endmodule
module top (input logic clk, input logic [7:0] x);
  bits good (.x, .z(x));
  bits bad (.x, .z(x | 8'h20));
endmodule"""
CONTRADICTION = """module top (input logic clk, input logic [3:0] a, b);
  logic [3:0] n = 0;
  always_ff @(posedge clk) n <= n + 1;
  always_comb b_small : assume (b < 9);
  always_comb a_low : assume (a < 3);
  always_comb b_odd : assume (b[0]);
  always_comb if (n == 4) a_high : assume (a > 7);
  always_comb assert (a != 5);
endmodule"""
RESET = """module top (input logic clk, rst_n);
  logic [3:0] n = 0;
  always_ff @(posedge clk or negedge rst_n)
    if (!rst_n) n <= 0;
    else begin
      n <= n == 9 ? 0 : n + 1;
      in_range : assert (n <= LIMIT);
    end
endmodule"""
BOUND = """module below (input logic [3:0] n); always_comb five : assert (n < 5); endmodule
module top (input logic clk);
  logic [3:0] n = 0;
  always_ff @(posedge clk) n <= n == 9 ? 0 : n + 1;
  always_comb in_range : assert (n <= 9);
endmodule
bind top below u (.n);"""
FILES = {
    "proof.toml": '[[property]]\nname = "p"\nclaim = ""\ntop = "top"\nsources = ["d.sv"]',
    "d.sby": "[options]\nmode bmc\n[engines]\nsmtbmc\n[script]\nread -formal d.sv\n"
    "prep -top top\n[files]\nd.sv",
}
CLASH = "the assumptions contradict each other in cycle 4: a_high and a_low cannot both hold"
CASES = {
    "generated": (GENERATED.replace("LABEL", ""), "in bad.row[2].lane[1] fails in cycle 0"),
    "labelled": (GENERATED.replace("LABEL", "same :"), "bad.row[2].lane[1].same fails in cycle 0"),
    "contradiction": (CONTRADICTION, CLASH),
    "reset": (RESET.replace("LIMIT", "9"), ""),
    "wrong-reset": (RESET.replace("LIMIT", "2"), "in_range fails in cycle 4"),
    "bind": (BOUND, "u.five fails in cycle 5"),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "file"),
    [(case, "proof.toml") for case in CASES]
    + [(case, "d.sby") for case in ("generated", "contradiction")],
)
def test_the_reason(tmp_path: Path, case: str, file: str) -> None:
    rtl, reason = CASES[case]
    (tmp_path / "d.sv").write_text(rtl)
    (tmp_path / file).write_text(FILES[file])
    options = RunOptions(out=tmp_path / "run", jobs=1)
    [found] = prove(tmp_path / file, cache=False, options=options).properties
    assert found.status == ("failed" if reason else "proved")
    assert found.reason.endswith(reason)
    if case == "contradiction":
        assert "b_odd" in (tmp_path / "run" / "report.html").read_text()
