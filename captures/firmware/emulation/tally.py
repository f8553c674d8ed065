"""A run of any length in fixed memory: for each site that stores, a digest of what it stored.

A site is an instruction, the calls that led to it, and the buffer or variable that it wrote. Two
runs that differ only in their secrets give a site the same digest unless what it stores depends on
them. Each writable byte also remembers the site that wrote it last, and the stages that read it.
Only the last few calls tell sites apart, so that recursion cannot make their number grow with the
run. Sites keep their numbers from run to run. The hooks share one array with Python.
"""

import itertools
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import unicorn
from numpy.typing import NDArray

from sidelock.captures.firmware.emulation.events import Words
from sidelock.captures.firmware.emulation.hooks import (
    ON_CODE,
    ON_MEMORY,
    add_hooks,
    read_register,
    stop,
)
from sidelock.captures.firmware.emulation.locate import Activation
from sidelock.harness.compiled import callback, kernel
from sidelock.harness.errors import InputError

if TYPE_CHECKING:
    from sidelock.captures.firmware.emulation.machine import Machine

_LEFT, _PC, _AFTER, _DEPTH, _PUSHED, _AREA, _SITES, _STAMP, _STAGE, _IS_FULL = range(10)
_SP_ID, _LINK_ID, _RETURN_BYTES, _COUNT, _AREA_COUNT, _READERS, _WRITERS, _IDS = range(10, 18)
_SCRATCH, _HEADER = 62, 64
_SITE_BITS = 17  # a writer is a site's number, under the stamp of the stage that it wrote in
_MAX_SITES, _MAX_DEPTH = 1 << _SITE_BITS, 1 << 16
# A site's columns. Site 0 stands for none.
_KEY, _KEY_HIGH, _DIGEST, _DIGEST_HIGH, _BYTES, _AT, _ADDRESS, _CALLER, _REGISTERS = range(9)
_WIDTH = _REGISTERS + 32
_CALL_SITE, _RESUME, _TOP, _PATH, _FRAME = range(5)
_START, _STOP, _PLACE, _IS_PUBLIC, _AREA_WIDTH = range(5)
_UNWRITABLE = 0xFFFFFFFF
_STACK = _HEADER
_SLOTS = _STACK + _FRAME * _MAX_DEPTH
_TABLE = _SLOTS + 2 * _MAX_SITES
_AREAS = _TABLE + _WIDTH * _MAX_SITES
_PATH_SHIFT = 8  # each call pushes the older ones up its path, which so keeps the last four
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_WRITE = unicorn.UC_MEM_WRITE


@kernel
def _mixed(digest: Any, value: Any) -> Any:
    product = (np.uint64(digest) ^ np.uint64(value)) * _MIXER
    return product ^ product >> _HALF


@kernel
def _site(engine: Any, state: Any, kind: Any, address: Any) -> Any:
    """The number of the present instruction's site of this kind. A new one keeps the registers."""
    frame = _STACK + _FRAME * np.int64(state[_DEPTH])
    key = _mixed(_mixed(_mixed(state[frame + _PATH], state[frame + _TOP] << 32), state[_PC]), kind)
    low, high = np.uint32(key), np.uint32(key >> _HALF)
    slot = np.int64(high) & 2 * _MAX_SITES - 1
    while state[_SLOTS + slot] != 0:
        site = np.int64(state[_SLOTS + slot])
        if state[_TABLE + _WIDTH * site] == low and state[_TABLE + _WIDTH * site + 1] == high:
            return site
        slot = slot + 1 & 2 * _MAX_SITES - 1
    site = np.int64(state[_SITES])
    if site == _MAX_SITES:
        state[_IS_FULL] = 1
        return np.int64(0)
    state[_SITES], state[_SLOTS + slot], row = site + 1, site, _TABLE + _WIDTH * site
    state[row + _KEY], state[row + _KEY_HIGH] = low, high
    state[row + _AT], state[row + _ADDRESS] = state[_PC], address
    state[row + _CALLER] = state[frame + _CALL_SITE]
    for number in range(np.int64(state[_COUNT])):
        read_register(engine, state, state[_IDS + number], _SCRATCH)
        state[row + _REGISTERS + number] = state[_SCRATCH]
    return site


@kernel
def _area(state: Any, address: Any) -> Any:
    at = np.int64(state[_AREA])
    if not state[at + _START] <= address <= state[at + _STOP]:
        low, high = np.int64(0), np.int64(state[_AREA_COUNT])
        while high - low > 1:
            middle = (low + high) // 2
            if state[_AREAS + _AREA_WIDTH * middle] <= address:
                low = middle
            else:
                high = middle
        at = np.int64(_AREAS + _AREA_WIDTH * low)
        state[_AREA] = at
    return at


@callback(ON_CODE)
def _on_block(engine: Any, address: int, size: int, state: Any) -> None:
    after, pushed, depth = state[_AFTER], state[_PUSHED], np.int64(state[_DEPTH])
    frame = _STACK + _FRAME * depth
    state[_AFTER], state[_PUSHED] = address + size, 0
    if not after or address == after:
        return
    if depth and address == state[frame + _RESUME]:
        read_register(engine, state, state[_SP_ID], _SCRATCH)
        if state[_SCRATCH] >= state[frame + _TOP]:
            state[_DEPTH] = depth - 1
            return
    if not state[_RETURN_BYTES]:
        read_register(engine, state, state[_LINK_ID], _SCRATCH)
        pushed = state[_SCRATCH] >> 1 << 1
    if pushed == after and depth + 1 < _MAX_DEPTH:
        read_register(engine, state, state[_SP_ID], _SCRATCH)
        top, inner = state[_SCRATCH] + state[_RETURN_BYTES], frame + _FRAME
        state[inner + _CALL_SITE] = _site(engine, state, np.int64(0), np.int64(top))
        state[inner + _RESUME], state[inner + _TOP] = after, top
        state[inner + _PATH] = state[frame + _PATH] << _PATH_SHIFT ^ np.uint32(_mixed(0, after))
        state[_DEPTH] = depth + 1


@callback(ON_CODE)
def _on_instruction(engine: Any, address: int, _size: int, state: Any) -> None:
    state[_PC] = address
    if state[_LEFT]:
        state[_LEFT] -= 1
    else:
        stop(engine)


@callback(ON_MEMORY)
def _on_access(engine: Any, access: int, address: int, size: int, value: int, state: Any) -> None:
    at = np.int64(address)
    area = _area(state, at)
    if state[area + _PLACE] == _UNWRITABLE or at >> 32:
        return
    place = np.int64(state[area + _PLACE]) + at - np.int64(state[area + _START])
    if access != _WRITE:
        for offset in range(size):
            state[np.int64(state[_READERS]) + place + offset] |= state[_STAGE]
        return
    state[_PUSHED] = value
    site = _site(engine, state, area, at)
    for offset in range(size):
        state[np.int64(state[_WRITERS]) + place + offset] = state[_STAMP] << _SITE_BITS | site
    if not state[area + _IS_PUBLIC]:
        row = _TABLE + _WIDTH * site
        digest = np.uint64(state[row + _DIGEST_HIGH]) << _HALF | np.uint64(state[row + _DIGEST])
        bits = np.uint64(value) << np.uint64(64 - 8 * min(size, 8))
        digest = _mixed(_mixed(digest, bits), 1)
        state[row + _DIGEST], state[row + _DIGEST_HIGH] = np.uint32(digest), digest >> _HALF
        state[row + _BYTES] += size


class StoreSite(NamedTuple):
    """As it was the first time that it stored."""

    activation: Activation
    pc: int
    address: int
    registers: list[int]


class Tally:
    """A monitor. Stores to the `public` buffers are left out of the digests."""

    def __init__(self, machine: "Machine", public: list[str]) -> None:
        self._machine, self._limit = machine, machine.target.instruction_limit
        architecture, memory = machine.image.architecture, machine.memory
        ids = machine.register_ids[: len(architecture.registers)]
        areas = _areas(machine, [memory.buffers[name] for name in public])
        self._bytes = sum(size for _, size in memory.writable)
        readers, room = _AREAS + areas.size, self._bytes + _HEADER  # an access may run off the end
        # Pages that are never touched cost nothing.
        state = self._state = np.zeros(readers + 2 * room, np.uint32)
        state[_AREAS:readers] = areas.ravel()
        self._readers = state[readers:][: self._bytes]
        self._writers = state[readers + room :][: self._bytes]
        self._table = state[_TABLE:_AREAS].reshape(-1, _WIDTH)
        link = architecture.link
        state[_SP_ID : _IDS + len(ids)] = (
            *(ids[architecture.stack_pointer], ids[link or 0], architecture.word * (link is None)),
            *(len(ids), len(areas), readers, readers + room, *ids),
        )
        state[_SITES], state[_AREA] = 1, _AREAS
        self._activation = cache(self._find_activation)
        add_hooks(machine.engine, state, _on_block, _on_instruction, _on_access)

    def start(self, stage: int | None = None) -> None:
        """`stage` counts from 0 in each run."""
        state = self._state
        state[_LEFT], state[_STAGE] = self._limit, 0 if stage is None else 1 << stage
        if stage is not None:
            state[_STAMP] += 1
        if stage == 0:
            self._first_stamp = int(state[_STAMP])
        self._table[: state[_SITES], _DIGEST : _BYTES + 1] = 0

    def enter(self) -> None:
        self._state[[_PC, _AFTER, _DEPTH]] = 0

    def add_stores(self, address: int, data: bytes) -> None:
        """They are random, so no site is to blame for them."""
        self._writers[self._machine.memory.within(range(address, address + len(data)))] = 0

    @property
    def is_exhausted(self) -> bool:
        if self._state[_IS_FULL]:
            fix = "Audit its parts one at a time."
            raise InputError(f"it stores from more than {_MAX_SITES:,} places", fix=fix)
        return not self._state[_LEFT]

    @property
    def pc(self) -> int:
        return int(self._state[_PC])

    @property
    def instructions(self) -> int:
        return self._limit - int(self._state[_LEFT])

    def digests(self) -> tuple[NDArray[np.uint64], Words]:
        """For each site in this stage: its digest, and the bytes that it stored."""
        rows = self._table[: self._state[_SITES]]
        digests = rows[:, _DIGEST_HIGH].astype(np.uint64) << _HALF | rows[:, _DIGEST]
        return digests, rows[:, _BYTES].copy()

    def writers(self, places: Any) -> tuple[Words, NDArray[np.int64]]:
        """For these bytes of a dump: the site that last wrote each in this run, and its stage.

        They are 0 and less than 0 for a byte that this run has not written.
        """
        marks = self._writers[places]
        stages = (marks >> _SITE_BITS).astype(np.int64) - self._first_stamp
        return np.where(stages >= 0, marks & _MAX_SITES - 1, 0).astype(np.uint32), stages

    def was_read(self, places: Any, stage: int) -> NDArray[np.bool_]:
        """Whether that stage read each of these bytes of a dump, in any run."""
        return np.asarray(self._readers[places] >> stage & 1 != 0)

    def site_addresses(self) -> Words:
        """Each site's instruction."""
        return self._table[: self._state[_SITES], _AT]

    def site(self, number: int) -> StoreSite:
        row = self._table[number].tolist()
        return StoreSite(self._activation(row[_CALLER]), row[_AT], row[_ADDRESS], row[_REGISTERS:])

    def _find_activation(self, call: int) -> Activation:
        chain = []
        while call:
            chain.append(self._table[call].tolist())
            call = chain[-1][_CALLER]
        found = Activation(None, 0, (), self._machine.top_of_stack)
        for row in reversed(chain):
            found = Activation(found, row[_AT], row[_REGISTERS:], row[_ADDRESS])
        return found


def _areas(machine: "Machine", public: list[range]) -> Words:
    """The whole address space, cut at the ends of each writable region, buffer and variable."""
    memory = machine.memory
    regions = [range(start, start + size) for start, size in memory.writable]
    symbols = (s for s in machine.image.symbols if not s.is_function and s.size)
    variables = [range(s.address, s.address + s.size) for s in symbols]
    named = [*regions, *memory.buffers.values(), memory.stack]
    named += (area for area in variables if memory.is_writable(area.start, len(area)))
    cuts = sorted({0, 1 << 32, *(end for area in named for end in (area.start, area.stop))})
    rows = [
        (
            start,
            end - 1,
            memory.place(start) if memory.is_writable(start, 1) else _UNWRITABLE,
            any(start in area for area in public),
        )
        for start, end in itertools.pairwise(cuts)
    ]
    return np.array(rows, np.uint32)
