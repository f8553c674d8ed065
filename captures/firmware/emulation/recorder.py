"""Unicorn hooks in compiled code. Python's would cost microseconds for every instruction.

The hooks share one array with Python: a header, and then the rows of the trace.

Unicorn's binding has no public way to do this: `Uc.hook_add` wraps whatever it is given in a Python
function, and keeps the user data on the Python side. So the hooks go in through the documented C
interface, which takes two of the binding's own names: its library `uclib`, and the handle `_uch`.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import unicorn
from numba import types
from unicorn.unicorn_py3.unicorn import uclib

from sidelock.captures.firmware.emulation.events import (
    FETCH,
    JUMP,
    LOAD,
    PUSH,
    REGISTERS,
    STORE,
    Words,
)
from sidelock.harness.compiled import callback, kernel

# The clock counts bytes of code passed. A count of instructions would drift with the data,
# because Unicorn does not report those that a Thumb IT block skips.
_END, _ROOM, _WIDTH, _LEFT, _PC, _SP, _BLOCK, _BLOCK_SIZE, _CLOCK, _ALARM, _PERIOD = range(11)
_FETCHES, _NEXT, _SP_ID, _COUNT, _IDS = range(11, 16)
_HEADER = 64
_ROWS_AN_INSTRUCTION = 2  # room for accesses and jumps: most instructions make neither
_NEVER = 0xFFFFFFFF
_WRITE = unicorn.UC_MEM_WRITE

for _name in ("uc_reg_read", "uc_emu_stop"):
    llvmlite.binding.add_symbol(_name, ctypes.cast(getattr(uclib, _name), ctypes.c_void_p).value)
_types: Any = types
_carray = vars(numba)["carray"]  # public, but not exported to type checkers
_read = _types.ExternalFunction("uc_reg_read", types.intc(types.voidptr, types.intc, types.uintp))
_stop = _types.ExternalFunction("uc_emu_stop", types.intc(types.voidptr))
_SHARED = _types.CPointer(types.uint32)
_ON_CODE = types.void(types.voidptr, types.uint64, types.uint32, _SHARED)
_ON_MEMORY = types.void(types.voidptr, types.intc, types.uint64, types.intc, types.int64, _SHARED)


@kernel
def _read_into(engine: Any, state: Any, register: int, at: Any) -> None:
    _read(engine, register, _carray(state, 1).ctypes.data + np.uintp(4 * at))


@kernel
def _log(engine: Any, state: Any, kind: int, address: Any, size: int, value: Any) -> None:
    at = np.int64(state[_END])
    if not state[_ROOM]:
        state[_LEFT] = 0
        return
    state[_ROOM] -= 1
    state[_END] += state[_WIDTH]
    state[at], state[at + 1], state[at + 2] = kind, state[_PC], state[_SP]
    state[at + 3], state[at + 4], state[at + 5] = address, size, value
    for number in range(np.int64(state[_WIDTH]) - REGISTERS):
        _read_into(engine, state, state[_IDS + number], at + REGISTERS + number)


@callback(_ON_CODE)
def _on_block(engine: Any, address: int, size: int, state: Any) -> None:
    # By the block's end, not the last instruction seen, which may come before a skipped branch.
    end = np.int64(state[_BLOCK]) + state[_BLOCK_SIZE]
    if state[_PC]:
        state[_PC] = end - 2
    _log(engine, state, JUMP, address, 0, end)
    _read_into(engine, state, state[_SP_ID], _SP)
    state[_CLOCK] += state[_BLOCK_SIZE]
    state[_BLOCK], state[_BLOCK_SIZE], state[_NEXT] = address, size, address


@callback(_ON_CODE)
def _on_instruction(engine: Any, address: int, size: int, state: Any) -> None:
    state[_PC] = address
    if not state[_LEFT]:
        _stop(engine)
        return
    state[_LEFT] -= 1
    if state[_FETCHES]:
        if state[_NEXT] < address:
            _log(engine, state, FETCH, state[_NEXT], address - state[_NEXT], 0)
        _log(engine, state, FETCH, address, size, 0)
        state[_NEXT] = address + size
    if state[_CLOCK] + address - state[_BLOCK] >= state[_ALARM]:
        state[_ALARM] += state[_PERIOD]
        for number in range(np.int64(state[_COUNT])):
            _read_into(engine, state, state[_IDS + number], _HEADER - 1)
            _log(engine, state, PUSH, number, 4, state[_HEADER - 1])


@callback(_ON_MEMORY)
def _on_access(engine: Any, access: int, address: int, size: int, value: int, state: Any) -> None:
    for offset in range(0, size, 4):
        part = min(size, 4)
        bits = value >> 8 * offset & (1 << 8 * part) - 1
        kind = STORE if access == _WRITE else LOAD
        _log(engine, state, kind, np.int64(address) + offset, part, bits)


class Recorder:
    def __init__(self, engine: Any, registers: Sequence[int], sp: int, instructions: int) -> None:
        self._instructions, self._registers = instructions, len(registers)
        self._rows = _ROWS_AN_INSTRUCTION * instructions + 1024
        # Pages that are never touched cost nothing.
        self._state = np.zeros(_HEADER + self._rows * (REGISTERS + len(registers)), np.uint32)
        self._state[[_SP_ID, _COUNT]] = sp, len(registers)
        self._state[_IDS : _IDS + len(registers)] = registers
        for kinds, hook in (
            (unicorn.UC_HOOK_BLOCK, _on_block),
            (unicorn.UC_HOOK_CODE, _on_instruction),
            (unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, _on_access),
        ):
            pointers = map(ctypes.c_void_p, (hook.address, self._state.ctypes.data))
            everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
            handle = ctypes.byref(ctypes.c_size_t())
            if status := uclib.uc_hook_add(engine._uch, handle, kinds, *pointers, *everywhere):
                raise RuntimeError(f"Unicorn refused a hook, with status {status}")

    def start(self, detailed: bool, period: int, fetches: bool = False) -> None:
        """Begin a trace, with an interrupt each time the clock gains `period`, unless it is 0."""
        state = self._state
        state[:_SP_ID] = 0
        state[_END], state[_ROOM], state[_LEFT] = _HEADER, self._rows, self._instructions
        state[_WIDTH] = REGISTERS + self._registers * detailed
        state[_ALARM], state[_PERIOD] = period or _NEVER, period
        if fetches:  # their rows take the room that a detailed trace's registers would
            state[_FETCHES], state[_ROOM] = 1, (len(state) - _HEADER) // int(state[_WIDTH])

    def enter(self) -> None:
        """Mark a call from outside: its first jump comes from address 0."""
        self._state[[_PC, _SP]] = 0

    def add_stores(self, address: int, data: bytes) -> None:
        """Record bytes that a stub wrote, as part of the block just begun."""
        state, width = self._state, int(self._state[_WIDTH])
        for offset, byte in enumerate(data[: state[_ROOM]]):
            at = int(state[_END])
            state[at : at + width] = state[at - width : at]
            state[at : at + REGISTERS] = STORE, state[_PC], state[_SP], address + offset, 1, byte
            state[_END] += width
            state[_ROOM] -= 1

    @property
    def is_exhausted(self) -> bool:
        return not (self._state[_LEFT] and self._state[_ROOM])

    @property
    def pc(self) -> int:
        return int(self._state[_PC])

    @property
    def clock(self) -> int:
        return int(self._state[_CLOCK]) + int(self._state[_BLOCK_SIZE])

    @property
    def instructions(self) -> int:
        return self._instructions - int(self._state[_LEFT])

    def events(self) -> Words:
        return self._state[_HEADER : self._state[_END]].reshape(-1, self._state[_WIDTH]).copy()
