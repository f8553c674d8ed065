"""Both front ends against each other and against Icarus, on random designs."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from and_gates import gates_of, simulate

from sidelock.harness.sources import Sources

SEEDS = os.environ.get("SIDELOCK_RTL_SEEDS", "1").split(",")
BLOCKS, WIDTH = 10, 12
OPERATORS = ["+", "-", "*", "&", "|", "^", "<<", ">>", ">>>", "<", ">=", "==", "&&"]
BLOCK = """module block{number} #(parameter K = 1)
    (input clk, rst_n, input [7:0] x, output [11:0] y);
  wire signed [3:0] s = x[7:4];
  reg [3:0] q = {start}, words[2:5];
  reg signed [3:0] r = -K;
  reg [3:0] c;
  wire [3:0] word = words[x[1:0] + 2];
  integer i;
  initial for (i = 2; i <= 5; i = i + 1) words[i] = i;
  function [3:0] mixed(input [3:0] v); mixed = {} ^ v; endfunction
  always @* begin
    c = {};
    casez (x[2:0]) 3'b1?0: c = {}; 3'b?1?: c[x[4:3]] = {}; 3'b001: c = mixed(c); endcase
  end
  always @(posedge clk or negedge rst_n) if (!rst_n) q <= K; else if ({}) q <= {} + c;
  always @(posedge clk) begin
    r <= {};
    if ({}) words[x[3:2] + 2] <= c;
    if (x[7]) begin words[3] <= {}; r[x[6] +: 2] <= {}; end
  end
  assign y = {{q, r, c}};
endmodule
"""
LEAVES = ["s", "q", "r", "word", "x[3:0]", "x[q[1:0] +: 3]", "x[6]", "K", "4'sd5", "2'd3"]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(LEAVES)
    one, other, third = (expression(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"({one} {rng.choice(OPERATORS)} {other})"] * 5
    forms += [f"({one} ? {other} : {third})", f"({rng.choice('~-!^&')}{one})", f"$signed({one})"]
    return rng.choice(forms)


def design(rng):
    blocks = [
        BLOCK.format(*(expression(rng, 3) for _ in range(10)), number=n, start=rng.randrange(16))
        for n in range(BLOCKS)
    ]
    instances = [
        f"block{n} #({rng.randrange(8)}) u{n} (clk, x[8], x[7:0], y[{n * WIDTH} +: {WIDTH}]);"
        for n in range(BLOCKS)
    ]
    header = f"module top (input clk, input [8:0] x, output [{BLOCKS * WIDTH - 1}:0] y);"
    return "\n".join([*blocks, header, *instances, "endmodule\n"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_random_designs_do_the_same(tmp_path: Path, seed: str) -> None:
    rng = random.Random(seed)
    (tmp_path / "top.sv").write_text(design(rng))
    values = [rng.getrandbits(8) | (n < 5 or rng.random() < 0.9) << 8 for n in range(300)]
    inputs = [{f"x[{n}]": value >> n & 1 for n in range(9)} for value in values]
    runs = []
    for uses_slang in (False, True):
        sources = Sources([tmp_path / "top.sv"])
        sources.uses_slang = uses_slang
        sources.run_yosys(tmp_path, [*sources.read("top", {}), "write_rtlil design.il"])
        assert sources.uses_slang == uses_slang
        outputs = simulate(gates_of(tmp_path, "read_rtlil design.il"), inputs, 1)
        order = range(BLOCKS * WIDTH)[::-1]
        runs.append(["".join(str(bits[f"y[{n}]"]) for n in order) for bits in outputs])
    assert runs[0] == runs[1] and len(set(runs[0])) > len(values) / 2
    if shutil.which("iverilog"):
        steps = "".join(f'x = {v}; #1 $display("%b", y); clk = 1; #1 clk = 0;' for v in values)
        (tmp_path / "bench.sv").write_text(
            f"module bench; reg clk = 0; reg [8:0] x = 256; wire [{BLOCKS * WIDTH - 1}:0] y;"
            f" top dut (clk, x, y); initial begin #1 {steps} end endmodule"
        )
        subprocess.run(["iverilog", "-g2012", "top.sv", "bench.sv"], cwd=tmp_path, check=True)
        log = subprocess.run(["vvp", "a.out"], cwd=tmp_path, capture_output=True, text=True).stdout
        assert log.split() == runs[1]
