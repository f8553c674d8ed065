"""The wires that secrecy.svh needs of one design: where its key can go, and where it cannot."""

from collections.abc import Iterator

from sidelock.cnf_gen.netlist.yosys_json import Bit, Module
from sidelock.proofs.manifest.tables import TagCheck
from sidelock.proofs.tag_check import roles
from sidelock.proofs.tag_check.wires import DUT, TWIN, Wires, in_copy, joined


def signals(spec: TagCheck, graph: Module, wires: Wires) -> tuple[str, dict[str, str]]:
    """Their declarations, and guesses at helper assertions, by label.

    A design's invariants need not say that equal plaintexts keep its data registers equal. That is
    guessed of each register behind the read data, and the induction drops the wrong guesses.
    """
    keys = roles.key_inputs(spec)
    key_bits = set(graph.bits(keys))

    def reads_key(name: str, through_registers: bool) -> bool:
        cone = graph.fan_in(graph.wires[name], through_registers=through_registers)
        return not key_bits.isdisjoint(cone)

    read_ports = [name for name in wires.outputs if name in roles.private_ports(spec)]
    behind = graph.fan_in(graph.bits(read_ports), through_registers=True)
    message = graph.bits(roles.unit_ports(spec, ["mac_data"], wires))
    behind_message = graph.fan_in(message, through_registers=True)
    may_seal_key = not key_bits.isdisjoint(behind_message)
    if may_seal_key:
        behind |= behind_message
    keyless = list(_registers(graph, wires, behind))
    if not key_bits.isdisjoint(behind):
        keyless = [name for name in keyless if not reads_key(name, True)]

    fed_by_key = [name for name in wires.outputs if reads_key(name, False)]
    cone = graph.fan_in(graph.bits(fed_by_key), through_registers=False)
    others = [name for name in (*wires.inputs, *wires.unit_outputs) if name not in keys]
    beside_key = [name for name in others if not cone.isdisjoint(graph.wires[name])]
    vectors = {
        "read_ports": read_ports,
        "keyless_registers": keyless,
        "fed_by_key": fed_by_key,
        "beside_key": [*beside_key, *_registers(graph, wires, cone)],
    }

    lines = [
        f"localparam bit KeyReachesMessage = {int(may_seal_key)};",
        "(* anyconst *) logic same_plaintext;",
    ]
    for vector, names in vectors.items():
        span = f"[{max(len(graph.bits(names)), 1) - 1}:0]"
        lines.append(f"wire {span} {vector} = {joined(DUT, names)};")
        lines.append(f"wire {span} twin_{vector} = {joined(TWIN, names)};")
    guesses = {
        f"registers_agree_{number}": (
            f"rst || !same_plaintext || {in_copy(DUT, name)} == {in_copy(TWIN, name)}"
        )
        for number, name in enumerate(keyless)
    }
    return "\n".join(lines), guesses


def _registers(graph: Module, wires: Wires, cone: set[Bit]) -> Iterator[str]:
    """Names that together hold the registers in a cone, the narrowest first."""
    missing = set(filter(graph.is_register, cone))
    for name in sorted(wires.ranges, key=lambda name: len(graph.wires[name])):
        bits = [bit for bit in graph.wires[name] if isinstance(bit, int)]
        if not missing.isdisjoint(bits) and all(map(graph.is_register, bits)):
            missing.difference_update(bits)
            yield name
