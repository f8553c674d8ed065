"""Puts a design under a tag-check property: writes binding.svh from the manifest's mapping."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.jobs import Json
from sidelock.harness.yosys import elaborate
from sidelock.proofs.manifest import TagCheck
from sidelock.proofs.model import Model
from sidelock.proofs.netlist import Netlist, compile_netlist, integer_parameters
from sidelock.proofs.tag_check import expressions, roles
from sidelock.proofs.tag_check.cut_out import cut_out_unit
from sidelock.proofs.tag_check.properties import HARNESS_FOLDER
from sidelock.proofs.tag_check.wires import Wires, in_copy

_BINDING = "binding.svh"
_DUT, _TWIN = "dut", "twin"


def build(model: Model, defines: Sequence[str], folder: Path, origins: dict[str, str]) -> Netlist:
    """As netlist.build, for a model with a binding."""
    binding, sources = model.binding, model.files.sources(origins)
    assert binding
    reading = sources.read_commands([*model.defines, *defines], formal=True)
    design = cut_out_unit(model, binding, sources, folder)
    copies = [_DUT, _TWIN] if "secrecy" in binding.property else [_DUT]
    wires = Wires(design, binding.spec.mac.instance)
    text = _render(binding.spec, wires, copies, "".join(sources.texts.values()))
    sources.texts |= {
        _BINDING: text,
        "property.svh": f'`include "{binding.property}"\n',
        "invariants.svh": f'`include "{binding.invariants}"\n' if binding.invariants else "",
    }
    try:
        netlist = compile_netlist(
            sources, ["read_rtlil design.il", *reading, elaborate("tag_check", {})], folder
        )
    except InputError as error:
        if error.file != _BINDING or not error.place:
            raise
        line = text.splitlines()[int(error.place.removeprefix("line ")) - 1]
        shown = "" if "$error" in line else " in " + quoted(re.sub(r"\\dut\.", "", line), 120)
        raise InputError(error.cause + shown, place="tag_check") from None
    return netlist.model_copy(update={"parameters": integer_parameters(design)})


def _render(spec: TagCheck, wires: Wires, names: Sequence[str], watched: str) -> str:
    """`watched` is text that may name the design's wires, as `dut.state_q`."""
    copies = [_copy(spec, wires, name) for name in names]
    vectors = copies[0]["vectors"] | copies[0]["driven"]
    settings = {name: f"$bits({{{vectors[role]}}})" for name, role in roles.WIDTHS.items()}
    settings |= _settings(spec, wires)
    used = set(re.findall(r"\b(?:dut|twin)\.([\w.$]+)", f"{watched} {copies} {settings}"))
    used |= set(re.findall(r"\\(?:dut|twin)\.(\S+)", watched))
    declared = used.union(wires.inputs, wires.unit_outputs)
    same_widths = [
        (vectors[a], vectors[b], f"{roles.place_of(a)} and {roles.place_of(b)} differ in width")
        for a, b in roles.SAME_WIDTH.items()
        if a in vectors
    ]
    environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string((HARNESS_FOLDER / f"{_BINDING}.j2").read_text("utf-8"))
    return template.render(
        copies=copies,
        settings=settings,
        constants={name: value for name, value in wires.constants.items() if name in used},
        wires={name: span for name, span in wires.ranges.items() if name in declared},
        unit_outputs={name: wires.ranges[name] for name in wires.unit_outputs},
        same_widths=same_widths,
    )


def _settings(spec: TagCheck, wires: Wires) -> dict[str, str]:
    numbers = {
        "MacHasKey": spec.mac.key_valid is not None,
        "MacHasReady": spec.mac.ready is not None,
        "MacHasDone": spec.mac.done is not None,
        "MacEncrypts": spec.mac.result is not None,
        "InvariantsKeep": spec.slots is not None,
        "UnwrittenReadsZero": spec.unwritten_reads_zero,
        "IdleReadDataIsPublic": spec.read_data_is_gated,
        "SearchSeals": spec.search_seals,
        "AlarmWithin": spec.alarm_within,
    }
    settings = {name: str(int(value)) for name, value in numbers.items()}
    scope = wires.scope(_DUT)
    for name, key, expression in (
        ("InvariantSlots", "slots", spec.slots or "1"),
        ("MaxWrites", "max_writes", spec.max_writes),
        ("Latency", "latency", spec.latency),
        ("AnswerWithin", "answer_within", spec.answer_within),
    ):
        try:
            settings[name] = expressions.rewrite(expression, scope, "a parameter of the design")
        except InputError as error:
            raise error.at(place=f"tag_check.{key}") from None
        scope[name] = name
    return settings


def _copy(spec: TagCheck, wires: Wires, copy: str) -> Json:
    given = roles.expressions_of(spec)
    flags = {role: roles.translate(role, text, wires, copy) for role, text in given.items()}
    driven = {role: flags.pop(role) for role in list(flags) if role in roles.UNIT_DRIVES}
    vectors = {role: flags.pop(role) for role in list(flags) if role in roles.VECTORS}
    outward, masked = _outward(wires, copy, _private_ports(given), vectors["cpu_read_data"])
    return {
        "name": copy,
        "prefix": "" if copy == _DUT else f"{copy}_",
        "inputs": _drivers(spec, wires, copy),
        "flags": flags,
        "vectors": vectors | {"outward": "{" + ", ".join(outward) + "}"},
        "driven": driven,
        "masked": masked,
    }


def _private_ports(given: dict[str, str]) -> set[str]:
    """Those that carry the CPU's read data, and have no other role on either bus."""
    private = set(expressions.names_in(given["cpu_read_data"]))
    for role, expression in given.items():
        if role != "cpu_read_data" and not role.startswith("mac_"):
            private -= set(expressions.names_in(expression))
    return private


def _outward(
    wires: Wires, copy: str, private: set[str], read_data: str
) -> tuple[list[str], list[Json]]:
    """Every output but the CPU's read data, so that a forgotten debug port is watched too.

    A port of which the read data is only a part is watched through a masked copy.
    """
    outward: list[str] = []
    masked: list[Json] = []
    for name in wires.outputs:
        port = in_copy(copy, name)
        if name not in private:
            outward.append(port)
        elif not re.search(rf"{re.escape(port)}(?! *\[)", read_data):
            wire, span = f"{copy}_rest_of_{name}", wires.ranges[name]
            slices = re.findall(rf"{re.escape(port)} *(\[[^\[\]]*\])", read_data)
            outward.append(wire)
            masked.append({"wire": wire, "range": span, "port": port, "slices": slices})
    return outward, masked


def _drivers(spec: TagCheck, wires: Wires, copy: str) -> dict[str, str]:
    """Of each input. The twin shares all but the secret ones."""
    reset = spec.reset.lstrip("!~")
    named = {"clock": [spec.clock], "reset": [reset], "secret_inputs": spec.secret_inputs}
    for key, names in named.items():
        for name in names:
            if name not in wires.inputs:
                cause = f"{quoted(name)} is not an input of the design"
                raise InputError(cause, place=f"tag_check.{key}", fix=nearest(name, wires.inputs))
    secret = set(spec.secret_inputs)
    if spec.mac.result is not None:
        secret |= set(expressions.names_in(spec.cpu.write_data))
    free = {
        name: "$anyseq" if copy == _DUT or name in secret else in_copy(_DUT, name)
        for name in wires.inputs
    }
    return free | {spec.clock: "clk", reset: "rst" if reset == spec.reset else "!rst"}
