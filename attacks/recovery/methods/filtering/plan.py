"""The order in which to guess key bits, so that few partial keys are alive at any time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.methods.filtering.checks import (
    MAX_PINS,
    TableCheck,
    find_checks,
    rejected_bits,
)
from sidelock.attacks.recovery.planning.knowledge import Component, Knowledge

_BEAMS = (2, 24)  # widths: the wide one only if the narrow one's order is slow
_QUICK_WORK_LOG2 = 20  # less than this takes no longer than planning again
_BITS_A_STEP = 8  # one table's key bits
_MOST_TRIED_LOG2, _MOST_LEFT_LOG2 = 26, 10  # beyond either, a solver is the better bet
_SETTLED_BITS = 8  # once the survivors are this far below the work done, any good order will do


@dataclass(frozen=True)
class GuessOrder:
    checks: list[TableCheck]
    steps: tuple[int, ...]
    """The key bits that each step adds."""
    work_log2: float
    """Of the expected number of partial keys tried."""


class _Order(NamedTuple):
    rank: float
    guessed: int
    alive_log2: float
    work: float
    steps: tuple[int, ...]


class _Forecast:
    """For many sets of guessed bits at once, how much the checks reject."""

    def __init__(self, checks: Sequence[TableCheck]) -> None:
        self._needs = np.zeros((len(checks), 16), np.uint64)
        self._usable = np.zeros(len(checks), np.uint16)
        self._rejected = np.zeros((len(checks), 1 << MAX_PINS))
        self._promise = self._rejected.copy()
        for at, check in enumerate(checks):
            for pin, need in enumerate(check.needs):
                self._needs[at, pin] = need or 0
                self._usable[at] += (need is not None) << pin
            bits = rejected_bits(check.table)
            self._rejected[at, : len(bits)] = check.observations * bits
            self._promise[at, : len(bits)] = _promise(len(bits), check.table.outputs)
        self._offsets = np.arange(len(checks)) << MAX_PINS

    def of(self, guessed: NDArray[np.uint64]) -> tuple[list[float], list[float]]:
        """The bits rejected, and a measure of how near the checks are to rejecting more."""
        is_revealed = (self._needs & ~guessed[:, None, None]) == 0
        masks = np.packbits(is_revealed, bitorder="little").view("<u2").reshape(len(guessed), -1)
        at = (masks & self._usable) + self._offsets
        return self._rejected.take(at).sum(1).tolist(), self._promise.take(at).sum(1).tolist()


@lru_cache(maxsize=8)
def _promise(masks: int, outputs: int) -> list[float]:
    return [2 ** (min(mask.bit_count() - outputs, 4) / 2) / 4 for mask in range(masks)]


@lru_cache(maxsize=16)
def plan_for(knowledge: Knowledge, component: Component) -> GuessOrder | None:
    """None where a solver is the better bet."""
    size, (first, *others) = len(component.variables), component.subcircuits
    checks = find_checks(knowledge, component, [first])
    if others and checks and first.information * checks[0].observations >= 2 * size:
        # One window may well do, and each further one costs as much again to plan with.
        for plan in _search(checks, size, _BEAMS[0]):
            if plan.work_log2 < _QUICK_WORK_LOG2:
                return plan
    checks, plans = checks + find_checks(knowledge, component, others), list[GuessOrder]()
    for width in _BEAMS if checks else ():
        plans += _search(checks, size, width)
        if plans and plans[0].work_log2 < _QUICK_WORK_LOG2:
            break
    return min(plans, key=lambda plan: plan.work_log2, default=None)


def _search(checks: list[TableCheck], size: int, width: int) -> list[GuessOrder]:
    """A beam search over orders, which compares those that have guessed equally many bits."""
    forecast, groups = _Forecast(checks), _groups(checks, size)
    levels: list[dict[int, _Order]] = [{} for _ in range(size + 1)]
    levels[0][0] = _Order(0.0, 0, 0.0, 0.0, ())
    for level in levels[:-1]:
        beam = sorted(level.values())[:width]
        if beam and beam[0].work > 2 ** (beam[0].alive_log2 + _SETTLED_BITS):
            beam = beam[:1]
        moves = [
            (order, added)
            for order in beam
            for added in {group & ~order.guessed for group in groups}
            if added and order.alive_log2 + added.bit_count() <= _MOST_TRIED_LOG2
        ]
        if not moves:
            continue
        states = [order.guessed | added for order, added in moves]
        outlook = forecast.of(np.array(states, np.uint64))
        for (order, added), guessed, rejected, promise in zip(moves, states, *outlook, strict=True):
            work = order.work + 2 ** (order.alive_log2 + added.bit_count())
            later = levels[count := guessed.bit_count()]
            if guessed not in later or work < later[guessed].work:
                alive = max(0.0, count - rejected)
                rank = math.log2(work + 2 ** (count + 3 - rejected - promise))
                later[guessed] = _Order(
                    rank - promise / 4, guessed, alive, work, (*order.steps, added)
                )
    finished = (order for order in levels[-1].values() if order.alive_log2 <= _MOST_LEFT_LOG2)
    return [GuessOrder(checks, order.steps, math.log2(order.work)) for order in finished]


def _groups(checks: Sequence[TableCheck], size: int) -> set[int]:
    """Key bits that are worth guessing together: those behind a table's output, or its own."""
    groups = set()
    for check in checks:
        window = check.window
        own = 0
        for pin, need in zip(check.pins, check.needs, strict=True):
            if pin is not None and need is not None:
                own |= window.key_part(pin)
                groups.add(need)
        groups.add(own)
    groups = {group for group in groups if group.bit_count() <= _BITS_A_STEP}
    covered = 0
    for group in groups:
        covered |= group
    return groups | {1 << bit for bit in range(size) if not covered >> bit & 1}
