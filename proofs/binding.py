"""Puts a design under a tag-check property: writes binding.svh from the manifest's mapping."""

import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

import jinja2

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.jobs import Json
from sidelock.harness.sources import Sources
from sidelock.harness.yosys import elaborate
from sidelock.proofs import expressions
from sidelock.proofs.cut_out import cut_out_unit
from sidelock.proofs.manifest import TagCheck
from sidelock.proofs.model import (
    Binding,
    Model,
    Netlist,
    compile_netlist,
    integer_parameters,
)

_BINDING = "binding.svh"
_WIDTHS = {
    "AddrBits": "cpu_address",
    "DataBits": "cpu_write_data",
    "MemAddrBits": "mem_address",
    "MemDataBits": "mem_write_data",
    "TagBits": "mem_write_tag",
    "NonceBits": "mac_nonce",
    "MacBits": "mac_data",
}
_SAME_WIDTH = {
    "cpu_read_data": "cpu_write_data",
    "mem_read_data": "mem_write_data",
    "mem_read_tag": "mem_write_tag",
    "mac_tag": "mem_write_tag",
    "mac_result": "mac_data",
}
_VECTORS = {*_WIDTHS.values(), *_SAME_WIDTH}
_TABLES = {"cpu": "cpu", "memory": "mem", "mac": "mac"}

# The properties assume things of these, so the design must have no say in them.
_ENVIRONMENT = {
    *("cpu_valid", "cpu_write", "cpu_address", "cpu_write_data", "cpu_take"),
    *("mem_ready", "mem_reply", "mem_read_data", "mem_read_tag"),
}
_UNIT_DRIVES = {"mac_key_ready", "mac_ready", "mac_done", "mac_tag", "mac_result"}
_UNIT_READS = {"mac_key_valid", "mac_nonce", "mac_data"}
_MONITOR = {"writing": "writing", "mem_waiting": "mem_waiting"}


def build_bound(
    model: Model, binding: Binding, sources: Sources, reading: Sequence[str], folder: Path
) -> Netlist:
    spec = binding.spec
    design = cut_out_unit(model, binding, sources, folder)
    invariants = binding.invariants
    text = _Binder(spec, design).render(
        twin="secrecy" in binding.property, watched="".join(sources.texts.values())
    )
    sources.texts |= {
        _BINDING: text,
        "property.svh": f'`include "{binding.property}"\n',
        "invariants.svh": f'`include "{invariants}"\n' if invariants else "",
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


class _Binder:
    def __init__(self, spec: TagCheck, design: Json) -> None:
        self._spec = spec
        self._ranges: dict[str, str] = {}
        self._constants: dict[str, str] = {}
        for name, net in design["netnames"].items():
            if not net["hide_name"]:
                self._learn(name, net)

        self._unit = spec.mac.instance + "."
        directions = {name: port["direction"] for name, port in design["ports"].items()}
        if "inout" in directions.values():
            raise InputError("a design with an inout port cannot be bound", place="tag_check.top")

        def ports(direction: str, of_unit: bool) -> list[str]:
            return [
                name
                for name in directions
                if directions[name] == direction and name.startswith(self._unit) == of_unit
            ]

        self._inputs, self._outputs = ports("input", False), ports("output", False)
        self._unit_outputs, self._unit_inputs = ports("input", True), ports("output", True)

        defaults = {
            "mem_take": "mem_waiting",
            "mac_key_valid": "0",
            "mac_public": "0",
            "alarm": "0",
        }
        given = {
            f"{prefix}_{key}": value
            for table, prefix in _TABLES.items()
            for key, value in getattr(spec, table)
            if key != "instance"
        } | {"alarm": spec.alarm}
        self._roles: dict[str, str] = {
            role: defaults[role] if value is None else value
            for role, value in given.items()
            if value is not None or role in defaults
        }

    def _learn(self, name: str, net: Json) -> None:
        bits, attributes = net["bits"], net["attributes"]
        if "parameter" in attributes or "localparam" in attributes:
            base = "sb" if net.get("signed") else "b"
            self._constants[name] = f"{len(bits)}'{base}{''.join(map(str, reversed(bits)))}"
            return
        low = net.get("offset", 0)
        ends = (low, low + len(bits) - 1)
        self._ranges[name] = "[{}:{}]".format(*(ends if net.get("upto") else reversed(ends)))
        for key, label in attributes.items():
            if value := re.fullmatch(r"enum_value_([01]+)", key):
                self._constants.setdefault(label.lstrip("\\"), f"{len(value[1])}'b{value[1]}")

    def render(self, *, twin: bool, watched: str) -> str:
        """`watched` is text that may name the design's wires, as `dut.state_q`."""
        copies = [self._copy("dut", ""), *([self._copy("twin", "twin_")] if twin else [])]
        first = copies[0]["vectors"] | copies[0]["driven"]
        settings = {name: f"$bits({{{first[role]}}})" for name, role in _WIDTHS.items()}
        settings |= self._settings()
        used = set(re.findall(r"\b(?:dut|twin)\.([\w.$]+)", f"{watched} {copies} {settings}"))
        used |= set(re.findall(r"\\(?:dut|twin)\.(\S+)", watched))
        template = resources.files("sidelock.rtl_props") / "tag_check" / f"{_BINDING}.j2"
        return (
            jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
            .from_string(template.read_text(encoding="utf-8"))
            .render(
                copies=copies,
                settings=settings,
                constants={name: self._constants[name] for name in self._constants if name in used},
                wires={
                    name: self._ranges[name]
                    for name in self._ranges
                    if name in used or name in self._inputs or name in self._unit_outputs
                },
                unit_outputs={name: self._ranges[name] for name in self._unit_outputs},
                same_widths=[
                    (first[role], first[other], f"{_key(role)} and {_key(other)} differ in width")
                    for role, other in _SAME_WIDTH.items()
                    if role in first
                ],
            )
        )

    def _settings(self) -> dict[str, str]:
        spec = self._spec
        flags = {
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
        settings = {name: str(int(value)) for name, value in flags.items()}
        scope = self._scope("dut", [])
        for name, key, value in (
            ("InvariantSlots", "slots", spec.slots or "1"),
            ("MaxWrites", "max_writes", spec.max_writes),
            ("Latency", "latency", spec.latency),
            ("AnswerWithin", "answer_within", spec.answer_within),
        ):
            settings[name] = _rewrite(key, value, scope, "a parameter of the design")
            scope[name] = name
        return settings

    def _scope(self, copy: str, wires: Sequence[str], strip: str = "") -> dict[str, str]:
        names = [*self._constants, *wires]
        return {name.removeprefix(strip): f"\\{copy}.{name} " for name in names}

    def _translate(self, role: str, copy: str) -> str:
        expression = self._roles[role]
        if role in _ENVIRONMENT:
            scope, allowed = self._scope(copy, self._inputs), "an input of the design"
        elif role in _UNIT_DRIVES:
            if not re.fullmatch(r"\s*[\w]+\s*(\[[^\]]*\]\s*)?", expression):
                raise InputError("must be a port or a slice of one", place=_key(role))
            scope, allowed = (
                self._scope(copy, self._unit_outputs, self._unit),
                "an output of the unit",
            )
        elif role in _UNIT_READS:
            scope, allowed = (
                self._scope(copy, self._unit_inputs, self._unit),
                "an input of the unit",
            )
        elif role.startswith("mac_") or role == "mem_take":
            scope = self._scope(copy, list(self._ranges)) | _MONITOR
            if role != "mem_take":
                scope |= self._scope(copy, self._unit_inputs, self._unit)
            allowed = "a wire of the design or an input of the unit"
        else:
            scope = _MONITOR | self._scope(copy, [*self._inputs, *self._outputs])
            allowed = "a port of the design"
        return _rewrite(_key(role).removeprefix("tag_check."), expression, scope, allowed)

    def _copy(self, copy: str, prefix: str) -> Json:
        roles = {role: self._translate(role, copy) for role in self._roles}
        driven = {role: roles.pop(role) for role in list(roles) if role in _UNIT_DRIVES}
        vectors = {role: roles.pop(role) for role in list(roles) if role in _VECTORS}
        outward, masked = self._outward(copy, vectors["cpu_read_data"])
        vectors["outward"] = "{" + ", ".join(outward) + "}"
        return {
            "name": copy,
            "prefix": prefix,
            "inputs": self._drivers(copy),
            "flags": roles,
            "vectors": vectors,
            "driven": driven,
            "masked": masked,
        }

    def _outward(self, copy: str, read_data: str) -> tuple[list[str], list[Json]]:
        """Every output but the CPU's read data, so that a forgotten debug port is watched too.

        A port of which the read data is only a part is watched through a masked copy.
        """
        private = set(expressions.names_in(self._roles["cpu_read_data"]))
        for role, expression in self._roles.items():
            if role != "cpu_read_data" and not role.startswith("mac_"):
                private -= set(expressions.names_in(expression))
        outward: list[str] = []
        masked: list[Json] = []
        for name in self._outputs:
            port = f"\\{copy}.{name} "
            if name not in private:
                outward.append(port)
            elif not re.search(rf"{re.escape(port)}(?! *\[)", read_data):
                wire = f"{copy}_rest_of_{name}"
                slices = re.findall(rf"{re.escape(port)} *(\[[^\[\]]*\])", read_data)
                outward.append(wire)
                masked.append(
                    {"wire": wire, "range": self._ranges[name], "port": port, "slices": slices}
                )
        return outward, masked

    def _drivers(self, copy: str) -> dict[str, str]:
        spec = self._spec
        reset = spec.reset.lstrip("!~")
        named = {"clock": [spec.clock], "reset": [reset], "secret_inputs": spec.secret_inputs}
        for key, names in named.items():
            for name in names:
                if name not in self._inputs:
                    cause = f"{quoted(name)} is not an input of the design"
                    fix = nearest(name, self._inputs)
                    raise InputError(cause, place=f"tag_check.{key}", fix=fix)
        secret = set(spec.secret_inputs)
        if spec.mac.result is not None:
            secret |= set(expressions.names_in(spec.cpu.write_data))
        free = {
            name: "$anyseq" if copy == "dut" or name in secret else f"\\dut.{name} "
            for name in self._inputs
        }
        return free | {spec.clock: "clk", reset: "rst" if reset == spec.reset else "!rst"}


def _key(role: str) -> str:
    """A role's place in the manifest."""
    for table, prefix in _TABLES.items():
        role = re.sub(f"^{prefix}_", f"{table}.", role)
    return f"tag_check.{role}"


def _rewrite(key: str, expression: str, scope: Mapping[str, str], allowed: str) -> str:
    try:
        return expressions.rewrite(expression, scope, allowed)
    except InputError as error:
        raise error.at(place=f"tag_check.{key}") from None
