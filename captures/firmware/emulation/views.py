"""What each observer sees of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.firmware.cache_shape import CacheShape
from sidelock.captures.firmware.emulation.events import (
    ADDRESS,
    CONTEXT,
    KIND,
    LOAD,
    PC,
    PUSH,
    SIZE,
    STORE,
    VALUE,
    Indices,
    Words,
)
from sidelock.captures.firmware.emulation.machine import StageTrace

UNWRITTEN = -1
REGISTER_SPACE = 1 << 32
"""Added to a register's number, to give it an address that no memory has."""


@dataclass(frozen=True)
class View:
    """Values, each with a label. The nth value with some label is the same thing in every run.

    `events` says which row of the run's History produced each value.
    """

    labels: Indices
    values: NDArray[Any]
    addresses: Indices
    events: Indices

    def where(self, kept: NDArray[np.bool_]) -> "View":
        return View(self.labels[kept], self.values[kept], self.addresses[kept], self.events[kept])


def _joined(first: View, second: View) -> View:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return View(*map(np.concatenate, pairs))


class History:
    """The events of all of a run's stages, in one array."""

    def __init__(self, traces: Mapping[str, StageTrace]) -> None:
        self.traces = traces
        self.events: Words = np.concatenate([trace.events for trace in traces.values()])
        self.kinds = np.ascontiguousarray(self.events[:, KIND])
        self.spans: dict[str, range] = {}
        start = 0
        for stage, trace in traces.items():
            self.spans[stage] = range(start, start + len(trace.events))
            start += len(trace.events)

    def rows(self, stage: str, wanted: NDArray[np.bool_]) -> Indices:
        span = self.spans[stage]
        return np.flatnonzero(wanted[span.start : span.stop]) + span.start

    def column(self, column: int, rows: Indices) -> Indices:
        return self.events[:, column][rows].astype(np.int64)

    def bytes_of(self, rows: Indices) -> tuple[Indices, Indices]:
        """The address of each byte that these accesses touched, and its row."""
        which, offsets = np.nonzero(np.arange(4) < self.column(SIZE, rows)[:, None])
        return self.column(ADDRESS, rows)[which] + offsets, rows[which]

    @cached_property
    def _writes(self) -> Indices:
        addresses, rows = self.bytes_of(np.flatnonzero(self.kinds == STORE))
        return np.sort(np.append(addresses << 30 | rows, -1))

    def last_stores(self, addresses: Indices, before: Indices | int) -> Indices:
        """The row that last wrote each byte before the given rows, or UNWRITTEN."""
        found = self._writes[np.searchsorted(self._writes, addresses << 30 | before) - 1]
        return np.where(found >> 30 == addresses, found & (1 << 30) - 1, UNWRITTEN)


def _by_instruction(history: History, rows: Indices, column: int) -> View:
    labels = history.column(PC, rows) << 31 ^ history.column(CONTEXT, rows)
    addresses = history.column(ADDRESS, rows)
    return View(labels, history.events[:, column][rows], addresses, rows)


def stores(history: History, stage: str) -> View:
    return _by_instruction(history, history.rows(stage, history.kinds == STORE), VALUE)


def accesses(history: History, stage: str) -> View:
    """The address of every load, store and basic block."""
    view = _by_instruction(history, history.rows(stage, history.kinds != PUSH), ADDRESS)
    view.labels[:] ^= history.kinds[view.events].astype(np.int64) << 29
    return view


def residue_addresses(memory: Indices, registers: int) -> Indices:
    return np.concatenate([memory, REGISTER_SPACE + np.arange(registers)])


def residue_values(trace: StageTrace) -> Words:
    return np.concatenate([trace.memory, trace.registers])


def write_backs(history: History, shape: CacheShape, flushed: bool) -> dict[str, View]:
    """Each stage's bus behind a cache: the bytes of dirty lines, and the registers pushed.

    If `flushed`, the cache is emptied at each interrupt and when a stage ends.
    """
    from sidelock.captures.firmware.emulation import cache

    model, views = cache.WriteBackCache(shape), {}
    kinds, is_first = history.kinds, history.events[:, ADDRESS] == 0
    is_interrupt = (kinds == PUSH) & is_first & flushed
    for stage, span in history.spans.items():
        rows = history.rows(stage, (kinds == LOAD) | (kinds == STORE) | is_interrupt)
        first = history.column(ADDRESS, rows)
        last = first + history.column(SIZE, rows) - 1
        straddling = np.flatnonzero(first // shape.line != last // shape.line)
        first = np.insert(first, straddling, last[straddling])
        rows = np.insert(rows, straddling, rows[straddling])
        operations = np.where(kinds[rows] == PUSH, cache.FLUSH, kinds[rows] == STORE)
        if flushed:
            rows, first = np.append(rows, span.stop), np.append(first, 0)
            operations = np.append(operations, cache.FLUSH)
        traffic = model.feed(first, operations.astype(np.uint8))
        # Evictions shift with the data, so they are counted apart from the flushes.
        is_flush = operations == cache.FLUSH
        epochs = 2 * np.cumsum(is_flush)[traffic.causes] + is_flush[traffic.causes]
        addresses = (traffic.lines[:, None] + np.arange(shape.line)).ravel()
        writers = history.last_stores(addresses, np.repeat(rows[traffic.causes], shape.line))
        shifts = 8 * (addresses - history.column(ADDRESS, writers)) & 31
        values = (history.column(VALUE, writers) >> shifts & 0xFF).astype(np.uint32)
        labels = np.repeat(epochs, shape.line) << 33 | addresses
        lines = View(labels, values, addresses, writers).where(writers != UNWRITTEN)
        pushes = history.rows(stage, (kinds == PUSH) & flushed)
        registers = REGISTER_SPACE + history.column(ADDRESS, pushes)
        frames = View(registers, history.events[:, VALUE][pushes], registers, pushes)
        views[stage] = _joined(lines, frames)
    return views
