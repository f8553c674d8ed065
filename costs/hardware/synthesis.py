"""Area and logic depth for the Xilinx 7 series, by Yosys, before place and route."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from sidelock.cnf_gen.netlist.synthesise import mapped
from sidelock.cnf_gen.netlist.yosys_json import Bit, Module
from sidelock.costs.hardware.cores import CORES, lanes_design
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import elaborate, yosys_version

# Mapping the AES S-box once, and not each copy of it, takes a third of the time.
_SYNTHESIS = [
    "setattr -mod -set keep_hierarchy 1 *aes_sbox*",
    "synth_xilinx -flatten -noiopad",
    "setattr -mod -unset keep_hierarchy",
    "flatten -noscopeinfo",
]
_LEVEL = re.compile(r"LUT\d|INV")
_COMBINATIONAL = re.compile(r"LUT\d|INV|MUXF\d|CARRY4")


@dataclass(frozen=True)
class Area:
    luts: int
    flip_flops: int
    rams: int
    depth: int


def top_module(sources: Sources, commands: Sequence[str]) -> Module:
    return mapped(sources, [*sources.read_commands(), *commands], yosys_version())


def logic_depth(module: Module) -> int:
    """The most LUTs between registers or ports. Wide multiplexers and carries add no level."""
    cells = {bit: module.cells[pin.cell] for bit, pin in module.drivers.items()}
    reads = {
        bit: [read for bits in cell.ports("input").values() for read in bits]
        for bit, cell in cells.items()
        if _COMBINATIONAL.fullmatch(cell.type)
    }
    depths: dict[Bit, int] = {}
    for bit in TopologicalSorter(reads).static_order():
        depths[bit] = max((depths[read] for read in reads.get(bit, ())), default=0)
        if bit in reads and _LEVEL.fullmatch(cells[bit].type):
            depths[bit] += 1
    return max(depths.values(), default=0)


def area(module: Module) -> Area:
    cells = Counter(cell.type for cell in module.cells.values())

    def count(kinds: str) -> int:
        return sum(number for kind, number in cells.items() if re.fullmatch(kinds, kind))

    return Area(count(r"LUT\d|INV|SRL\w+"), count(r"FD\w+"), count(r"RAM\w+"), logic_depth(module))


def synthesise_core(name: str) -> Area:
    sources, top = CORES[name].design()
    return area(top_module(sources, [elaborate(top, CORES[name].parameters), *_SYNTHESIS]))


def synthesise_dispatcher(lanes: int) -> Area:
    """gcm_lanes without its lanes, which are copies of one design and are synthesised once."""
    sources, top = lanes_design()
    commands = [elaborate(top, {"LANES": lanes}), "blackbox *gcm_line", *_SYNTHESIS]
    return area(top_module(sources, commands))
