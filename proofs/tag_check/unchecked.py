"""The outputs by which memory's data might leave before its check, for unchecked.svh to watch.

`soundness` judges only what is released on the CPU's bus. A debug port or a prefetch port could
hand forged data on all the same. An output that the data cannot reach by wiring needs no proof.
"""

import re

from sidelock.cnf_gen.netlist.yosys_json import Module
from sidelock.proofs.manifest.tables import TagCheck, Transaction
from sidelock.proofs.tag_check import roles
from sidelock.proofs.tag_check.wires import DUT, TWIN, Wires, in_copy


def sources(spec: TagCheck, wires: Wires) -> list[str]:
    """The inputs that bring memory's data."""
    return [name for name in wires.inputs if name in roles.names_in_roles(spec, ["mem_read_data"])]


def exits(spec: TagCheck, graph: Module, wires: Wires) -> dict[str, list[str]]:
    """The outputs that the data may reach and that are not all mapped, each with its mapped slices.

    What goes back to memory does not count, since memory is not trusted anyway.
    """
    given = {role: text for role, text in roles.expressions_of(spec).items() if "mac_" not in role}
    to_memory = roles.names_in_roles(spec, [role for role in given if role.startswith("mem_")])
    mapped = " ; ".join(roles.translate(role, text, wires, DUT) for role, text in given.items())
    reached = graph.fan_out(graph.bits(sources(spec, wires)))
    found = {}
    for name in wires.outputs:
        slices = re.findall(rf"{re.escape(in_copy(DUT, name))} *(\[[^\[\]]*\])?", mapped)
        if name not in to_memory and all(slices) and not reached.isdisjoint(graph.wires[name]):
            found[name] = slices
    return found


def signals(spec: TagCheck, graph: Module, wires: Wires) -> tuple[str, list[Transaction]]:
    """An assertion for each exit, and the rows that show it in a counterexample."""
    lines, rows = [], []
    for name, slices in exits(spec, graph, wires).items():
        label, span = re.sub(r"\W", "_", name), wires.ranges[name]
        one, other, differs = f"{label}_run1", f"{label}_run2", f"{label}_differs"
        lines += [
            f"(* keep *) logic {span} {one}, {other};",
            "always_comb begin",
            f"  {{{one}, {other}}} = {{{in_copy(DUT, name)}, {in_copy(TWIN, name)}}};",
            *(f"  {{{one}{each}, {other}{each}}} = '0;" for each in slices),
            "end",
            f"(* keep *) wire {differs} = !rst && {one} != {other};",
            f"always_comb {label}_shows_no_unchecked_data : assert (!{differs});",
        ]
        rows.append(Transaction(name=f"{name} differs", when=differs, show=[one, other]))
    return "\n".join(lines), rows
