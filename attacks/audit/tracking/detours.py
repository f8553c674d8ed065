"""What might have happened under public inputs that no run had.

Neither random nor steered inputs pass a checksum, and a long call gets few of either. So a run
with the public inputs tainted first shows which branches, selections and addresses they decide.
Then a *detour* holds such a branch to its other way, as forced execution does (Peng and others'
X-Force), and goes on to the branches behind it. Selections and loads need no force: the taint goes
the other way, or comes from all of the variable that the index could reach.

No input need exist that takes a detour. So what one shows is never a finding: it only rules out
a pass. And since a forced loop may overrun a buffer, code that real runs have been through is
doubted only by a detour that went a new way and came to its end.
"""

import bisect
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from unicorn import arm_const

from sidelock.attacks.audit.tracking.runs import Case, Spot, TrackedRuns, Trial
from sidelock.attacks.audit.tracking.switches import Switch, Switches
from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.tracking import layout
from sidelock.captures.firmware.tracking.lifting import Fork
from sidelock.captures.firmware.tracking.tracker import Hold, Pick, Showing, Site, Tracker

_SURE_OWED, _SURE_SPARE = 16, 6  # so many detours are taken whatever they cost
_RUNS_FOR_A_STRIDE = 16  # fewer may have a common divisor by chance
_OPEN = layout.NEAR_SECRET | layout.ON_INPUT
_N, _Z, _C, _V = (1 << bit for bit in (31, 30, 29, 28))
_FLAGS = ((_Z | _C, _C), (_C, 0), (_N, _C), (_V, _C), (_C, _Z | _C), (_C, _N), (_C, _N))
"""Under which each of ARM's conditions holds, and its opposite: EQ, CS, MI, VS, HI, GE and GT."""

Naming = Callable[[Site, int], object]
"""The variable at an address, as that site would see it."""


class Detour(NamedTuple):
    case: Case
    holds: tuple[Hold, ...] = ()
    branch: int | None = None
    """The first that is held."""
    is_owed: bool = True
    """Whether a pass needs it. It is spare if it holds a branch to a way that runs did go, as
    memcmp's must be to compare equal; or if it lies beyond one that trapped."""
    switch: Switch | None = None
    """The one whose index the last hold gives."""


class Doubt(NamedTuple):
    """A leak at `site`, or else new residue; beyond a `branch`, or else a selection or an index."""

    stage: str
    site: Site | None
    branch: int | None


class Detours:
    def __init__(
        self, runs: TrackedRuns, machine: Machine, tracker: Tracker, naming: Naming
    ) -> None:
        self._runs, self._machine, self._tracker, self._naming = runs, machine, tracker, naming
        self.followed = frozenset(tracker.followed)
        """By real runs."""
        self._owed, self._spare = deque(map(Detour, runs.telling)), deque[Detour]()
        self._tried: set[int] = set()
        self.doubts: list[Doubt] = []
        self.switches = Switches(tracker, runs.bounds)
        self.is_cut_short = False
        """Whether one that is owed did not fit in the budget."""

    def explore(self, instructions: float) -> None:
        allowed = self._runs.cost + instructions
        for number in itertools.count():
            queue, sure = (self._owed, _SURE_OWED) if self._owed else (self._spare, _SURE_SPARE)
            if not queue or (number >= sure and self._runs.cost >= allowed):
                break
            self._take(queue.popleft())
        self._tracker.hold(())
        self.is_cut_short = bool(self._owed)

    def _take(self, detour: Detour) -> None:
        runs, tracker = self._runs, self._tracker
        tracker.hold(detour.holds)
        if detour.holds:
            before, trial = tracker.reach(), runs.suppose(detour.case, layout.USUAL)
            is_new = detour.is_owed or tracker.reach() != before
            if not (is_new or detour.switch):
                self._judge(detour, trial, is_new)
                return
        decided = runs.probe(detour.case)
        loads = list(self._loads(decided))
        if self._force_switches(detour, decided, loads):
            return
        if detour.holds:
            self._judge(detour, trial, is_new)
            detour = detour._replace(is_owed=detour.is_owed and trial.has_ended)
        picks = {pick for pick, _ in loads if self._may_hold_secret(pick.area)}
        if picks or any(n & _OPEN == _OPEN for n in tracker.one_way_selections().values()):
            tracker.pick(picks)
            self._judge(detour, runs.suppose(detour.case, layout.CONTRARY), is_new=True)
            tracker.pick(())
        self._branch_out(detour, decided, loads)

    def _judge(self, detour: Detour, trial: Trial, is_new: bool) -> None:
        is_sound = not detour.holds or (is_new and trial.has_ended)
        for stage, site in trial.shown:
            is_known = (stage, site) in self._runs.seen.hits
            is_trap = site.kind == layout.UNTRACKED and detour.holds
            if not (is_known or is_trap) and (is_sound or site.pc not in self.followed):
                self.doubts.append(Doubt(stage, site, detour.branch))
        if is_sound:
            self.doubts += (Doubt(stage, None, detour.branch) for stage in trial.leave_more)

    def _switches_in(
        self, decided: Mapping[Spot, Showing], loads: list[tuple[Pick, int]]
    ) -> Iterator[Switch]:
        """A run that was forced past a table's bound may trap on its load, before the jump."""
        tracker = self._tracker
        for stage, site in decided:
            if site.kind == layout.BRANCH:
                is_switch = site.pc not in tracker.forks and not self._callees(site.pc, loads)
            else:
                is_switch = site.pc == tracker.pc and tracker.precedes_jump(site.pc)
            if is_switch:
                switch = self.switches.at((stage, site), decided)
                if switch.site.kind == layout.BRANCH and self._selects(site.pc):
                    switch.is_exhausted, switch.is_bounded = True, False
                yield switch

    def _selects(self, pc: int) -> bool:
        """Whether a jump that reads no table has called several functions, as `c ? f : g` does."""
        called = [target for source, target in self._tracker.jumps if source == pc]
        return len(called) > 1 and all(map(self._is_function, called))

    def _force_switches(
        self, detour: Detour, decided: Mapping[Spot, Showing], loads: list[tuple[Pick, int]]
    ) -> bool:
        """Whether the detour ran off the end of a table, so that what it did means nothing."""
        holds = detour.holds
        if detour.switch and detour.switch.goes_on(holds[-1], decided):
            following = holds[-1]._replace(value=holds[-1].value + 1)
            self._queue(detour._replace(holds=(*holds[:-1], following)))
        for switch in self._switches_in(decided, loads):
            before = tuple(h for h in holds if h.is_tracked or h.address != switch.guard)
            if not (switch.is_exhausted or switch.is_being_forced):
                switch.is_being_forced = True
                for hold in self.switches.first_holds(switch):
                    branch = detour.branch or switch.guard
                    self._queue(Detour(detour.case, (*before, hold), branch, switch=switch))
            if before != holds and switch.is_bounded:
                return True
        return False

    def _queue(self, detour: Detour) -> None:
        (self._owed if detour.is_owed else self._spare).append(detour)

    def _branch_out(
        self, detour: Detour, decided: Mapping[Spot, Showing], loads: list[tuple[Pick, int]]
    ) -> None:
        one_way = dict(self._tracker.one_way_branches())
        for _, site in decided:
            if site.kind != layout.BRANCH or (pc := site.pc) in self._tried:
                continue
            self._tried.add(pc)
            ways = [
                (self._going(callee, other), True)  # the call is made, and then diverted
                for callee, others in self._callees(pc, loads).items()
                for other in others
            ]
            if fork := self._tracker.forks.get(pc):
                for jumps in [not one_way[pc]] if pc in one_way else [False, True]:
                    ways += ((hold, pc in one_way) for hold in self._held(pc, fork, jumps))
            for hold, is_untaken in ways:
                is_owed = detour.is_owed and is_untaken
                self._queue(
                    Detour(detour.case, (*detour.holds, hold), detour.branch or pc, is_owed)
                )

    def _going(self, address: int, goal: int) -> Hold:
        return Hold(address, self._machine.pc_id, goal | self._machine.image.architecture.code_bit)

    def _held(self, pc: int, fork: Fork, jumps: bool) -> Iterator[Hold]:
        """Unicorn cannot leave an IT block, so there the flags are set before it."""
        if fork.it is not None:
            flags = _FLAGS[fork.condition >> 1][fork.condition & 1 ^ (not jumps)]
            yield Hold(fork.it, arm_const.UC_ARM_REG_APSR, flags)
        elif fork.target is not None:
            yield self._going(pc, fork.target if jumps else fork.following)

    def _callees(self, pc: int, loads: list[tuple[Pick, int]]) -> dict[int, list[int]]:
        """Each function that an index took from a table, with those there that none took."""
        called = {target for source, target in self._tracker.jumps if source == pc}
        return {
            callee: sorted(filter(None, set(map(self._function_at, pick.rivals(address))) - called))
            for pick, address in (loads if called else ())
            if (callee := self._function_at(address)) and callee in called
        }

    def _function_at(self, address: int) -> int | None:
        """The one that a word of a global points to."""
        image, word = self._machine.image, self._machine.image.architecture.word
        table = image.symbol_at(address)
        if not table or address + word > table.address + table.size:
            return None
        goal = int.from_bytes(self._machine.engine.mem_read(address, word), "little")
        return goal if self._is_function(goal := goal & ~image.architecture.code_bit) else None

    def _is_function(self, address: int) -> bool:
        symbol = self._machine.image.symbol_at(address)
        return bool(symbol and symbol.is_function and symbol.address == address)

    def _loads(self, decided: Mapping[Spot, Showing]) -> Iterator[tuple[Pick, int]]:
        """Each whose address the public inputs decide, with one that it had."""
        for (_, site), showing in decided.items():
            if site.kind != layout.ADDRESS or not self._tracker.loads(site.pc):
                continue
            bits, stride = showing.tainted_bits, self._tracker.stride(site.pc)
            is_finer = not stride or bits & (stride & -stride) - 1
            if is_finer or self._runs.visits < _RUNS_FOR_A_STRIDE:
                stride = 1
            for address in {showing.least, showing.most}:
                if area := self._variable(site, address):
                    yield Pick(site.pc, area, stride, bits), address

    def _may_hold_secret(self, area: range) -> bool:
        memory = self._machine.memory
        is_input = any(area.start in memory.buffers[name] for name in self._runs.roles.public)
        return memory.is_writable(area.start, len(area)) and not is_input

    def _variable(self, site: Site, address: int) -> range | None:
        """The bytes of the one at that address. An index is taken to stay within it."""
        if symbol := self._machine.image.symbol_at(address):
            return range(symbol.address, symbol.address + symbol.size)
        regions = (range(start, start + size) for start, size in self._machine.memory.writable)
        if not (region := next((each for each in regions if address in each), None)):
            return None
        own = self._naming(site, address)

        def extent(way: range) -> int:
            return bisect.bisect(way, False, key=lambda other: self._naming(site, other) != own)

        below, above = range(address - 1, region.start - 1, -1), range(address, region.stop)
        return range(address - extent(below), address + extent(above))
