"""Standard buses: each protocol is the map of signals that a manifest would otherwise spell out.

A protocol names its signals, and gives each role as an expression over them. `with_ports` finds
the design's port for each signal from a prefix. The rules that go beyond a map, such as which
answer belongs to which request, are in rtl_props/tag_check/queued/bus.svh.j2.
"""

import re
from dataclasses import dataclass
from typing import TypeVar

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.proofs.manifest.tables import Bus, CpuBus, MemoryBus, TagCheck
from sidelock.proofs.tag_check.wires import Wires

B = TypeVar("B", bound=Bus)


@dataclass(frozen=True)
class _Signal:
    from_master: bool
    spellings: tuple[str, ...] = ()
    """Beside its own name. Underscores do not count."""
    absent: str | None = None
    """Its value if the design has no such port. None if it must have one."""


@dataclass(frozen=True)
class _Protocol:
    title: str
    signals: dict[str, _Signal]
    cpu: dict[str, str]
    memory: dict[str, str]
    foreign: dict[str, str]
    """Signals that show the bus to be of another kind, each with what to do."""
    cpu_rules: str
    memory_rules: str


_MASTER, _SLAVE = _Signal(True), _Signal(False)
_AXI_ROLES = {
    "valid": "{arvalid}",
    "ready": "{arready}",
    "write": "0",
    "address": "{araddr}",
    "aw_valid": "{awvalid}",
    "aw_ready": "{awready}",
    "aw_address": "{awaddr}",
    "w_valid": "{wvalid}",
    "w_ready": "{wready}",
    "write_data": "{wdata}",
    "strobe": "{wstrb}",
    "reply": "{rvalid}",
    "take": "{rready}",
    "read_data": "{rdata}",
    "error": "{rresp} > 1",
    "b_valid": "{bvalid}",
    "b_take": "{bready}",
    "b_error": "{bresp} > 1",
}
_AXI = _Protocol(
    "AXI4-Lite",
    {
        **dict.fromkeys(("awvalid", "awaddr", "wvalid", "wdata", "arvalid", "araddr"), _MASTER),
        **dict.fromkeys(("awready", "wready", "bvalid", "arready", "rvalid", "rdata"), _SLAVE),
        "wstrb": _Signal(True, ("wstrobe",), "1'b1"),
        **dict.fromkeys(("bready", "rready"), _MASTER),
        **dict.fromkeys(("bresp", "rresp"), _Signal(False, absent="0")),
    },
    _AXI_ROLES,
    # AXI4-Lite has no EXOKAY. A CPU may take it for a success, and honest memory never gives it.
    _AXI_ROLES | {"error": "{rresp} != 0", "b_error": "{bresp} != 0"},
    dict.fromkeys(("awlen", "arlen"), "Full AXI4, with bursts, cannot be bound."),
    "It holds each address and each word of data until it is taken.",
    "It answers each request once, in order and in a later cycle, and holds the answer until it"
    " is taken.",
)

_WISHBONE_SIGNALS = {
    **dict.fromkeys(("cyc", "stb", "we"), _MASTER),
    "adr": _Signal(True, ("addr", "address")),
    "dat_w": _Signal(True, ("dat", "data", "wdat", "wdata", "datwr", "datmosi", "datms")),
    "dat_r": _Signal(False, ("dat", "data", "rdat", "rdata", "datrd", "datmiso", "datsm")),
    "sel": _Signal(True, absent="1'b1"),
    "ack": _SLAVE,
    "err": _Signal(False, ("error",), "0"),
    "rty": _Signal(False, ("retry",), "0"),
}
_WISHBONE_ROLES = {
    "cycle": "{cyc}",
    "valid": "{cyc} && {stb}",
    "write": "{we}",
    "address": "{adr}",
    "write_data": "{dat_w}",
    "strobe": "{sel}",
    "read_data": "{dat_r}",
    "take": "1",
}
_ENDS = "({ack} || {err} || {rty})"
# A CPU may heed ACK alone, and a design ERR alone.
_WISHBONE_CPU = _WISHBONE_ROLES | {"error": "!{ack}"}
_WISHBONE_MEMORY = _WISHBONE_ROLES | {"error": "{err} || {rty}", "reply": _ENDS}

PROTOCOLS = {
    "axi4-lite": _AXI,
    "wishbone": _Protocol(
        "classic Wishbone",
        _WISHBONE_SIGNALS,
        # A request counts from its first cycle, since it is held until its answer.
        _WISHBONE_CPU | {"ready": "!cpu_owes", "reply": "{cyc} && {stb} && " + _ENDS},
        _WISHBONE_MEMORY | {"ready": _ENDS, "take": "{cyc} && {stb}"},
        {"stall": 'Write protocol = "wishbone-pipelined".'},
        "It holds each request until its answer, and never abandons one.",
        "It ends a request with ACK or with an error, not with both.",
    ),
    "wishbone-pipelined": _Protocol(
        "pipelined Wishbone",
        _WISHBONE_SIGNALS | {"stall": _Signal(False, absent="0")},
        _WISHBONE_CPU | {"ready": "!{stall}", "reply": "{cyc} && " + _ENDS},
        _WISHBONE_MEMORY | {"ready": "!{stall}", "take": "{cyc}"},
        {},
        "It holds a stalled request, and keeps CYC high until all are answered.",
        "It answers each request once and in order, with ACK or with an error, not with both.",
    ),
}
_ADDRESSES = ("araddr", "awaddr", "adr")


def roles(bus: Bus) -> dict[str, str]:
    """The expression for each key that the bus's protocol stands for. Its ports must be found."""
    assert bus.protocol
    protocol, ports = PROTOCOLS[bus.protocol], dict(bus.ports)
    if isinstance(bus, CpuBus) and bus.address_bits:
        high, low = bus.address_bits
        ports |= {name: f"{ports[name]}[{high}:{low}]" for name in _ADDRESSES if name in ports}
    values = {name: ports.get(name, each.absent) for name, each in protocol.signals.items()}
    texts = protocol.cpu if isinstance(bus, CpuBus) else protocol.memory
    return {key: text.format_map(values) for key, text in texts.items()}


def with_ports(spec: TagCheck, wires: Wires) -> TagCheck:
    """With each protocol's `ports` complete, and the CPU's `address_bits`."""
    cpu, memory = _with_ports(spec.cpu, wires), _with_ports(spec.memory, wires)
    if cpu.protocol:
        cpu = cpu.model_copy(update={"address_bits": _address_bits(cpu, wires)})
    return spec.model_copy(update={"cpu": cpu, "memory": memory})


def _with_ports(bus: B, wires: Wires) -> B:
    if not bus.protocol:
        return bus
    protocol, is_master = PROTOCOLS[bus.protocol], isinstance(bus, MemoryBus)
    place = f"tag_check.{'memory' if is_master else 'cpu'}"
    for name in bus.ports:
        if name not in protocol.signals:
            cause = f"{quoted(name)} is not a signal of {protocol.title}"
            raise InputError(cause, place=f"{place}.ports", fix=nearest(name, protocol.signals))
    for name, advice in protocol.foreign.items():
        for port in _spelt(bus.prefix, [name], [*wires.inputs, *wires.outputs]):
            cause = f"{protocol.title} has no signal such as {quoted(port)}"
            raise InputError(cause, place=f"{place}.protocol", fix=advice)

    ports = {}
    for name, signal in protocol.signals.items():
        is_output = signal.from_master == is_master
        kind, among = ("output", wires.outputs) if is_output else ("input", wires.inputs)
        if name in bus.ports and bus.ports[name] not in among:
            cause = f"{quoted(bus.ports[name])} is not an {kind} of the design"
            fix = nearest(bus.ports[name], among)
            raise InputError(cause, place=f"{place}.ports.{name}", fix=fix)
        found = _spelt(bus.prefix, [name, *signal.spellings], among)
        found = [bus.ports[name]] if name in bus.ports else found
        if len(found) > 1 or not (found or signal.absent):
            cause = f"{' and '.join(found)} could each be" if found else f"no {kind} is"
            cause += f" {protocol.title}'s {name.upper()}, with the prefix {quoted(bus.prefix)}"
            example = None if found else nearest(bus.prefix + name, among)
            fix = f'{example or ""} Name it with ports = {{ {name} = "…" }}.'.strip()
            raise InputError(cause, place=f"{place}.prefix", fix=fix)
        if found:
            ports[name] = found[0]
    return bus.model_copy(update={"ports": ports})


def _spelt(prefix: str, names: list[str], ports: list[str]) -> list[str]:
    """The ports that are one of these names: in any case, and with a mark of direction or none."""
    letters = "|".join("_?".join(name.replace("_", "")) for name in names)
    start = re.escape(prefix.strip("_"))
    pattern = f"(?:[io]_)?{start}_?(?:[io]_)?(?:{letters})(?:_(?:i|o|in|out))?"
    return [port for port in ports if re.fullmatch(pattern, port, re.IGNORECASE)]


def _address_bits(cpu: CpuBus, wires: Wires) -> list[int]:
    """AXI counts bytes, and Wishbone words."""
    ports = [cpu.ports[name] for name in _ADDRESSES if name in cpu.ports]
    spans = [wires.span(port) for port in ports]
    high, low = min(map(max, spans)), max(map(min, spans))
    if cpu.address_bits is None:
        word_bytes = len(wires.span(cpu.ports["wdata"])) // 8 if cpu.is_split else 1
        return [high, min(high, max(low, word_bytes.bit_length() - 1))]
    if not high >= cpu.address_bits[0] >= cpu.address_bits[1] >= low:
        cause = f"should be [high, low], within the bits {high} to {low} of {quoted(ports[0])}"
        raise InputError(cause, place="tag_check.cpu.address_bits")
    return cpu.address_bits


def assumptions(spec: TagCheck) -> list[str]:
    """What is assumed of the far end of each bus, once its ports are found."""
    if not spec.is_queued:
        return []
    cpu, memory, said = spec.cpu, spec.memory, list[str]()
    for who, bus in (("The CPU", cpu), ("Memory", memory)):
        if bus.protocol:
            protocol = PROTOCOLS[bus.protocol]
            rules = protocol.cpu_rules if bus is cpu else protocol.memory_rules
            ports = ", ".join(f"`{port}`" for port in bus.ports.values())
            said.append(f"{who} keeps to {protocol.title}, on {ports}. {rules}")
            if absent := [name.upper() for name in protocol.signals if name not in bus.ports]:
                said[-1] += f" That bus has no {' or '.join(absent)}."
    if not memory.protocol:
        said.append("Memory answers each request once, in order and in a later cycle.")
    if cpu.address_bits:
        said.append("Bits {} to {} of the CPU's address name a word.".format(*cpu.address_bits))
    if cpu.protocol or cpu.error:
        said.append("The CPU ignores read data that comes with an error.")
    return said
