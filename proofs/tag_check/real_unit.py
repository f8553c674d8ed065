"""Holds the real MAC unit to the latency that the manifest gives it, or to none.

Without a `done` of its own choosing, the stand-in answers when the manifest says. If the real unit
answered later, the design would compare tags with something else, perhaps zero, and no proof would
show it. So two real units listen to the design, as real_unit.svh.j2 describes. ABC's word is taken,
since it can only take a pass away.
"""

from collections.abc import Collection
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import Bit, Module, Net, Port, as_json, top_module
from sidelock.harness.errors import InputError
from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import NoAnswerError
from sidelock.proofs.elaboration.flattening import FlawError, run_checked
from sidelock.proofs.elaboration.netlist import NETLIST, compile_netlist
from sidelock.proofs.engines.abc import EFFORTS, MOST_CYCLES, try_assertions
from sidelock.proofs.tag_check import copies, expressions, roles
from sidelock.proofs.tag_check.binding import BoundDesign
from sidelock.proofs.tag_check.cut_out import FLAT_DESIGN
from sidelock.proofs.tag_check.wires import DUT, in_copy

_UNITS = ("real_one", "real_other")
_CLAIMS = ("the_unit_is_on_time", "the_answer_ignores_the_message")
"""As in real_unit.svh.j2. The second must fail."""
_TO_ASSUME = "map its `done` instead, or give only its ports to have that assumed"

PortBit = tuple[str, int]


def check_latency(design: BoundDesign, message: Collection[PortBit], folder: Path) -> str:
    """Raises FlawError or NoAnswerError. If the unit's logic is not given, returns a caveat."""
    mac = design.spec.mac
    latency = mac.latency or 0
    when = f"{latency} cycle{'' if latency == 1 else 's'} after its start" if latency else "at once"
    assumed = f"`{mac.instance}` is assumed to answer {when}"
    try:
        if (inputs := _write_unit(design, message, folder)) is None:
            return f"{assumed}, since no wire leads from its message to its answer"
    except (InputError, FlawError) as error:
        # Only its ports need be given, so what is inside it is no reason to refuse a design.
        return f"{assumed}, since {_cause(error)}"

    unknown = f"it is not known whether `{mac.instance}` answers {when}"
    try:
        drivers = {DUT: design.drivers()[DUT]}
        design.bind(drivers, _listeners(design, inputs, message), with_property=False)
        compile_netlist(design.sources, ["read_json real_unit.json", *design.reading()], folder)
    except (InputError, FlawError) as error:
        raise NoAnswerError(f"{unknown}, since {_cause(error)}: {_TO_ASSUME}") from None

    # What a unit without a reset does after an arbitrary power-up says nothing of its latency.
    readings = [
        f"read_rtlil {NETLIST}; setundef -zero -init; chformal -assert -remove c:{other};"
        f" chformal -assert2assume c:* c:{claim} %d"
        for claim, other in (_CLAIMS, _CLAIMS[::-1])
    ]
    fix = "mend `latency`" if latency else "give its `latency`, or map `done`"
    for seconds in EFFORTS:
        (late, on_time), (answered, silent) = try_assertions(
            folder, readings, MOST_CYCLES + latency, seconds
        )
        if late is not None:
            cause = f"does not always answer {when}, from the message that it then had"
            raise FlawError(f"`{mac.instance}` {cause} (as in cycle {late}): {fix}")
        if answered is None and silent is None:
            raise FlawError(
                f"what `{mac.instance}` shows {when} never depends on the message: {fix}"
            )
        if answered is not None and (on_time is None or on_time > answered):
            return ""
    raise NoAnswerError(f"{unknown}, since the search ran out of time: {_TO_ASSUME}")


def _cause(error: InputError | FlawError) -> str:
    return error.cause if isinstance(error, InputError) else str(error)


def _write_unit(
    design: BoundDesign, message: Collection[PortBit], folder: Path
) -> list[PortBit] | None:
    """Write the module `real_unit`, and return what each bit of its one input is.

    None for a placeholder, whose outputs no message reaches.
    """
    model, wires = design.model, design.wires
    sources = model.files.sources(design.sources.origins)
    script = [
        *sources.read(model.top, model.parameters, units=model.design_units, free_cases=True),
        "rename -top whole; hierarchy -simcheck -top whole",
        *FLAT_DESIGN,
        "memory_collect; hierarchy -top whole; write_json whole.json",
    ]
    run_checked(sources, folder, script)
    whole = top_module(folder / "whole.json")
    outputs = sorted(_outputs(design))
    if not whole.wires.keys() >= set(outputs):
        return None
    inputs: dict[Bit, PortBit] = {
        bit: (port, position)
        for port in wires.unit_inputs
        for position, bit in enumerate(whole.wires.get(port, []))
        if isinstance(bit, int)
    }
    cone = whole.fan_in(whole.bits(outputs), through_registers=True, stop=inputs)
    if not any(each in message and bit in cone for bit, each in inputs.items()):
        return None

    # Without the cells that drive its inputs, Yosys finds no use for the rest of the design.
    outer = {whole.drivers[bit].cell for bit in inputs if bit in whole.drivers}
    ports = {"inputs": Port("input", list(inputs))}
    ports |= {f"out{n}": Port("output", whole.wires[port]) for n, port in enumerate(outputs)}
    nets = {name: Net(port.bits) for name, port in ports.items()}
    for bit, values in whole.initial_values().items():
        if bit in cone and bit not in inputs and whole.is_register(bit):
            nets[f"state{bit}"] = Net([bit], {"init": max(values)})
    cells = {name: cell for name, cell in whole.cells.items() if name not in outer}
    write_atomic(folder / "real_unit.json", as_json("real_unit", Module(ports, cells, nets)))
    script = ["read_json real_unit.json; setattr -unset keep; opt_clean; write_json real_unit.json"]
    sources.run_yosys(folder, script)
    return list(inputs.values())


def _outputs(design: BoundDesign) -> set[str]:
    """Those of the unit that the manifest maps."""
    names = roles.names_in_roles(design.spec, roles.UNIT_DRIVES)
    return {f"{design.spec.mac.instance}.{name}" for name in names} & {*design.wires.unit_outputs}


def _listeners(design: BoundDesign, inputs: list[PortBit], message: Collection[PortBit]) -> str:
    wires, outputs = design.wires, sorted(_outputs(design))
    given = roles.expressions_of(design.spec)

    def shown(unit: str) -> dict[str, str]:
        scope = wires.scope(DUT) | {
            port.removeprefix(f"{design.spec.mac.instance}."): f"{unit}_out{n}"
            for n, port in enumerate(outputs)
        }
        return {
            role: expressions.rewrite(text, scope, "an output of the unit")
            for role, text in given.items()
            if role in roles.UNIT_DRIVES
        }

    return copies.render(
        "real_unit.svh",
        latency=design.spec.mac.latency,
        inputs=[f"1'({in_copy(DUT, port)} >> {position})" for port, position in inputs[::-1]],
        is_message="".join("01"[each in message] for each in inputs[::-1]),
        outputs=[wires.ranges[port] for port in outputs],
        units={unit: shown(unit) for unit in _UNITS},
    )
