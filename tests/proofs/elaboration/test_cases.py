"""A `case` that breaks its promise to synthesis gives x, and one that keeps it does not."""

from pathlib import Path

import pytest

from sidelock import RunOptions, prove
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.netlist import compile_netlist
from sidelock.proofs.engines.abc import stays_low

ITEMS = "a: y = 0; b: y = p; endcase"
FIRST, NONE = "a && b", "!a && !b"
# A statement that follows `y = 0`, and when it breaks its promise. A simulator then gives 0.
STATEMENTS = [
    (f"case (1'b1) {ITEMS}", "0"),
    (f"unique case (1'b1) {ITEMS}", f"{FIRST} || {NONE}"),
    (f"unique0 case (1'b1) {ITEMS}", FIRST),
    (f"priority case (1'b1) {ITEMS}", NONE),
    (f"(* parallel_case *) case (1'b1) {ITEMS}", FIRST),
    (f"case (1'b1) // synopsys parallel_case\n{ITEMS}", FIRST),
    (f"case (1'b1) /* synthesis full_case */ {ITEMS}", NONE),
    ("unique0 if (a) y = 0; else if ({b, 1'b0}) y = p;", FIRST),
    ("priority if (a) y = 0; else if (b) y = p;", NONE),
    ("unique casez ({a, b}) 2'b1?: y = 0; 2'b?1: y = p; default: ; endcase", FIRST),
    ("unique case ({a, b}) 0, 2, 3: y = 0; 1: y = p; endcase", "0"),
    ("unique0 case (1'b1) a, a && b: ; b: if (p[0]) y = p; else y[1] = p[1]; endcase", FIRST),
]


@pytest.mark.parametrize("uses_slang", [False, True])
def test_only_a_broken_promise_gives_x(tmp_path: Path, monkeypatch, uses_slang):
    monkeypatch.setattr(Sources, "uses_slang", uses_slang)
    modules = [
        f"""module m{n} (input a, b, input [1:0] p, output [1:0] odd);
          logic [1:0] y;
          always_comb begin y = 0; {statement} end
          wire differs = y != (!a && b ? p : 0), broken = {broken};
          assign odd = {{differs && !broken, y == 3 && p == 0}};
        endmodule\n"""
        for n, (statement, broken) in enumerate(STATEMENTS)
    ]
    width = 2 * len(STATEMENTS)
    uses = "".join(f"m{n} u{n} (a, b, p, odd[{2 * n} +: 2]);" for n in range(len(STATEMENTS)))
    top = f"module top (input a, b, input [1:0] p); (* keep *) wire [{width - 1}:0] odd;"
    (tmp_path / "top.sv").write_text("".join([*modules, top, uses, "endmodule"]))
    sources = Sources([tmp_path / "top.sv"])
    compile_netlist(sources, sources.read("top", {}, free_cases=True), tmp_path)
    assert sources.uses_slang == uses_slang
    low = stays_low(tmp_path, "odd", width)
    assert low[0::2] == [broken == "0" for _, broken in STATEMENTS]
    assert all(low[1::2])


GRANT = """module top (input a, b, output logic [1:0] y);
  always_comb begin y = 0; unique0 case (1'b1) a: y = 0; b: y = 1; endcase end
  always_comb if (b) as_in_gates : assert (y == 1);
`ifdef APART
  always_comb assume (!(a && b));
`endif
endmodule
"""
SBY = "[options]\nmode prove\ndepth 1\n[engines]\nsmtbmc\n[script]\n{}\n[files]\ntop.sv\n"
READ = "read -formal top.sv\nprep -top top"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        (READ, "failed", "as_in_gates fails"),
        (f"read -define APART\n{READ}", "proved", ""),
    ],
)
def test_a_script_of_the_user_gets_the_same(tmp_path: Path, script, status, reason):
    (tmp_path / "top.sv").write_text(GRANT)
    (tmp_path / "top.sby").write_text(SBY.format(script))
    result = prove(tmp_path / "top.sby", cache=False, options=RunOptions(out=tmp_path / "run"))
    [found] = result.properties
    assert (found.status, found.reason[: len(reason)]) == (status, reason)
