"""Deciding every set of probes on the unrolled design, smallest sets first.

Only an exact decision clears a set, and only a simulation of the gates confirms a leak. A set that
gets neither is left, and bars a proof. Sampling looks for leaks where deciding would take too long.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from sidelock.cnf_gen.netlist.structure import Structure
from sidelock.proofs.masking import counting
from sidelock.proofs.masking.independence import Decider, Difference, Event
from sidelock.proofs.masking.pool import Pool
from sidelock.proofs.masking.probes import Probe, ProbeSet, Views
from sidelock.proofs.masking.simulation import Bench, Confirmation
from sidelock.proofs.masking.stimulus import Stimulus
from sidelock.proofs.masking.unrolling import Unrolling

MAX_LEAKS = 16

_QUICK_VARIABLES = 16  # larger counts wait, since a leak elsewhere makes them needless
# Budgets are in the decider's terms, of which it gets through about a million a second.
_AFTER_A_LEAK = 300_000  # to look for further ones
_BEFORE_SAMPLING = 4_000_000  # then a sample looks ahead, for a leak in a late cycle
_WITHOUT_A_REPEAT = 2_000_000  # once a pipeline with every register in series would be full
_CYCLE = 20  # what a cycle costs besides its decisions and its variables
_LOOK_AHEAD = 64  # cycles that a sample covers
_SAMPLED_LATER = 10_000  # probes, in the cycles after a bounded claim: a few seconds
_FIRST_SAMPLED = 16  # sets too large for a quick count: so many suggest a gross leak
_BATCH = 200_000  # values that one simulation keeps for a sample
_MAX_UNCONFIRMED = 4  # each may cost seconds


@dataclass(frozen=True)
class Finding:
    """The difference's event is over the places of `seen`."""

    probes: ProbeSet
    seen: list[Probe]
    difference: Difference
    confirmation: Confirmation


class Search:
    """Without a `bench`, no leak can be confirmed, and the first that is suspected ends it.

    Of the sets of several probes, it decides the share that `part` names, as in (0, 2).
    """

    def __init__(
        self,
        structure: Structure,
        stimulus: Stimulus,
        views: Views,
        unrolling: Unrolling,
        bench: Bench | None,
        part: tuple[int, int] = (0, 1),
        on_progress: Callable[["Search"], None] = lambda _: None,
    ) -> None:
        self._structure, self._stimulus, self._views = structure, stimulus, views
        self._unrolling, self._bench, self._part = unrolling, bench, part
        self._on_progress = on_progress
        self._decider = Decider(unrolling.expressions)
        self._deferred: list[ProbeSet] = []
        self._stop_at: int | None = None
        self._unconfirmed = 0
        self._has_looked_ahead = False
        self.findings: list[Finding] = []
        self.left: list[ProbeSet] = []
        self.decided = Counter[str]()
        self.cycles = 0
        """Since power-up: those in which every single probe was tried."""
        self.order = 0
        """The size up to which every set was tried, in every cycle that matters."""
        self.fingerprint = ""
        """Of the sets of several probes. Parts that agree on it cover them all between them."""

    def run(self, order: int) -> None:
        is_whole = self._single_probes()
        self._finish()
        self.order = 1 if is_whole else 0
        if order == 1 or self._is_settled:
            return
        self._on_progress(self)
        pool = Pool(self._unrolling, self._views, self._stimulus, self.cycles, order, is_whole)
        self.fingerprint = pool.fingerprint
        self.decided = Counter() if self._part[0] else self.decided
        for size in range(2, order + 1):
            for number, probes in enumerate(pool.sets(size)):
                if number % self._part[1] == self._part[0]:
                    self._try(probes, may_wait=True)
                if self._has_enough or (not pool.is_whole and self._is_spent(size)):
                    break
            self._finish()
            if self._is_settled:
                return
            self.order = size if pool.is_whole else self.order
            self._on_progress(self)

    def run_on(self, probes: ProbeSet) -> None:
        """Only this set."""
        if self._unrolling.reach(max(probe.time for probe in probes)):
            self._try(probes, may_wait=False)

    def _is_spent(self, size: int) -> bool:
        """For a search that can find a leak, but prove nothing."""
        return self._decider.work > 2 * size * _WITHOUT_A_REPEAT

    @property
    def _is_settled(self) -> bool:
        return bool(self.findings or (self.left and not self._bench))

    @property
    def _has_enough(self) -> bool:
        is_late = self._stop_at is not None and self._decider.work > self._stop_at
        return is_late or len(self.findings) >= MAX_LEAKS or bool(self.left and not self._bench)

    def _single_probes(self) -> bool:
        """Whether every cycle that matters was reached."""
        unrolling, reset, netlist = self._unrolling, self._stimulus.reset, self._structure.netlist
        tried, give_up_at = set[frozenset[int]](), None

        def try_cycle(time: int) -> None:
            for variable in self._views.positions:
                if self._decider.work > _BEFORE_SAMPLING:
                    self._look_ahead(time + 1)
                if self._has_enough:
                    return
                probes = (Probe(variable, time),)
                if (rows := frozenset(unrolling.rows(self._views.seen(probes)))) not in tried:
                    tried.add(rows)
                    self._try(probes, may_wait=True)

        time = reset
        while time != unrolling.end and not self._has_enough and unrolling.reach(time):
            try_cycle(time)
            self.cycles = time = time + 1
            self._decider.work += netlist.variables + _CYCLE
            if time > len(self._stimulus.driven) + len(netlist.flip_flops) + 1:
                give_up_at = give_up_at or self._decider.work + _WITHOUT_A_REPEAT
                if unrolling.end is None and self._decider.work > give_up_at:
                    break
            if time.bit_count() == 1 or netlist.variables > 1000:  # not a thousand times a second
                self._on_progress(self)
        # A leak after the reset is easier to understand than the same one during it.
        for earlier in range(min(reset, len(unrolling.values))):
            if not self.findings:
                try_cycle(earlier)
        if time != unrolling.end:
            self._look_ahead(time)
        elif unrolling.runs_on and self._bench and not self.findings:
            # The claim ends here, but is not made if a leak is in sight.
            waiting, decided, later = self._deferred, self.decided, time
            self._deferred, self.decided = [], Counter()
            give_up_at = self._decider.work + _WITHOUT_A_REPEAT // 4
            while self._decider.work < give_up_at and not self.findings and unrolling.reach(later):
                try_cycle(later)
                self._decider.work += netlist.variables + _CYCLE
                later += 1
            self._deferred, self.decided = waiting, decided
            count = min(_LOOK_AHEAD, 1 + _SAMPLED_LATER // len(self._views.positions))
            self._sample_cycles(range(time, time + count))
        return time == unrolling.end

    def _look_ahead(self, start: int) -> None:
        """Sample the cycles that are still to come. Once is enough."""
        if not self._has_looked_ahead:
            self._has_looked_ahead = True
            end = max(start + _LOOK_AHEAD, len(self._stimulus.driven))
            self._sample_cycles(range(start, self._unrolling.end or end))

    def _sample_cycles(self, times: range) -> None:
        self._sample((Probe(at, time),) for time in times for at in self._views.positions)

    def _finish(self) -> None:
        deferred, self._deferred = self._deferred, []
        if len(deferred) > _FIRST_SAMPLED:
            self._sample(deferred)
        before = len(self.left)
        for probes in deferred:
            if not self._is_settled:
                self._try(probes, may_wait=False)
        if len(deferred) < _FIRST_SAMPLED:
            self._sample(self.left[before:])

    def _try(self, probes: ProbeSet, *, may_wait: bool) -> None:
        limit = _QUICK_VARIABLES if may_wait else counting.MAX_VARIABLES
        seen = self._views.seen(probes)
        rows = self._unrolling.rows(seen)
        has_share = any(map(self._unrolling.expressions.has_share, rows))
        decision = self._decider.decide(list(rows), limit=limit) if has_share else "rules"
        if decision == "too large":
            (self._deferred if may_wait else self.left).append(probes)
            if may_wait and len(self._deferred) == _FIRST_SAMPLED:
                self._sample(self._deferred)
        elif isinstance(decision, str):
            self.decided[decision] += 1
        elif not self._record(probes, self._on_wires(decision, seen, list(rows.values())), seen):
            self.left.append(probes)

    def _on_wires(self, found: Difference, seen: list[Probe], places: list[int]) -> Difference:
        """With its event in terms of the wires, which may be the inverses of their forms."""
        sums = [[places[row] for row in rows] for rows in found.event.sums]
        inverted = [self._unrolling.values[time][variable] & 1 for variable, time in seen]
        flip = sum((sum(inverted[at] for at in each) & 1) << bit for bit, each in enumerate(sums))
        return replace(found, event=Event(sums, [value ^ flip for value in found.event.values]))

    def _sample(self, sets: Iterable[ProbeSet]) -> None:
        pending = iter(sets)
        while self._bench and not self.findings and self._unconfirmed < _MAX_UNCONFIRMED:
            batch, views, size = [], [], 0
            while size < _BATCH and (probes := next(pending, None)):
                batch.append(probes)
                views.append(self._views.seen(probes))
                size += len(views[-1])
            if not batch:
                return
            for at, difference in self._bench.sample(views):
                if self._record(batch[at], difference, views[at]):
                    self._stop_at = 0
                    return

    def _record(self, probes: ProbeSet, difference: Difference, seen: list[Probe]) -> bool:
        """Whether simulation confirms it, or it is a known leak over again."""
        if not self._bench or self._unconfirmed >= _MAX_UNCONFIRMED:
            return False
        used = sorted({at for each in difference.event.sums for at in each})
        sums = [[used.index(at) for at in each] for each in difference.event.sums]
        difference = replace(difference, event=Event(sums, difference.event.values))
        needed = [seen[at] for at in used]
        narrow = tuple(sorted(self._views.narrowed(probe, needed) for probe in probes))
        if any(_wires(narrow) == _wires(each.probes) for each in self.findings):
            return True
        if (confirmation := self._bench.confirm(needed, difference)) is None:
            self._unconfirmed += 1
            return False
        if not difference.depends_on:
            names = self._bench.secrets_behind(needed, difference)
        else:
            # A narrower probe may see fewer secrets than the one that was tried.
            rows = self._unrolling.rows(self._views.seen(narrow))
            again = self._decider.decide(list(rows), limit=_QUICK_VARIABLES + 4)
            names = (again if isinstance(again, Difference) else difference).depends_on
        self.findings.append(
            Finding(narrow, needed, replace(difference, depends_on=names), confirmation)
        )
        self._decider.work += self._structure.netlist.variables * (narrow[-1].time + 1)
        self._stop_at = self._stop_at or self._decider.work + _AFTER_A_LEAK
        self._on_progress(self)
        return True


def _wires(probes: ProbeSet) -> list[int]:
    return [probe.variable for probe in probes]
