"""Checks that helper code adds statements to a model, and changes nothing in it.

The model is elaborated twice, with and without the helpers, and neither netlist is optimised. Each
statement of the plain one is paired with its counterpart, and the two are followed back together
through logic, registers and memories. If cells, parameters and initial values agree all the way to
the inputs, and the pairing is one to one, every statement means the same in both. However helper
code might bring a change about, it shows here; and what no statement depends on cannot matter.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from sidelock.cnf_gen.netlist.yosys_json import Bit, Cell, Module, top_module
from sidelock.harness.sources import Sources
from sidelock.proofs.elaboration.flattening import OUTLINE, FlawError, flatten
from sidelock.proofs.elaboration.netlist import Compiled, Statement, compile_netlist, statements_of
from sidelock.proofs.model import INDUCTION

_NUMBERING = ("MEMID", "PRIORITY")
"""Parameters that depend on how much else has been read."""
_QUANTIFIERS = ("$allconst", "$allseq")
_PROMPT_CODE = "the code for the quick search"


def compile_with_helpers(
    sources: Sources,
    plain: Sequence[str],
    helped: Sequence[str],
    define: str,
    folder: Path,
    chosen: Iterable[str] = (),
) -> Compiled:
    """As compile_netlist for the commands `helped`, which must differ from `plain` by helpers.

    Under INDUCTION these may assert, and under PROMPT assume. They may also drive the wires that
    are `chosen`, where the plain model leaves them undriven.
    """
    flatten(sources, plain, folder, [], outline=True)
    before, used_slang = top_module(folder / OUTLINE), sources.uses_slang
    netlist = compile_netlist(sources, helped, folder, outline=True)
    after = top_module(folder / OUTLINE)
    if sources.uses_slang != used_slang:  # two front ends never give the very same cells
        flatten(sources, plain, folder, [], outline=True)
        before = top_module(folder / OUTLINE)

    is_induction = define == INDUCTION
    pairing = _Pairing(before, after, "the helper code" if is_induction else _PROMPT_CODE)
    pairing.leave_open(name for name in chosen if name in before.wires)
    for one, other in _counterparts(before, after, is_induction):
        pairing.follow(one, other)
    pairing.check_the_rest()
    return netlist


def _counterparts(
    before: Module, after: Module, is_induction: bool
) -> list[tuple[Statement, Statement]]:
    plain, helped = _by_origin(before), _by_origin(after)
    if not any(kind == "assert" for kind, _, _ in plain):
        raise FlawError("there is no assertion to prove")
    pairs: list[tuple[Statement, Statement]] = []
    for origin in {**plain, **helped}:
        kind, ones, others = origin[0], plain.get(origin, []), helped.get(origin, [])
        added, lost = others[len(ones) :], ones[len(others) :]
        if is_induction and added and kind == "assume":
            raise FlawError(f"the invariants may only assert, but {added[0].place} assumes")
        if is_induction and lost and kind == "assert":
            raise FlawError(f"the assertion at {lost[0].place} is left out of the induction")
        if not is_induction and (changed := lost or (added if kind != "assume" else [])):
            raise FlawError(f"{_PROMPT_CODE} may only assume, but changes {changed[0].place}")
        if not is_induction or kind != "cover":
            pairs += zip(ones, others, strict=False)
    return pairs


def _by_origin(graph: Module) -> dict[tuple[str, str, str], list[Statement]]:
    """Those of one kind, source and instance, in order. A loop makes several."""
    groups = defaultdict[tuple[str, str, str], list[Statement]](list)
    for each in sorted(
        statements_of(graph), key=lambda each: list(map(int, re.findall(r"\d+", each.name)))
    ):
        # A helper's generate block shifts the numbers of those that have no name.
        groups[each.kind, each.source, re.sub(r"genblk\d+", "", each.instance)].append(each)
    return groups


class _Side:
    def __init__(self, graph: Module) -> None:
        self.graph, self.initial = graph, graph.initial_values()
        self.contents: dict[str, list[str]] = defaultdict(list)
        """The cells that initialise or write each memory, in order of priority."""
        for name in sorted(graph.cells, key=self._rank):
            cell = graph.cells[name]
            if cell.type.startswith(("$meminit", "$memwr")):
                self.contents[cell.parameters["MEMID"]].append(name)

    def _rank(self, name: str) -> tuple[str, int]:
        cell = self.graph.cells[name]
        order = cell.parameters.get("PORTID") or cell.parameters.get("PRIORITY") or "0"
        return cell.type, int(order, 2)

    def shape(self, memory: str) -> list[int]:
        found = self.graph.memories[memory.removeprefix("\\")]
        return [found.width, found.start_offset, found.size, len(self.contents[memory])]


class _Pairing:
    def __init__(self, before: Module, after: Module, culprit: str) -> None:
        self._one, self._other, self._culprit = _Side(before), _Side(after), culprit
        named = [name for name in reversed(before.wires) if "_witness_" not in name]
        self._names = {bit: name for name in named for bit in before.wires[name]}
        self._open: set[Bit] = set()
        self._forward: dict[tuple[str, str], str] = {}
        self._backward: dict[tuple[str, str], str] = {}
        self._pending: list[tuple[str, str, str]] = []
        """Paired cells that are yet to be compared, each with the nearest name."""

    def leave_open(self, wires: Iterable[str]) -> None:
        graph = self._one.graph
        self._open = set(filter(graph.is_undriven, graph.bits(wires)))

    def follow(self, one: Statement, other: Statement) -> None:
        self._pair_cells(one.name, other.name, f"the statement at {one.place}")
        while self._pending:
            self._compare_cells(*self._pending.pop())

    def check_the_rest(self) -> None:
        """Of what only helpers read, nothing may constrain the solver or change its question."""
        graph = self._other.graph
        for name, cell in graph.cells.items():
            is_foreign = cell.type in _QUANTIFIERS or not re.fullmatch(r"\$\w+", cell.type)
            if is_foreign and ("cell", name) not in self._backward:
                raise FlawError(f"{self._culprit} may not use {cell.type}")
        for name, net in graph.nets.items():
            # SymbiYosys assumes a value for such a wire.
            if "replaced_by_gclk" in net.attributes:
                raise self._change(f"an attribute of {name}")

    def _change(self, what: str) -> FlawError:
        return FlawError(f"{self._culprit} may not change the design, but changes {what}")

    def _is_new_pair(self, kind: str, one: str, other: str, near: str) -> bool:
        is_new = (kind, one) not in self._forward
        partner = self._forward.setdefault((kind, one), other)
        if partner != other or self._backward.setdefault((kind, other), one) != one:
            raise self._change(near)
        return is_new

    def _pair_cells(self, one: str, other: str, near: str) -> None:
        if self._is_new_pair("cell", one, other, near):
            self._pending.append((one, other, near))

    def _compare_cells(self, one: str, other: str, near: str) -> None:
        cell, counterpart = self._one.graph.cells[one], self._other.graph.cells[other]
        if _signature(cell) != _signature(counterpart):
            raise self._change(near)
        for port, bits in cell.ports("input").items():
            for pair in zip(bits, counterpart.connections[port], strict=True):
                self._compare_bits(*pair, near)
        if "MEMID" in cell.parameters:
            self._compare_memories(cell.parameters["MEMID"], counterpart.parameters["MEMID"])

    def _compare_memories(self, one: str, other: str) -> None:
        near = "the contents of " + one.removeprefix("\\")
        if self._is_new_pair("memory", one, other, near):
            if self._one.shape(one) != self._other.shape(other):
                raise self._change(near)
            for pair in zip(self._one.contents[one], self._other.contents[other], strict=True):
                self._pair_cells(*pair, near)

    def _compare_bits(self, one: Bit, other: Bit, near: str) -> None:
        if one in self._open:
            return
        if isinstance(one, str):
            if one != other:
                raise self._change(near)
            return
        before, after, near = self._one, self._other, self._names.get(one, near)
        if before.initial.get(one, {}).keys() != after.initial.get(other, {}).keys():
            raise self._change(f"the initial value of {near}")
        pin, counterpart = before.graph.drivers.get(one), after.graph.drivers.get(other)
        if pin and counterpart and pin[1:] == counterpart[1:]:
            self._pair_cells(pin.cell, counterpart.cell, near)
        elif pin or counterpart or isinstance(other, str):
            raise self._change(near)
        elif before.graph.inputs.get(one) != after.graph.inputs.get(other):
            raise self._change(f"the input {near}")


def _signature(cell: Cell) -> tuple[str, dict[str, str], dict[str, int]]:
    parameters = {key: value for key, value in cell.parameters.items() if key not in _NUMBERING}
    return cell.type, parameters, {port: len(bits) for port, bits in cell.connections.items()}
