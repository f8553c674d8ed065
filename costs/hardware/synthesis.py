"""Area and logic depth for the Xilinx 7 series, by Yosys, before place and route."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from graphlib import TopologicalSorter
from pathlib import Path

from sidelock.costs.hardware.cores import CORES, lanes_design
from sidelock.harness.files.cache import cached
from sidelock.harness.records import Json
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import elaborate, yosys_version

# Mapping the AES S-box once, and not each copy of it, takes a third of the time.
_SYNTHESIS = [
    "setattr -mod -set keep_hierarchy 1 *aes_sbox*",
    "synth_xilinx -flatten -noiopad",
    "setattr -mod -unset keep_hierarchy",
    "flatten -noscopeinfo",
]
_COUNTED = {"luts": r"LUT\d|INV|SRL\w+", "flip_flops": r"FD\w+", "rams": r"RAM\w+"}
_LEVEL = re.compile(r"LUT\d|INV")
_COMBINATIONAL = re.compile(r"LUT\d|INV|MUXF\d|CARRY4")


def top_module(sources: Sources, commands: Sequence[str]) -> Json:
    """The top module after these commands, in Yosys's JSON."""
    script = [*sources.read_commands(), *commands, "write_json design.json"]

    def run() -> bytes:
        with tempfile.TemporaryDirectory(prefix="sidelock-") as folder:
            sources.run_yosys(Path(folder), script)
            modules = json.loads((Path(folder) / "design.json").read_bytes())["modules"]
        top = next(module for module in modules.values() if "top" in module["attributes"])
        return json.dumps(top).encode()

    return dict(json.loads(cached("costs", [yosys_version(), script, sources.texts], run)))


def _bits(cell: Json, direction: str) -> list[int | str]:
    pins = (pin for pin, way in cell["port_directions"].items() if way == direction)
    return [bit for pin in pins for bit in cell["connections"][pin]]


def logic_depth(module: Json) -> int:
    """The most LUTs between registers or ports. Wide multiplexers and carries add no level."""
    drivers = {
        bit: cell
        for cell in module["cells"].values()
        if _COMBINATIONAL.fullmatch(cell["type"])
        for bit in _bits(cell, "output")
    }
    reads = {bit: _bits(cell, "input") for bit, cell in drivers.items()}
    depths: dict[int | str, int] = {}
    for bit in TopologicalSorter(reads).static_order():
        is_level = bit in drivers and _LEVEL.fullmatch(drivers[bit]["type"]) is not None
        depths[bit] = max((depths[read] for read in reads.get(bit, ())), default=0) + is_level
    return max(depths.values(), default=0)


def area(module: Json) -> Json:
    cells = Counter(cell["type"] for cell in module["cells"].values())
    counts = {
        name: sum(count for kind, count in cells.items() if re.fullmatch(kinds, kind))
        for name, kinds in _COUNTED.items()
    }
    return counts | {"depth": logic_depth(module)}


def synthesise_core(name: str) -> Json:
    sources, top = CORES[name].design()
    return area(top_module(sources, [elaborate(top, CORES[name].parameters), *_SYNTHESIS]))


def synthesise_dispatcher(lanes: int) -> Json:
    """gcm_lanes without its lanes, which are copies of one design and are synthesised once."""
    sources, top = lanes_design()
    commands = [elaborate(top, {"LANES": lanes}), "blackbox *gcm_line", *_SYNTHESIS]
    return area(top_module(sources, commands))
