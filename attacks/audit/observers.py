"""The three observers: what each is shown of a run, and where in the program that came from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.audit.matching.slots import Slots
from sidelock.attacks.audit.results import ACCESS, BUS, RESIDUE
from sidelock.captures.firmware.cache_shape import CacheShape
from sidelock.captures.firmware.emulation import views
from sidelock.captures.firmware.emulation.events import JUMP, KIND, LOAD, PC, Indices
from sidelock.captures.firmware.emulation.locate import Locator, Origin
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.emulation.views import REGISTER_SPACE, UNWRITTEN, History, View
from sidelock.captures.firmware.target import CALL, CLEANUP, SETUP

STORES = "stores"
"""The bus with no cache, which the plot of exposure needs whatever the cache."""


@dataclass(frozen=True)
class FirstEvent:
    """The event that first filled a slot; `row` is its place in the reference run, if there."""

    row: int | None
    kind: int
    pc: int
    address: int


class ObserverChannel:
    """One observer's slots in one stage."""

    def __init__(self, observer: str, stage: str, reference: History, view: View) -> None:
        self.observer, self.stage = observer, stage
        self._reference, self._view = reference, view
        self.slots = Slots(view.labels, view.values)
        self.reference_slots = len(view.labels)
        self._later: list[FirstEvent] = []

    def add(self, history: History, view: View) -> None:
        for at in self.slots.add(view.labels, view.values).tolist():
            kind, pc = history.events[view.events[at], [KIND, PC]].tolist()
            self._later.append(FirstEvent(None, kind, pc, int(view.addresses[at])))

    def source(self, slot: int) -> FirstEvent:
        if slot >= self.reference_slots:
            return self._later[slot - self.reference_slots]
        row, address = int(self._view.events[slot]), int(self._view.addresses[slot])
        if row == UNWRITTEN:
            return FirstEvent(None, LOAD, 0, address)
        kind, pc = self._reference.events[row, [KIND, PC]].tolist()
        return FirstEvent(row, kind, pc, address)

    def origin(self, slot: int, locator: Locator) -> Origin:
        source = self.source(slot)
        if self.observer == RESIDUE and source.address >= REGISTER_SPACE:
            span = self._reference.spans[self.stage]
            return locator.register_left(span, source.address - REGISTER_SPACE)
        if source.row is None:
            return locator.origin_elsewhere(source.kind, source.pc, source.address)
        return locator.origin(source.row, source.address)

    def ages(self, slots: Indices) -> Indices:
        """Numbers that put slots in the order in which they were written."""
        return self._view.events[slots] if self.observer == RESIDUE else slots

    def is_branch(self, slot: int) -> bool:
        return self.source(slot).kind == JUMP


class Observers:
    def __init__(
        self,
        machine: Machine,
        reference: History,
        cache: CacheShape | None,
        interrupts: int,
        own: Sequence[str] = (),
    ) -> None:
        self._cache, self._is_flushed = cache, interrupts > 0
        self._addresses = views.residue_addresses(
            machine.memory.addresses, len(machine.register_names)
        )
        self._writers = {
            stage: reference.last_stores(self._addresses, span.stop)
            for stage, span in reference.spans.items()
        }
        self._machine, self._results = machine, [machine.memory.buffers[name] for name in own]
        self.live = self._live_context(machine, reference)
        self.channels = {
            name: ObserverChannel(*name, reference, view)
            for name, view in self._views(reference).items()
        }

    def _live_context(self, machine: Machine, reference: History) -> dict[str, NDArray[np.bool_]]:
        """Until cleanup, what key setup left in ctx, or off the stack for the cipher to read."""

        def within(area: range) -> NDArray[np.bool_]:
            return (self._addresses >= area.start) & (self._addresses < area.stop)

        if SETUP not in reference.spans:
            return {}
        loaded, _ = reference.bytes_of(reference.rows(CALL, reference.kinds == LOAD))
        needed = within(machine.memory.buffers["ctx"]) | np.isin(self._addresses, loaded)
        needed &= ~within(machine.memory.stack) & (self._writers[SETUP] != UNWRITTEN)
        return {
            stage: needed & (writers == self._writers[SETUP])
            for stage, writers in self._writers.items()
            if stage != CLEANUP
        }

    def _views(self, history: History) -> dict[tuple[str, str], View]:
        seen = {}
        cached = self._cache and views.write_backs(history, self._cache, self._is_flushed)
        for stage, trace in history.traces.items():
            seen[BUS, stage] = cached[stage] if cached else views.stores(history, stage)
            values: NDArray[Any] = views.residue_values(trace)
            seen[RESIDUE, stage] = View(
                self._addresses, values, self._addresses, self._writers[stage]
            )
            seen[ACCESS, stage] = views.accesses(history, stage)
        if cached:
            seen[STORES, CALL] = views.stores(history, CALL)
        return seen

    def add(self, history: History) -> None:
        for name, view in self._views(history).items():
            self.channels[name].add(history, view)

    def is_result(self, channel: ObserverChannel, slots: Indices) -> NDArray[np.bool_]:
        """What is in the `own` buffers, such as a decrypted block, is the caller's to wipe."""
        found = np.zeros(len(slots), np.bool_)
        for area in self._results if channel.observer == RESIDUE else ():
            found |= (self._addresses[slots] >= area.start) & (self._addresses[slots] < area.stop)
        return found

    def unshown_residue(self, channel: ObserverChannel, tainted: Collection[int]) -> list[int]:
        """The slots at those addresses, of each store and each register in which nothing differed.

        Beside bytes that did, the rest are mostly the top of a small number.
        """
        machine, owners = self._machine, self._writers[channel.stage].copy()
        names = np.unique(machine.register_names, return_inverse=True)[1]
        owners[-len(names) :] = UNWRITTEN - 1 - names
        is_shown = np.isin(owners, owners[channel.slots.varying])
        is_open = np.isin(self._addresses, list(tainted)) & ~is_shown & (owners != UNWRITTEN)
        for each in machine.target.registers:  # what is written to these cannot be read back
            is_open[machine.memory.within(range(each.address, each.address + each.size))] = False
        slots = np.flatnonzero(is_open)
        counts = ~self.is_live(channel, slots) & ~self.is_result(channel, slots)
        return list(slots[counts].tolist())

    def is_live(self, channel: ObserverChannel, slots: Indices) -> NDArray[np.bool_]:
        if channel.observer == RESIDUE and channel.stage in self.live:
            return self.live[channel.stage][slots]
        return np.zeros(len(slots), np.bool_)


def table_offsets(values: NDArray[np.uint32], sites: Sequence[int]) -> NDArray[np.uint32]:
    """The address of the table behind each slot of addresses, to be subtracted from them.

    A table that is not aligned adds carries to its index. A slot may never show index 0, but
    among the slots of one instruction some does, and its further tables follow at even steps.
    """
    lowest, highest = values.min(axis=0).astype(np.int64), values.max(axis=0).astype(np.int64)
    _, site_of = np.unique(np.array(sites, np.int64), return_inverse=True)
    site_lowest = np.full(len(sites), 1 << 32)
    np.minimum.at(site_lowest, site_of, lowest)
    size = 1 << np.frexp(highest - lowest)[1].astype(np.int64)
    base = lowest - (lowest - site_lowest[site_of]) % size
    return np.where(highest - base < size, base, lowest).astype(np.uint32)
