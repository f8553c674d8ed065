"""Whether every case of a `switch` on public inputs has run.

A jump table has no size to read, but the code before it bounds the index, by a mask or by a
comparison. The table is exhausted if real runs read as many entries as that bound admits. If they
did not, detours put 0, 1, 2 and so on in the register that is compared. The code itself then says
where the table ends: each index must read a new entry, until one is turned away.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from sidelock.attacks.audit.tracking.runs import Spot
from sidelock.captures.firmware.tracking import layout
from sidelock.captures.firmware.tracking.tracker import Hold, Showing, Site, Tracker

_NEAR = 32  # bytes of code, from a bound's check or an entry's load to the jump
_FEWEST_CASES = 3  # a smaller bound belongs to some other test


@dataclass
class Switch:
    stage: str
    site: Site
    """The load of an entry; or the jump, if the table is one of branches."""
    guard: int | None
    """The branch that may check its bound, or the `it` that governs that branch."""
    is_bounded: bool
    """False if runs read all that a mask lets through, so that the guard is some other test."""
    is_exhausted: bool = False
    is_being_forced: bool = False
    entries: dict[int, list[int]] = field(default_factory=dict)
    """By the register that was forced: what each index read."""

    def goes_on(self, hold: Hold, decided: Mapping[Spot, Showing]) -> bool:
        """After a run with that index, whether the next one is needed."""
        entries = self.entries.setdefault(hold.register, [])
        read = {each.least for (_, site), each in decided.items() if self._is_own(site)}
        if not read:
            self.is_exhausted |= len(entries) >= _FEWEST_CASES
        elif min(read) not in entries:
            entries.append(min(read))
            return True
        return False

    def _is_own(self, site: Site) -> bool:
        return (site.pc, site.kind) == (self.site.pc, self.site.kind)


class Switches:
    """Make it after the real runs. `bounds` has what each comparison always had as an operand."""

    def __init__(self, tracker: Tracker, bounds: Mapping[int, Collection[int]]) -> None:
        self._tracker, self._bounds = tracker, bounds
        self._really_read = tracker.places_read() if tracker.jumps else {}
        self._real_jumps = list(tracker.jumps)
        self.known: dict[int, Switch] = {}

    def at(self, spot: Spot, decided: Mapping[Spot, Showing]) -> Switch:
        """The one whose jump or load that is."""
        stage, last = spot
        loads = (s for _, s in decided if s.kind == layout.ADDRESS and self._tracker.loads(s.pc))
        near = [each for each in loads if 0 <= last.pc - each.pc <= _NEAR]
        site = max(near, key=lambda each: each.pc, default=last)
        if site.pc not in self.known:
            ways = [
                (goal, fork.it or pc)
                for pc, fork in self._tracker.forks.items()
                for goal in (fork.following, fork.target)
                if goal is not None and 0 <= site.pc - goal <= _NEAR
            ]
            _, guard = max(ways, default=(None, None))
            is_load = site.kind == layout.ADDRESS
            bits = self._tracker.index_bits(site.pc) if is_load else decided[spot].tainted_bits
            if is_load:
                count = self._really_read.get(site.pc, 0)
            else:
                count = sum(source == site.pc for source, _ in self._real_jumps)
            is_full = count >= 1 << bits.bit_count()
            switch = self.known[site.pc] = Switch(stage, site, guard, is_bounded=not is_full)
            bound = max(self._bounds.get(self._comparison(switch), ()), default=0)
            switch.is_exhausted = is_full or count == bound + 1 >= _FEWEST_CASES
        return self.known[site.pc]

    def _comparison(self, switch: Switch) -> int:
        """The last before the guard that reads a general register, or else 0."""
        near = range(switch.guard, switch.guard - _NEAR, -1) if switch.guard else ()
        return next((pc for pc in near if self._tracker.compared.get(pc)), 0)

    def first_holds(self, switch: Switch) -> Iterator[Hold]:
        """On RISC-V the bound is in a register too. Forcing that one reads no new entry."""
        pc = self._comparison(switch)
        return (Hold(pc, each, 0, is_tracked=True) for each in self._tracker.compared.get(pc, ()))
