"""What each instruction does to the data bus and the registers, as a model of its power.

An instruction has four figures: the Hamming weight of what it loads or stores, the distance of that
from the value before it on the one data bus, the weight of the registers that it changes, and their
distance from what they held. Distances are what break masking that is right on paper: two shares
that follow each other through a register or the bus show their XOR (Balasch et al., CARDIS 2014).
The hooks share one array with Python: a header, the registers' last values, and a row each.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import unicorn
from numpy.typing import NDArray

from sidelock.captures.firmware.emulation.events import Indices, Words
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

LEAKS = ("bus weight", "bus distance", "register weight", "register distance")

_LEFT, _PC, _IS_ON, _IS_OPEN, _UNTIL, _ROWS, _ROOM, _BLOCK, _BLOCK_SIZE, _BLOCKS = range(10)
_BUS, _BUS_HIGH, _OTHERS_CHANGED, _GENERAL, _COUNT, _IDS = range(10, 16)
_SCRATCH, _WORDS, _LAST = 80, 4, 84
_HEADER = _LAST + _WORDS * 64
_AT, _IN_BLOCK, _OF_SIZE, _NUMBER, _FIGURES = range(5)
_WIDTH = _FIGURES + len(LEAKS)
_WIDE_THUMB = 0xE800  # a first halfword from this up begins an instruction of two
_KEPT_PATHS = 16


@kernel
def _weight(word: Any) -> Any:
    bits, count = np.int64(word), 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@kernel
def _close(engine: Any, state: Any) -> None:
    """Read the registers, and charge their changes to the last instruction, if it has a row."""
    weight = distance = 0
    for number in range(np.int64(state[_COUNT])):
        for word in range(_WORDS):
            state[_SCRATCH + word] = 0
        read_register(engine, state, state[_IDS + number], _SCRATCH)
        last, changes = _LAST + _WORDS * number, 0
        for word in range(_WORDS):
            changes += _weight(state[last + word] ^ state[_SCRATCH + word])
        for word in range(_WORDS if changes else 0):
            state[last + word] = state[_SCRATCH + word]
            weight += _weight(state[last + word])
        distance += changes
        if changes and state[_IS_OPEN] and number >= state[_GENERAL]:
            state[_OTHERS_CHANGED] = 1
    if state[_IS_OPEN]:
        row = _HEADER + _WIDTH * (np.int64(state[_ROWS]) - 1) + _FIGURES
        state[row + 2], state[row + 3], state[_IS_OPEN] = weight, distance, 0


@callback(ON_CODE)
def _on_block(_engine: Any, address: int, size: int, state: Any) -> None:
    state[_BLOCK], state[_BLOCK_SIZE] = address, size
    state[_BLOCKS] += 1


@callback(ON_CODE)
def _on_instruction(engine: Any, address: int, _size: int, state: Any) -> None:
    state[_PC] = address
    if not state[_LEFT]:
        stop(engine)
        return
    state[_LEFT] -= 1
    if not state[_IS_ON]:
        return
    _close(engine, state)
    if address == state[_UNTIL] or state[_ROWS] == state[_ROOM]:
        state[_IS_ON] = 0
        return
    row = _HEADER + _WIDTH * np.int64(state[_ROWS])
    state[row + _AT], state[row + _NUMBER] = address, state[_BLOCKS]
    state[row + _IN_BLOCK], state[row + _OF_SIZE] = state[_BLOCK], state[_BLOCK_SIZE]
    for figure in range(_FIGURES, _WIDTH):
        state[row + figure] = 0
    state[_ROWS] += 1
    state[_IS_OPEN] = 1


@callback(ON_MEMORY)
def _on_access(_engine: Any, _kind: int, _address: int, size: int, value: int, state: Any) -> None:
    low, high = value & (1 << 8 * min(size, 4)) - 1, value >> 32 & 0xFFFFFFFF if size > 4 else 0
    if state[_IS_OPEN]:
        row = _HEADER + _WIDTH * (np.int64(state[_ROWS]) - 1) + _FIGURES
        state[row] += _weight(low) + _weight(high)
        state[row + 1] += _weight(low ^ state[_BUS]) + _weight(high ^ state[_BUS_HIGH])
    state[_BUS], state[_BUS_HIGH] = low, high


class Activity:
    """A monitor, which measures up to `most` instructions of a stage.

    With a `trigger`, it measures from the first call of that function until it returns.
    """

    def __init__(self, machine: "Machine", most: int, trigger: str | None) -> None:
        self._machine, self._is_armed, self._has_trigger = machine, False, trigger is not None
        ids = machine.register_ids
        # Pages that are never touched cost nothing.
        state = self._state = np.zeros(_HEADER + _WIDTH * most, np.uint32)
        state[_GENERAL : _IDS + len(ids)] = (
            len(machine.image.architecture.registers),
            len(ids),
            *ids,
        )
        state[_ROOM] = most
        self._thumb_path = lru_cache(_KEPT_PATHS)(self._decoded)
        if trigger is not None:  # before our hooks, so that its first instruction is measured
            at = machine.image.code_address(trigger)
            machine.engine.hook_add(unicorn.UC_HOOK_CODE, self._on_trigger, None, at, at)
        reads = unicorn.UC_HOOK_MEM_READ_AFTER  # only then is the value known
        add_hooks(machine.engine, state, _on_block, _on_instruction, _on_access, reads)

    def _on_trigger(self, *_: object) -> None:
        if self._is_armed:
            self._is_armed = False
            back = self._machine.return_address() & ~self._machine.image.architecture.code_bit
            self._state[[_IS_ON, _UNTIL]] = 1, back

    def start(self, is_measured: bool = False) -> None:
        state = self._state
        state[[_IS_OPEN, _UNTIL, _BUS, _BUS_HIGH]] = 0
        state[_LEFT] = self._machine.target.instruction_limit
        state[_IS_ON] = is_measured and not self._has_trigger
        self._is_armed = is_measured
        if is_measured:
            state[_ROWS] = 0

    def enter(self) -> None:
        """The arguments that we set are not the doing of the instruction before."""
        self._state[_IS_OPEN] = 0
        if self._has_trigger:
            self._state[_IS_ON] = 0

    def add_stores(self, address: int, data: bytes) -> None:
        """A stub draws no power."""

    @property
    def is_exhausted(self) -> bool:
        return not self._state[_LEFT]

    @property
    def pc(self) -> int:
        return int(self._state[_PC])

    def narrow(self) -> None:
        """Stop reading the floating-point and vector registers, if none has changed so far."""
        if not self._state[_OTHERS_CHANGED]:
            self._state[_COUNT] = self._state[_GENERAL]

    def measured(self) -> tuple[Indices, Words]:
        """Each instruction's address, and its figures. One that an IT block skipped has zeros."""
        rows = self._state[_HEADER:][: _WIDTH * int(self._state[_ROWS])].reshape(-1, _WIDTH)
        addresses = rows[:, _AT].astype(np.int64)
        if not (self._machine.image.architecture.code_bit and len(rows)):
            return addresses, rows[:, _FIGURES:].copy()
        is_first = np.diff(rows[:, _NUMBER], prepend=0) != 0
        path = self._thumb_path(rows[is_first][:, [_IN_BLOCK, _OF_SIZE]].tobytes())
        places = np.searchsorted(path, np.cumsum(is_first) << 32 | addresses)
        figures = np.zeros((places[-1] + 1, len(LEAKS)), np.uint32)
        figures[places] = rows[:, _FIGURES:]
        return path[: len(figures)] & 0xFFFFFFFF, figures

    def _decoded(self, blocks: bytes) -> NDArray[np.int64]:
        """Every instruction of these blocks, under its block's number. Unicorn hides some."""
        pairs = np.frombuffer(blocks, np.uint32).reshape(-1, 2)
        distinct, order = np.unique(pairs, axis=0, return_inverse=True)
        starts = [self._instructions(*block) for block in distinct.tolist()]
        return np.concatenate([n << 32 | starts[at] for n, at in enumerate(order.ravel(), 1)])

    def _instructions(self, address: int, size: int) -> Indices:
        halfwords = np.frombuffer(self._machine.engine.mem_read(address, size), "<u2").tolist()
        found, at = [], 0
        while at < len(halfwords):
            found.append(address + 2 * at)
            at += 1 + (halfwords[at] >= _WIDE_THUMB)
        return np.array(found, np.int64)
