"""The CPU and the memory at the far ends of a standard bus: what drives the design's inputs.

Inputs that keep the protocol by construction need no assumption, which the random runs that
suggest invariants would mostly break. Those runs must also get far, so a wait, an error or a write
of part of a word takes several free bits. The solver must still be able to give each input any
value that the protocol allows.
"""

from dataclasses import dataclass, field

from sidelock.proofs.manifest.tables import TagCheck
from sidelock.proofs.tag_check.wires import DUT, Wires, in_copy

_HELD = {
    "cpu": {
        "cpu_holds_its_read": ("arvalid", "araddr"),
        "cpu_holds_its_address": ("awvalid", "awaddr"),
        "cpu_holds_its_data": ("wvalid", "wdata", "wstrb", "dat_w"),
        "cpu_holds_its_request": ("cyc", "stb", "we", "adr", "sel"),
    },
    "memory": {
        "memory_holds_its_data": ("rvalid", "rdata", "rresp"),
        "memory_holds_its_response": ("bvalid", "bresp"),
    },
}
"""When the far end of each bus keeps these signals as they are, in bus.svh.j2's names."""
_OWED = {"rvalid": "mem_open_reads_valid[0]", "bvalid": "mem_open_writes_valid[0]"}
_VALID = ("arvalid", "awvalid", "wvalid", "rvalid", "bvalid", "cyc", "stb")
_MOSTLY_HIGH = (
    "awready",
    "wready",
    "arready",
    "rvalid",
    "bvalid",
    "rready",
    "bready",
    "cyc",
    "ack",
)
_USUAL = {"wstrb": "'1", "sel": "'1"} | dict.fromkeys(("bresp", "rresp", "err", "rty"), "'0")
_RARITY = 4
"""A signal strays from its usual value if this many free bits are all set."""


@dataclass
class FarEnds:
    drivers: dict[str, str] = field(default_factory=dict)
    """Of each input that belongs to a protocol."""
    declarations: list[str] = field(default_factory=list)


def far_ends(spec: TagCheck, wires: Wires) -> FarEnds:
    ends = FarEnds()
    for side, bus in (("cpu", spec.cpu), ("memory", spec.memory)):
        for name, port in bus.ports.items():
            if port in wires.inputs:
                span, lines = wires.ranges[port], ends.declarations
                value = _chosen(side, name, span, lines)
                ends.drivers[port] = _held(side, name, port, span, value, lines)
    return ends


def _chosen(side: str, name: str, span: str, lines: list[str]) -> str:
    """The signal's value in a cycle in which it is not held."""
    value = f"{side}_any_{name}"
    coins = [f"{value}_{n}" for n in range(_RARITY if name in _USUAL else name in _MOSTLY_HIGH)]
    lines += [f"(* anyseq *) logic {span} {value};", *(f"(* anyseq *) logic {c};" for c in coins)]
    if name in _USUAL:
        return f"({' && '.join(coins)} ? {value} : {_USUAL[name]})"
    if name in ("rdata", "dat_r"):
        return f"(mem_recalls ? mem_recalled : {value})"
    value = " || ".join([value, *coins, *(["cpu_owes"] if name == "cyc" else [])])
    return f"({value}) && {_OWED[name]}" if name in _OWED else value


def _held(side: str, name: str, port: str, span: str, value: str, lines: list[str]) -> str:
    holds = next((when for when, names in _HELD[side].items() if name in names), None)
    if holds is None:
        return value
    if name in _VALID:
        return f"{holds}_q || {value}"
    was, usual = f"{side}_{name}_was", _USUAL.get(name, "'0")
    lines += [
        f"logic {span} {was};",
        f"always_ff @(posedge clk) {was} <= {holds} ? {in_copy(DUT, port)} : {usual};",
    ]
    return f"{holds}_q ? {was} : {value}"
