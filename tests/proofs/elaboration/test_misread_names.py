"""Yosys's own front end makes one bit of a dotted name, and loses parts of an interface."""

from pathlib import Path

import pytest

from sidelock import InputError, RunOptions, prove
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.harness.sources import Sources

BUS = """interface bus; logic signed [3:0] a; logic [4:1] b; endinterface
module sign (bus port, output n); assign n = port.a < 0; endmodule
module idle (bus port); endmodule
"""


@pytest.mark.parametrize(
    "body", ["sign u (.port(port), .n(n));", "idle u (.port(port)); assign n = 0;"]
)
def test_an_interface_port_of_the_top_is_not_lost(tmp_path: Path, body):
    (tmp_path / "top.sv").write_text(f"{BUS}module top (bus port, output n); {body} endmodule")
    with pytest.raises(InputError, match=r"top\.sv.*line 4.*must be a modport"):
        synthesise(Sources([tmp_path / "top.sv"]), "top", {})


SIGNED = "bus i (); assign i.a = x; always_comb p : assert (i.a >= 0);"
ARRAY = "pair_t [1:0] v; assign v[0].a = x; always_comb p : assert (v[0].a < 2);"
# In the dialect of Yosys, which slang is not given as it stands.
RANGE = """bus i (); assign i.b = x; (* anyconst *) logic [3:0] k; initial assume (k != 0);
  always @* assume (x == k);
  always @(posedge clk) if (!$initstate) p : assert property (i.b[1] == $past(x[0]));"""
COUNTS = "always_comb p : assert ($countones(x) - 1 >= 0);"
ORDER = "rule u ({x, x}, 8'd0);"
RULE = "module rule (input pair_t v, input [7:0] w); always_comb p : assert (v == 0); endmodule\n"
CARRY = "rule u (.v(x + x), .w(8'd0)); always_comb assume (x == 8);"
PLAIN = "always_comb p : assert (x <= 15);"
BENCH = "module bench; wire [3:0] x; top dut (.x(x)); wire seen = dut.x; endmodule\n"
SBY = "[options]\nmode prove\ndepth 2\n[engines]\nsmtbmc\n[script]\n{}\n[files]\ntop.sv\n"
READ = "read -formal top.sv\nprep -top top"
SIZED = "read -formal top.sv\nchparam -set P 4'hA top\nprep -top top"
SELECTS = "read_verilog -sv -formal top.sv\nprep -top top\nopt_clean top"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "script", "status", "reason"),
    [
        (SIGNED, READ, "failed", "p fails"),
        (ARRAY, READ, "failed", "p fails"),
        (COUNTS, READ, "failed", "p fails"),
        (ORDER, READ, "failed", "p fails"),
        (CARRY, READ, "failed", "p fails"),
        (ARRAY, SIZED, "undecided", "chparam"),
        (RANGE, READ, "proved", ""),
        (ARRAY, SELECTS, "undecided", "may misread 'v[0].a'"),
        (PLAIN, SELECTS, "proved", ""),
    ],
    ids=["sign", "array", "count", "order", "carry", "sized", "range", "selects", "in-a-bench"],
)
def test_a_script_of_the_user_proves_what_is_written(tmp_path: Path, body, script, status, reason):
    pair = "typedef struct packed { logic [3:0] a, b; } pair_t;\n"
    top = f"module top #(P = 0) (input clk, input [3:0] x); {body} endmodule\n"
    (tmp_path / "top.sv").write_text(BUS + pair + RULE + top + BENCH)
    (tmp_path / "top.sby").write_text(SBY.format(script))
    result = prove(tmp_path / "top.sby", cache=False, options=RunOptions(out=tmp_path / "run"))
    [found] = result.properties
    assert found.status == status and reason in found.reason
