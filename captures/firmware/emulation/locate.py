"""From an event of a run to the variable that it touched, and the calls that led there."""

import bisect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from sidelock.captures.firmware.debug import DebugInfo, Frame, Function
from sidelock.captures.firmware.emulation.events import (
    ADDRESS,
    JUMP,
    KIND,
    PC,
    REGISTERS,
    STORE,
    VALUE,
)
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.emulation.views import REGISTER_SPACE, History

SPILLS, BRANCH, IN_REGISTERS, UNNAMED = "(spills)", "(branch)", "(registers)", "(unnamed memory)"
HEAP, OPERAND, CONDITION = "(heap)", "(operand)", "(condition)"

_COPIER = re.compile(
    r"(__aeabi_|__)?(mem(cpy|move|set|clr|cmp)[48]?|bcmp)(_(chk|sse|erms|gen|simd)\w*)?"
)
_LOOKAHEAD = 4  # a variable's stay in a stack slot begins just after the store
_debug_info = lru_cache(maxsize=1)(DebugInfo)  # an audit runs one image on several machines


class Variable(NamedTuple):
    name: str
    function: str | None
    storage: str
    """stack, spill, register, global, argument or code."""


def _is_not_rusts(frame: Frame) -> bool:
    return not (frame.file or "").startswith("/rustc/")


def _branch_in(stack: Sequence[Frame]) -> Variable:
    return Variable(BRANCH, next(filter(_is_not_rusts, stack), stack[0]).function, "code")


class Origin(NamedTuple):
    variable: Variable
    stack: tuple[Frame, ...]
    """The innermost call first."""

    @property
    def blamed(self) -> Frame:
        """The line to show: what memcpy or Rust's own library does is the doing of its caller."""
        own = (f for f in self.stack if not _COPIER.fullmatch(f.function or ""))
        return next(filter(_is_not_rusts, own), self.stack[0])


@dataclass(frozen=True, eq=False)
class Activation:
    """A call that has not returned. The outermost has no caller."""

    caller: "Activation | None"
    pc: int
    """Within the instruction that made the call."""
    registers: Sequence[int]
    """As the call left them."""
    top: int
    """The stack pointer before the call: the frame lies below."""
    resume: int = 0


class Locator:
    """Given one detailed run, it replays the calls, and places that run's events by their rows."""

    def __init__(self, machine: Machine, history: History | None = None) -> None:
        self._machine, self._general = machine, machine.image.architecture.registers
        self.debug = _debug_info(machine.image)
        self._stubs = {machine.code_address(s.function) for s in machine.target.replaced}
        if history:
            self._events = history.events
            self._jumps: list[int] = np.flatnonzero(history.kinds == JUMP).tolist()
            self._activations = self._replay()
        self._on_stack_at: dict[tuple[int, int, int], Variable] = {}
        self._callers = cache(self._find_callers)
        self._argument = cache(self._name_argument)

    def _replay(self) -> list[Activation]:
        architecture, events = self._machine.image.architecture, self._events
        jumps = events[self._jumps]
        sps = jumps[:, REGISTERS + architecture.stack_pointer]
        if architecture.link is None:  # a call's last act is to push 8 bytes, which take two rows
            pushes, pushed = events[np.array(self._jumps, np.int64) - 2], architecture.word
            is_push = (pushes[:, KIND] == STORE) & (pushes[:, ADDRESS] == sps)
            links = np.where(is_push, pushes[:, VALUE], 0)
        else:
            links, pushed = jumps[:, REGISTERS + architecture.link] >> 1 << 1, 0
        facts = np.column_stack([jumps[:, [PC, ADDRESS, VALUE]], links, sps]).tolist()
        activations: list[Activation] = []
        for row, (pc, to, after, link, sp) in zip(self._jumps, facts, strict=True):
            if not pc:
                current = Activation(None, 0, (), sp + pushed)
            elif to == current.resume and current.caller and sp >= current.top:
                current = current.caller
            elif link == after != to:
                current = Activation(
                    current, pc, events[row, REGISTERS:].tolist(), sp + pushed, after
                )
            activations.append(current)
        return activations

    def _find_callers(self, activation: Activation) -> tuple[Frame, ...]:
        frames: list[Frame] = []
        while activation.caller:
            frames += self.debug.frames(activation.pc)
            activation = activation.caller
        return tuple(frames)

    def origin(self, row: int, address: int) -> Origin:
        """Of the event in that row, which touched the address."""
        event = self._events[row].tolist()
        activation = self._activations[max(0, bisect.bisect_left(self._jumps, row) - 1)]
        return self.origin_in(activation, event[KIND], event[PC], address, event[REGISTERS:])

    def origin_in(
        self, activation: Activation, kind: int, pc: int, address: int, registers: Sequence[int]
    ) -> Origin:
        """`registers` are the low words of the general ones at the event, by DWARF number."""
        stack = (*([] if pc in self._stubs else self.debug.frames(pc)), *self._callers(activation))
        stack = stack or (Frame(None),)
        if kind == JUMP and address < REGISTER_SPACE:
            variable = _branch_in(stack)
        elif address >= REGISTER_SPACE:
            variable = self._in_register(pc, address - REGISTER_SPACE)
        elif address in self._machine.memory.stack:
            variable = self._on_stack(activation, pc, address, registers)
        else:
            variable = self._in_memory(address)
        return Origin(variable, stack)

    def origin_elsewhere(self, kind: int, pc: int, address: int) -> Origin:
        """Of an event that only other runs had, so that its callers are unknown."""
        stack = tuple(self.debug.frames(pc))
        if kind == JUMP:
            return Origin(_branch_in(stack), stack)
        if address >= REGISTER_SPACE:
            return Origin(self._in_register(pc, address - REGISTER_SPACE), stack)
        if address in self._machine.memory.stack:
            return Origin(Variable(SPILLS, stack[-1].function, "spill"), stack)
        return Origin(self._in_memory(address), stack)

    def register_left(self, span: range, number: int) -> Origin:
        """Of what a register held when a stage returned: the last event before it changed."""
        name = self._machine.register_names[number]
        names = (*self._general, *self._machine.image.architecture.float_registers)
        values = self._events[: span.stop, REGISTERS + names.index(name)]
        changes = np.flatnonzero(values[1:] != values[:-1])
        last = int(changes[-1]) + 1 if len(changes) else span.stop - 1
        stack = self.origin(last, REGISTER_SPACE + number).stack
        return Origin(Variable(name, None, "register"), stack)

    def _in_register(self, pc: int, number: int) -> Variable:
        number %= len(self._general)  # a high word is of the same variable
        for place in self.debug.function(pc).places:
            if place.operation.op_name == f"DW_OP_reg{number}" and any(pc in c for c in place.code):
                return Variable(place.name, place.function, "register")
        return Variable(IN_REGISTERS, self.debug.frames(pc)[-1].function, "register")

    def _on_stack(
        self, activation: Activation, pc: int, address: int, registers: Sequence[int]
    ) -> Variable:
        architecture = self._machine.image.architecture
        while address >= activation.top and activation.caller:
            registers = list(activation.registers)
            registers[architecture.stack_pointer] = activation.top
            pc, activation = activation.pc, activation.caller
        spot = pc, activation.top, address
        if spot not in self._on_stack_at:
            self._on_stack_at[spot] = self._in_frame(*spot, list(registers))
        return self._on_stack_at[spot]

    def _in_frame(self, pc: int, top: int, address: int, registers: list[int]) -> Variable:
        function = self.debug.function(pc)
        base = _frame_base(function, pc, registers, top)
        for place in function.places:
            start = _address(place.operation, registers, base)
            is_inside = start is not None and 0 <= address - start < place.size
            if is_inside and any(c.start - _LOOKAHEAD <= pc < c.stop for c in place.code):
                return Variable(place.name, place.function, "stack")
        return Variable(SPILLS, self.debug.frames(pc)[-1].function, "spill")

    def _in_memory(self, address: int) -> Variable:
        for buffer, area in self._machine.memory.buffers.items():
            if address in area:
                return Variable(self._argument(buffer, address - area.start), None, "argument")
        if address in self._machine.memory.heap:
            return Variable(HEAP, None, "global")
        if not (symbol := self._machine.image.symbol_at(address)):
            return Variable(UNNAMED, None, "global")
        # Compilers number their local statics, and the numbers change from build to build.
        return Variable(re.sub(r"\.\d+$", "", symbol.name), None, "global")

    def _name_argument(self, buffer: str, offset: int) -> str:
        """A buffer by the name of the parameter that it was passed as, down to the member."""
        for calls in self._machine.target.stages.values():
            for call in calls:
                function = self.debug.function(self._machine.code_address(call.function))
                pairs = zip(call.arguments, function.parameters, strict=False)
                for argument, (name, members) in pairs:
                    if argument.base == buffer and not argument.offset and name:
                        inside = [member for start, member in members if start <= offset]
                        return f"{name}->{inside[-1]}" if inside else name
        return buffer


def _frame_base(function: Function, pc: int, registers: list[int], top: int) -> int | None:
    for code, operations in function.frame_base:
        if pc in code and len(operations) == 1:
            name = operations[0].op_name
            if name == "DW_OP_call_frame_cfa":
                return top
            if (number := name.removeprefix("DW_OP_reg")).isdigit():
                return registers[int(number)] if int(number) < len(registers) else None
            return _address(operations[0], registers, None)
    return None


def _address(operation: Any, registers: list[int], base: int | None) -> int | None:
    number = operation.op_name.removeprefix("DW_OP_breg")
    if number.isdigit() and int(number) < len(registers):
        return registers[int(number)] + int(operation.args[0])
    if operation.op_name == "DW_OP_fbreg" and base is not None:
        return base + int(operation.args[0])
    return None
