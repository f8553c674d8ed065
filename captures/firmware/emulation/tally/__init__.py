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

from sidelock.captures.firmware.emulation.attach import attach
from sidelock.captures.firmware.emulation.events import Words
from sidelock.captures.firmware.emulation.locate import Activation
from sidelock.captures.firmware.emulation.tally import layout
from sidelock.harness.errors import InputError

if TYPE_CHECKING:
    from sidelock.captures.firmware.emulation.machine import Machine

_HOOKS = {
    "on_block": unicorn.UC_HOOK_BLOCK,
    "on_instruction": unicorn.UC_HOOK_CODE,
    "on_access": unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE,
}


class StoreSite(NamedTuple):
    """As it was the first time that it stored."""

    activation: Activation
    pc: int
    address: int
    registers: list[int]


class Tally:
    """A monitor. Stores to the `public` buffers are left out of the digests."""

    def __init__(self, machine: "Machine", public: list[str]) -> None:
        self._machine, self.limit = machine, machine.target.instruction_limit
        architecture, memory = machine.image.architecture, machine.memory
        ids = machine.register_ids[: len(architecture.registers)]
        areas = _areas(machine, [memory.buffers[name] for name in public])
        self._bytes = sum(size for _, size in memory.writable)
        readers, room = (
            layout.AREAS + areas.size,
            self._bytes + layout.HEADER,
        )  # an access may run off the end
        # Pages that are never touched cost nothing.
        state = self._state = np.zeros(readers + 2 * room, np.uint32)
        state[layout.AREAS : readers] = areas.ravel()
        self._readers = state[readers:][: self._bytes]
        self._writers = state[readers + room :][: self._bytes]
        self._table = state[layout.TABLE : layout.AREAS].reshape(-1, layout.WIDTH)
        link = architecture.link
        state[layout.SP_ID : layout.IDS + len(ids)] = (
            *(ids[architecture.stack_pointer], ids[link or 0], architecture.word * (link is None)),
            *(len(ids), len(areas), readers, readers + room, *ids),
        )
        state[layout.SITES], state[layout.AREA] = 1, layout.AREAS
        self._activation = cache(self._find_activation)
        for name, kinds in _HOOKS.items():
            attach(machine.engine, kinds, f"{__name__}.hooks", name, state.ctypes.data)

    def start(self, stage: int | None = None) -> None:
        """`stage` counts from 0 in each run."""
        state = self._state
        state[layout.LEFT], state[layout.STAGE] = self.limit, 0 if stage is None else 1 << stage
        if stage is not None:
            state[layout.STAMP] += 1
        if stage == 0:
            self._first_stamp = int(state[layout.STAMP])
        self._table[: state[layout.SITES], layout.DIGEST : layout.BYTES + 1] = 0

    def enter(self) -> None:
        self._state[[layout.PC, layout.AFTER, layout.DEPTH]] = 0

    def add_stores(self, address: int, data: bytes) -> None:
        """They are random, so no site is to blame for them."""
        self._writers[self._machine.memory.within(range(address, address + len(data)))] = 0

    @property
    def is_exhausted(self) -> bool:
        if self._state[layout.IS_FULL]:
            fix = "Audit its parts one at a time."
            raise InputError(f"it stores from more than {layout.MAX_SITES:,} places", fix=fix)
        return not self._state[layout.LEFT]

    @property
    def pc(self) -> int:
        return int(self._state[layout.PC])

    @property
    def instructions(self) -> int:
        return self.limit - int(self._state[layout.LEFT])

    def digests(self) -> tuple[NDArray[np.uint64], Words]:
        """For each site in this stage: its digest, and the bytes that it stored."""
        rows = self._table[: self._state[layout.SITES]]
        digests = (
            rows[:, layout.DIGEST_HIGH].astype(np.uint64) << np.uint64(32) | rows[:, layout.DIGEST]
        )
        return digests, rows[:, layout.BYTES].copy()

    def writers(self, places: Any) -> tuple[Words, NDArray[np.int8]]:
        """For these bytes of a dump: the site that last wrote each in this run, and its stage.

        They are 0 and less than 0 for a byte that this run has not written.
        """
        marks = self._writers[places]
        sites, stages = np.zeros(len(marks), np.uint32), np.full(len(marks), -1, np.int8)
        written = np.flatnonzero(marks >= self._first_stamp << layout.SITE_BITS)
        sites[written] = marks[written] & layout.MAX_SITES - 1
        stages[written] = (marks[written] >> layout.SITE_BITS) - self._first_stamp
        return sites, stages

    def was_read(self, places: Any, stage: int) -> NDArray[np.bool_]:
        """Whether that stage read each of these bytes of a dump, in any run."""
        return np.asarray(self._readers[places] >> stage & 1 != 0)

    def site_addresses(self) -> Words:
        """Each site's instruction."""
        return self._table[: self._state[layout.SITES], layout.AT]

    def site(self, number: int) -> StoreSite:
        row = self._table[number].tolist()
        return StoreSite(
            self._activation(row[layout.CALLER]),
            row[layout.AT],
            row[layout.ADDRESS],
            row[layout.REGISTERS :],
        )

    def _find_activation(self, call: int) -> Activation:
        chain = []
        while call:
            chain.append(self._table[call].tolist())
            call = chain[-1][layout.CALLER]
        found = Activation(None, 0, (), self._machine.top_of_stack)
        for row in reversed(chain):
            found = Activation(found, row[layout.AT], row[layout.REGISTERS :], row[layout.ADDRESS])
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
            memory.place(start) if memory.is_writable(start, 1) else layout.UNWRITABLE,
            any(start in area for area in public),
        )
        for start, end in itertools.pairwise(cuts)
    ]
    return np.array(rows, np.uint32)
