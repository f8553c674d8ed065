from sidelock.costs.figures import figures_in
from sidelock.costs.hardware import sheets
from sidelock.costs.hardware.activity import Activity, simulate_core, simulate_lanes
from sidelock.costs.hardware.cores import CORES
from sidelock.costs.hardware.synthesis import Area, area, top_module
from sidelock.costs.parameters import read_parameters
from sidelock.harness.sources import Sources


def test_cycles_are_those_that_icarus_counts():
    """tests/rtl_props holds the RTL to 11 cycles a block and 35 a line."""
    aes = simulate_core("aes", 0)
    assert aes.cycles == 4 * 11
    assert aes.toggles > 40 * 128  # about half of the state and round key, in each round
    assert simulate_lanes(3) == 35 / 3


def test_area_and_depth_of_a_known_netlist(tmp_path):
    (tmp_path / "known.v").write_text(
        """module known(input c, input a, output q);
          wire [3:0] w;
          LUT2 first(.I0(a), .I1(q), .O(w[0]));
          LUT1 second(.I0(w[0]), .O(w[1]));
          MUXF7 wide(.I0(w[0]), .I1(w[1]), .S(a), .O(w[2]));
          INV third(.I(w[2]), .O(w[3]));
          FDRE stored(.C(c), .D(w[3]), .Q(q));
        endmodule
        module LUT2(input I0, I1, output O); endmodule
        module LUT1(input I0, output O); endmodule
        module MUXF7(input I0, I1, S, output O); endmodule
        module INV(input I, output O); endmodule
        module FDRE(input C, D, output Q); endmodule"""
    )
    module = top_module(Sources([tmp_path / "known.v"]), ["hierarchy -top known"])
    assert area(module) == Area(luts=3, flip_flops=1, rams=0, depth=3)


def test_the_tables_derive_from_the_measurements():
    core = Area(luts=1000, flip_flops=100, rams=0, depth=5), Activity(cycles=32, toggles=9)
    around = {n: (Area(luts=10 * n + 7, flip_flops=0, rams=0, depth=1), 32 / n) for n in (1, 4)}
    made = sheets.sheets(read_parameters().hardware, dict.fromkeys(CORES, core), around, None)
    found = {f["name"]: (f["value"], f["basis"]) for f in figures_in(made)}
    assert found["gcm.luts"] == (1000, "measured")
    assert found["gcm.cycles_per_line"] == (32, "measured")
    assert found["published.gcm.cycles_per_line"] == (123, "published")
    assert (found["lanes.luts.slope"][0], found["lanes.luts.intercept"][0]) == (1010, 7)
    assert found["lanes.4.luts"] == (4047, "modelled")  # a sum, never synthesised whole
    # A lane moves 0.4 GB/s.
    assert (found["lanes.needed.12.8"][0], found["lanes.needed.5.3"][0]) == (32, 14)
