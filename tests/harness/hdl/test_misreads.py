"""What Yosys's own front end gets wrong has the value that the standard gives it."""

from pathlib import Path

import pytest

from sidelock import InputError
from sidelock.cnf_gen.netlist.yosys_json import top_module
from sidelock.harness.hdl.misreads import misread_type, with_signs
from sidelock.harness.sources import Sources

PAIR = "typedef struct packed { logic [3:0] a, b; } pair_t;"
PICK = f"{PAIR} module pick #(N = 0) (input pair_t v, input [7:0] w, output [7:0] y);"
PICK += " assign y = v; endmodule"
HALVE = "module halve (input [8:0] v, output [7:0] y, input [7:0] w); assign y = v >> 1; endmodule"


@pytest.mark.parametrize(
    ("before", "body", "value", "uses_slang"),
    [
        (
            "typedef enum {A, B} e;",
            "e v; assign v = A; assign y = {v - 1 < 0, $countones((x) & 1) - 1 < 0};",
            3,
            False,
        ),
        (PICK, "pick #(1) u (x, 8'd1, y);", 0x80, True),
        (
            "typedef struct packed { byte a; } t;",
            "t v; assign v = x; assign y = v.a[7:4];",
            8,
            True,
        ),
        ("typedef logic signed [3:0] t;", "t [1:0] v; assign v = x; assign y = v[1];", 0xF8, True),
        (HALVE, "halve u (.v(x + x), .y(y));", 0x80, True),
        (HALVE, "if (1) begin : g halve u (~x, y); end", 0xBF, True),
        (HALVE, "halve u (.v(x[8-1:0]), .y(y), .w(x + x));", 0x40, False),
    ],
    ids=["signs", "port-order", "part-of-a-member", "element", "carry", "inverse", "narrow-wire"],
)
def test_values(tmp_path: Path, before, body, value, uses_slang):
    top = f"module top (output [7:0] y); wire [7:0] x = 8'h80; {body} endmodule"
    (tmp_path / "top.sv").write_text(f"{before}\n{top}")
    sources = Sources([tmp_path / "top.sv"])
    script = [*sources.read("top", {}), "proc; flatten; opt; write_json top.json"]
    sources.run_yosys(tmp_path, script)
    bits = top_module(tmp_path / "top.json").nets["y"].bits
    assert (int("".join(map(str, bits[::-1])), 2), sources.uses_slang) == (value, uses_slang)


@pytest.mark.parametrize(
    "text",
    [
        "typedef logic [7:0] t; module m (input a, t v); endmodule m u (a, b);",
        "typedef enum {A} t; module m (v); output p::t [1:0] v; endmodule m #(.N(1)) u[2] (a);",
        "typedef byte t; struct packed { struct packed { bit a; } b; t c; } v;",
    ],
)
def test_other_spellings_are_found(text):
    assert misread_type([text])


def test_what_yosys_reads_rightly_is_left_to_it():
    named = "module top (input int x); pick #(f(1)) u (.v(g(x)), .*); // pick u (x);\nendmodule"
    assert misread_type([PICK, named, "typedef logic signed [3:0] t; t words [2];"]) is None
    assert misread_type([PAIR, "module m (input a); pair_t v; endmodule m u (a);"]) is None
    text = '// enum {\n$display("$countones("); enum bit {A} my_enum; wire \\$countones( ;'
    assert with_signs(text) == text


def test_it_is_refused_beside_cells_that_slang_would_not_know(tmp_path: Path):
    top = "module top (input [7:0] x, output [7:0] y); halve u (.v(x + x), .y(y)); endmodule"
    (tmp_path / "top.sv").write_text(f"{HALVE}\n{top}")
    (tmp_path / "cells.lib").write_text("library (cells) {\n}\n")
    sources = Sources([tmp_path / "top.sv", tmp_path / "cells.lib"])
    with pytest.raises(InputError, match=r"may misread the expression at the port 'u\.v'"):
        sources.run_yosys(tmp_path, sources.read("top", {}))
