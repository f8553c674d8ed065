"""Names for a netlist's signals that stay the same when its RTL is edited."""

from sidelock.cnf_gen.netlist.yosys_json import Bit, Module

REGISTERS = ("$ff", "$anyinit")
MADE_UP = "_sidelock_"
"""How the name of a wire starts if the RTL gave it none."""


def is_made_up(name: str) -> bool:
    return MADE_UP in name or "_witness_" in name


def behind_resets(module: Module) -> dict[Bit, Bit]:
    """An asynchronous reset is a multiplexer after its register. This maps its bits to those."""
    named = set(module.bits(name for name in module.wires if not is_made_up(name)))
    return {
        shown: stored
        for cell in module.cells.values()
        if cell.type == "$mux"
        for shown, *pair in zip(*(cell.connections[port] for port in "YAB"), strict=True)
        for stored, other in (pair, pair[::-1])
        if other in ("0", "1") and module.is_register(stored) and stored not in named
    }


def named_bits(module: Module) -> dict[str, list[Bit]]:
    """What each name means in a lemma. A register's is what it stores, even during a reset."""
    stored = behind_resets(module)
    return {name: [stored.get(bit, bit) for bit in bits] for name, bits in module.wires.items()}
