from pathlib import Path

import pytest

from sidelock.cnf_gen.netlist.manifest import read_core
from sidelock.cnf_gen.netlist.synthesise import synthesise
from sidelock.harness.errors import InputError
from sidelock.harness.files import cache
from sidelock.harness.hdl.file_lists import expand
from sidelock.harness.sources import Sources


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8-sig", newline="\r\n")


def test_a_list_as_simulators_take_it(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CORES", str(tmp_path / "cores"))
    listed = """// The design.
      -sv +incdir+inc+other -Ithird +define+W=8+FAST -D NAME="a b" -timescale 1ns/1ps
      /* gone.sv */ "my rtl/a.sv"  # from this folder
      rtl\\*.sv -f ${CORES}/more.f -f $(CORES)/more.f"""
    names = ["sim/my rtl/a.sv", "rtl/b.sv", "rtl/c.sv", "cores/d.v"]
    write(tmp_path, dict.fromkeys([*names, "sim/inc/x", "other/x", "rtl/notes.txt"], ""))
    write(tmp_path, {"sim/all.f": listed, "cores/more.f": "-v d.v"})
    found = expand(["sim/all.f"], tmp_path)
    assert found.files == [tmp_path / name for name in names]
    assert found.include_dirs == [tmp_path / "sim/inc", tmp_path / "other"]
    assert found.defines == ["W=8", "FAST", 'NAME="a b"']


def test_globs(tmp_path: Path) -> None:
    write(tmp_path, dict.fromkeys(["a[0].v", "a0.v", "sub/b.sv", "sub/b.svh", "README"], ""))
    assert expand(["a[0].v"], tmp_path).files == [tmp_path / "a[0].v"]
    assert [path.name for path in expand(["**/*"], tmp_path).files] == ["a0.v", "a[0].v", "b.sv"]
    with pytest.raises(InputError, match="matches no file"):
        expand(["*.vhd"], tmp_path)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gone.sv", "is not found"),
        ("-f all.f", "includes itself"),
        ("-Gwidth=3", "is not known"),
        ("$SIDELOCK_UNSET/a.sv", "SIDELOCK_UNSET is not set"),
        ("twice.sv", "is both in"),
        ("-f", "needs a value"),
    ],
)
def test_a_bad_list_is_refused_at_its_line(tmp_path: Path, line: str, cause: str) -> None:
    write(tmp_path, {"sim/all.f": f"\n{line}\n", "sim/twice.sv": "", "twice.sv": ""})
    with pytest.raises(InputError, match=rf"all\.f: line 2: .*{cause}"):
        expand(["sim/all.f"], tmp_path)


@pytest.mark.parametrize("macro", ["A=1\n`include", "-A", "A=/*", "A=\\"])
def test_a_macro_stays_on_its_line(tmp_path: Path, macro: str) -> None:
    with pytest.raises(InputError, match="NAME=VALUE"):
        Sources.named([], tmp_path, defines=[macro])


def test_a_core_with_a_package_an_interface_and_a_library(tmp_path, monkeypatch) -> None:
    monkeypatch.setattr(cache, "cache_folder", lambda name: tmp_path / "cache")
    core = """`include "width.svh"
      interface link; types::pair_t pair; modport from (input pair); endinterface
      module core import types::*; (input logic clk, input pair_t d, output logic [`W-1:0] y);
        link bus ();
        pair_t state_q;
        assign bus.pair = state_q;
        always_ff @(posedge clk) if (d.low inside {[1:2]}) state_q <= #1 '{`HIGH, d.low};
        pick u (.bus, .y);
        assert property (@(posedge clk) d.low[*2] |-> 0);
      endmodule"""
    files = {
        "core.toml": 'sources = ["files.f"]\ntop = "core"\ndefines = ["HIGH=~d.high"]',
        "files.f": "+incdir+inc +define+BITS=3 rtl/*.sv -y lib +libext+.sv",
        "inc/width.svh": "`define W `BITS",
        "rtl/core.sv": core,
        "rtl/testbench.sv": "module bench; absent u (); initial #5 $finish; endmodule",
        "rtl/types.sv": "package types;"
        " typedef struct packed { logic [2:0] high; logic [1:0] low; } pair_t; endpackage",
        "lib/pick.sv": "module pick (link.from bus, output [2:0] y); assign y = bus.pair.high;"
        " endmodule",
        "lib/unused.sv": "not Verilog",
    }
    write(tmp_path, files)
    manifest, sources = read_core(tmp_path / "core.toml")
    assert tmp_path / "files.f" in sources.origins.values()
    netlist = synthesise(sources, manifest.top, {}, manifest.defines)
    assert list(netlist.inputs) == ["d"]
    assert list(netlist.registers) == ["state_q"]


def test_depth_is_limited(tmp_path: Path) -> None:
    for level in range(400):
        (tmp_path / f"{level}.f").write_text(f"-f {level + 1}.f")
    with pytest.raises(InputError, match="nested more than 100 deep"):
        expand(["0.f"], tmp_path)
    with pytest.raises(InputError, match="more than 100 folders deep"):
        expand(["*/" * 2000 + "a.v"], tmp_path)
