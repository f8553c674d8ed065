"""Takes the MAC unit out of a design, so that a stand-in can answer in its place."""

import re
from collections.abc import Sequence
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import Bit, Module, read_modules, top_module
from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.flattening import CHECK, FLATTEN, LIST_DRIVERS, run_checked
from sidelock.proofs.elaboration.netlist import MAP_SMALL_MEMORIES
from sidelock.proofs.tag_check.flips import registers
from sidelock.proofs.tag_check.properties import BoundModel

_UNIT, _SETTLED = "unit.json", "settled.json"
FLAT_DESIGN = [
    "proc -noopt",
    LIST_DRIVERS,
    "opt_expr -keepdc",
    FLATTEN,
    # An assumption of the design's own would narrow the proof unseen.
    "chformal -remove; setattr -unset replaced_by_gclk",
    CHECK,
    "opt_clean",
]
"""Turns the elaborated design into one module, as it is synthesised."""


def cut_out_unit(
    model: BoundModel, sources: Sources, folder: Path, first: Sequence[str] = ()
) -> Module:
    """Write design.il: the design as it is synthesised, with its unit's ports as its own.

    The commands in `first` see it before it is flattened.
    """
    is_flipped = model.flips is not None
    instance = model.spec.mac.instance
    mapped = model.spec.model_dump_json(include={"cpu", "memory", "mac", "alarm"})
    structs = re.findall(
        r"(?<![\w.])([A-Za-z_]\w*)\.", mapped.replace(f'"{instance}"', ""), re.ASCII
    )
    units = model.design_units
    script = [
        *sources.read(
            model.top, model.parameters, units=units, apart=instance, split=structs, free_cases=True
        ),
        "rename -top bound_design; uniquify; hierarchy -top bound_design",
        "tee -q -o instances.txt ls",
        f"blackbox bound_design.{instance}",
        "hierarchy -check -top bound_design",
        *first,
        *(["proc -noopt", registers.NAME_CELLS] if is_flipped else []),
        *FLAT_DESIGN,
        *MAP_SMALL_MEMORIES,
        f"json -o {_UNIT} bound_design/c:{instance}",
        f"expose -evert bound_design/c:{instance}",
        "opt_clean",
        *(registers.LIST if is_flipped else []),
        "select bound_design; write_json design.json; write_rtlil -selected design.il",
        "select -set initialised a:init; opt_dff -sat -nodffe -nosdff @initialised %ci1:+[Q]",
        f"json -o {_SETTLED} @initialised",
    ]
    try:
        run_checked(sources, folder, script)
    finally:
        # A wrong name explains whatever else went wrong.
        if (listing := folder / "instances.txt").exists():
            known = re.findall(r"bound_design\.(\S+)", listing.read_text(errors="replace"))
            if instance not in known:
                raise InputError(
                    f"{model.top} has no instance {quoted(instance)} of a module in the sources",
                    place="tag_check.mac.instance",
                    fix=nearest(instance, known),
                )
    return top_module(folder / "design.json")


def stuck_registers(folder: Path) -> dict[str, tuple[int, int]]:
    """Of the design in `folder`: for each, the bits that seem never to change, and their value.

    Yosys takes liberties with undefined values to find them, so they are only guesses.
    """

    def mask(bits: list[Bit], values: tuple[str, ...]) -> int:
        return sum(1 << position for position, bit in enumerate(bits) if bit in values)

    return {
        name: (stuck, mask(bits, ("1",)))
        for module in read_modules(folder / _SETTLED).values()
        for name, bits in module.wires.items()
        if (stuck := mask(bits, ("0", "1")))
    }


def connected_ports(folder: Path) -> list[str]:
    """Of the unit that was cut out in `folder`. Cutting it out ties the others to zero."""
    cells = read_modules(folder / _UNIT)["bound_design"].cells
    return [
        f"{instance}.{port}"
        for instance, cell in cells.items()
        for port, bits in cell.connections.items()
        if bits
    ]
