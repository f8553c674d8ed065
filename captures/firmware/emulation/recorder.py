"""Every event of a run, as a trace.

The hooks share one array with Python: a header, and then the rows of the trace.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import unicorn

from sidelock.captures.firmware.emulation.events import (
    FETCH,
    JUMP,
    LOAD,
    PUSH,
    REGISTERS,
    STORE,
    Words,
)
from sidelock.captures.firmware.emulation.hooks import (
    ON_CODE,
    ON_MEMORY,
    add_hooks,
    read_register,
    stop,
)
from sidelock.harness.compiled import callback, kernel

if TYPE_CHECKING:
    from sidelock.captures.firmware.emulation.machine import Machine

# The clock counts bytes of code passed. A count of instructions would drift with the data,
# because Unicorn does not report those that a Thumb IT block skips.
_END, _ROOM, _WIDTH, _LEFT, _PC, _SP, _BLOCK, _BLOCK_SIZE, _CLOCK, _ALARM, _PERIOD = range(11)
_FETCHES, _NEXT, _SP_ID, _SHORTEST, _COUNT, _PUSHED, _IDS = range(11, 18)
_SCRATCH, _HEADER = 92, 96
_ROWS_AN_INSTRUCTION = 2  # room for accesses and jumps, on 32 bits: most instructions make neither
_MOST_ROWS = 20_000_000
_NEVER = 0xFFFFFFFF
_WRITE = unicorn.UC_MEM_WRITE


@kernel
def _read_into(engine: Any, state: Any, register: int, at: Any) -> None:
    read_register(engine, state, register, _SCRATCH)
    state[at] = state[_SCRATCH]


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
        for word in range(_SCRATCH, _HEADER):
            state[word] = 0
        _read_into(engine, state, state[_IDS + number], at + REGISTERS + number)
        for word in range(_SCRATCH + 1, _HEADER if number >= state[_COUNT] else 0):
            state[at + REGISTERS + number] ^= state[word]


@callback(ON_CODE)
def _on_block(engine: Any, address: int, size: int, state: Any) -> None:
    # By the block's end, not the last instruction seen, which may come before a skipped branch.
    end = np.int64(state[_BLOCK]) + state[_BLOCK_SIZE]
    if state[_PC]:
        state[_PC] = end - state[_SHORTEST]
    _log(engine, state, JUMP, address, 0, end)
    _read_into(engine, state, state[_SP_ID], _SP)
    state[_CLOCK] += state[_BLOCK_SIZE]
    state[_BLOCK], state[_BLOCK_SIZE], state[_NEXT] = address, size, address


@callback(ON_CODE)
def _on_instruction(engine: Any, address: int, size: int, state: Any) -> None:
    state[_PC] = address
    if not state[_LEFT]:
        stop(engine)
        return
    state[_LEFT] -= 1
    if state[_FETCHES]:
        if state[_NEXT] < address:
            _log(engine, state, FETCH, state[_NEXT], address - state[_NEXT], 0)
        _log(engine, state, FETCH, address, size, 0)
        state[_NEXT] = address + size
    if state[_CLOCK] + address - state[_BLOCK] >= state[_ALARM]:
        state[_ALARM] += state[_PERIOD]
        count = np.int64(state[_COUNT])
        for number in range(np.int64(state[_PUSHED])):
            read_register(engine, state, state[_IDS + number % count], _SCRATCH)
            _log(engine, state, PUSH, number, 4, state[_SCRATCH + number // count])


@callback(ON_MEMORY)
def _on_access(engine: Any, access: int, address: int, size: int, value: int, state: Any) -> None:
    for offset in range(0, size, 4):
        part = min(size, 4)
        bits = value >> 8 * offset & (1 << 8 * part) - 1
        kind = STORE if access == _WRITE else LOAD
        _log(engine, state, kind, np.int64(address) + offset, part, bits)


class Recorder:
    def __init__(self, machine: "Machine") -> None:
        architecture = machine.image.architecture
        registers, general = machine.register_ids, len(architecture.registers)
        self._instructions, self._registers = machine.target.instruction_limit, len(registers)
        self._rows = min(
            _ROWS_AN_INSTRUCTION * architecture.word // 4 * self._instructions + 1024, _MOST_ROWS
        )
        # Pages that are never touched cost nothing.
        self._state = np.zeros(_HEADER + self._rows * (REGISTERS + len(registers)), np.uint32)
        self._state[_SP_ID : _IDS + len(registers)] = (
            registers[architecture.stack_pointer],
            architecture.shortest_instruction,
            general,
            general * architecture.word // 4,
            *registers,
        )
        add_hooks(machine.engine, self._state, _on_block, _on_instruction, _on_access)

    def start(self, detailed: bool = False, period: int = 0, fetches: bool = False) -> None:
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
