"""Which sets to attack, in which order.

A set is reached once every set of one wire less is settled as not enabling, so a superset of an
enabling set is never looked at, and a slow attack holds up its own supersets only. Each set gets an
estimate, and the easiest are attacked at once. Sets whose attacks differ only by a shift or a
reversal share a shape, and one or two of them decide whether the rest are worth the budget. That
only saves work: a set is called enabling by its own attacks alone.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import heappop, heappush

from sidelock.attacks.enabling.records import SetEstimate, TrialResult
from sidelock.attacks.enabling.schedule import Errand, Work
from sidelock.attacks.enabling.trials import Attacker, trial_result
from sidelock.harness.jobs import Outcome

WireSet = tuple[str, ...]

_TRIES_A_SHAPE = 2  # failures beyond its successes, before a shape is dropped
_QUICK_HARDNESS = 0.5  # up to here an attack takes about as long as an estimate


@dataclass
class Findings:
    wires: Sequence[str]
    enabling: dict[WireSet, list[float]] = field(default_factory=dict)
    """With the CPU seconds of each attack."""
    undecided: dict[WireSet, tuple[str, int]] = field(default_factory=dict)
    """With how the failing attack ended, and the keys recovered before it."""
    estimates: dict[WireSet, SetEstimate] = field(default_factory=dict)
    """Every set that the search reached."""
    complete: bool = True
    observations: dict[WireSet, int] = field(default_factory=dict)
    """How many the attacks of each enabling set saw."""

    def forget_failures(self) -> None:
        """Keep what still holds with more observations."""
        self.estimates = {wires: self.estimates[wires] for wires in self.enabling}
        self.undecided = {}

    def is_implied(self, wires: WireSet) -> bool:
        """Whether a smaller enabling set lies inside it."""
        sizes = range(1, len(wires))
        return any(s in self.enabling for n in sizes for s in itertools.combinations(wires, n))

    def minimal(self, sets: Iterable[WireSet]) -> list[WireSet]:
        """Those that are not implied, in an order that does not depend on when each was found."""
        position = {name: at for at, name in enumerate(self.wires)}
        kept = itertools.filterfalse(self.is_implied, sets)
        return sorted(kept, key=lambda wires: (len(wires), [position[name] for name in wires]))


@dataclass
class _Shape:
    waiting: list[tuple[float, int, list[int], WireSet]] = field(default_factory=list)
    """A heap, the easiest set first."""
    running: int = 0
    successes: int = 0
    failures: int = 0

    @property
    def tries_left(self) -> int:
        return self.successes + _TRIES_A_SHAPE - self.failures


class SetSearch:
    """It adds to `findings`, and tells `show` of each enabling set as it is found."""

    def __init__(
        self,
        attacker: Attacker,
        findings: Findings,
        easiest_first: Sequence[str],
        *,
        max_size: int,
        keys: int,
        probes: int,
        show: Callable[[WireSet], None],
    ) -> None:
        self._attacker, self._findings, self._show = attacker, findings, show
        self._max_size, self._keys, self._probes = max_size, keys, probes
        self._position = {name: at for at, name in enumerate(findings.wires)}
        self._rank = {name: at for at, name in enumerate(easiest_first)}
        self._reached: list[tuple[int, list[int], WireSet]] = []
        """A heap of the sets that await their estimates."""
        self._settled: set[WireSet] = set()
        self._shapes: dict[str, _Shape] = defaultdict(_Shape)
        self._further_keys: deque[Work] = deque()
        self._borderline: list[WireSet] = []
        self._running = 0
        self.is_past_easy_sets = False
        findings.forget_failures()
        self._settle(())
        self.is_past_easy_sets = not self._reached

    def next_work(self) -> Work | None:
        if not self._findings.complete:
            return None
        if work := self._choose():
            self._running += 1
        return work

    def _choose(self) -> Work | None:
        if self._further_keys:
            return self._further_keys.popleft()
        shapes = [
            shape for shape in self._shapes.values() if shape.waiting and shape.tries_left > 0
        ]
        # A shape that has not worked yet gets a second worker only if that would be idle.
        ready = [shape for shape in shapes if shape.successes or not shape.running]
        if not ready and not self._reached:
            ready = [shape for shape in shapes if shape.running < shape.tries_left]
        if easiest := min(ready, key=lambda shape: shape.waiting[0], default=None):
            hardness, size, *_ = easiest.waiting[0]
            if hardness <= _QUICK_HARDNESS or not self._reached or size < self._reached[0][0]:
                return self._start(easiest)
        if self._reached:
            wires = heappop(self._reached)[-1]
            job = self._attacker.estimate(wires)
            return Errand(job, partial(self._estimated, wires), f"Sets of {len(wires)}")
        return None

    def _ranks(self, wires: WireSet) -> list[int]:
        return sorted((self._rank[name] for name in wires), reverse=True)

    def _settle(self, wires: WireSet) -> None:
        """The set is not enabling as far as we know, so its supersets are worth a look."""
        if self.is_past_easy_sets or len(wires) == self._max_size:
            return
        self._settled.add(wires)
        for name in self._position.keys() - set(wires):
            larger = tuple(sorted((*wires, name), key=self._position.__getitem__))
            is_reached = self._settled.issuperset(itertools.combinations(larger, len(wires)))
            if is_reached and larger not in self._findings.enabling:
                heappush(self._reached, (len(larger), self._ranks(larger), larger))

    def _shape(self, wires: WireSet) -> _Shape:
        return self._shapes[self._findings.estimates[wires].shape]

    def _queue(self, wires: WireSet) -> None:
        hardness = self._findings.estimates[wires].hardness
        heappush(self._shape(wires).waiting, (hardness, len(wires), self._ranks(wires), wires))

    def _estimated(self, wires: WireSet, outcome: Outcome[SetEstimate]) -> None:
        if not (estimate := outcome.result):
            self._findings.complete = False
            return
        self._findings.estimates[wires] = estimate
        if estimate.outlook == "easy":
            self._queue(wires)
        else:
            if estimate.outlook == "borderline":
                self._borderline.append(wires)
            self._settle(wires)
        self._job_ended(self._shape(wires))

    def _start(self, shape: _Shape) -> Work | None:
        if self._findings.is_implied(wires := heappop(shape.waiting)[-1]):
            while shape.waiting and self._findings.is_implied(shape.waiting[0][-1]):
                heappop(shape.waiting)
            return self._choose()
        shape.running += 1
        return self._attack(wires, [])

    def _attack(self, wires: WireSet, times: list[float]) -> Work:
        label = "Borderline sets" if self.is_past_easy_sets else f"Sets of {len(wires)}"
        job = self._attacker.job(wires, len(times))
        return Errand(job, partial(self._attacked, wires, times), label)

    def _attacked(self, wires: WireSet, times: list[float], outcome: Outcome[TrialResult]) -> None:
        """Attack key after key. A set is given up at its first failure."""
        findings, shape, result = self._findings, self._shape(wires), trial_result(outcome)
        if result.status in ("stopped", "crashed"):
            findings.complete = False
            return
        if result.status != "recovered":
            findings.undecided[wires] = result.status, len(times)
            shape.failures += 1
            shape.running -= 1
            self._settle(wires)
        elif len(times := [*times, result.seconds]) < self._keys:
            self._further_keys.append(self._attack(wires, times))
        else:
            findings.enabling[wires] = times
            findings.observations[wires] = self._attacker.observations
            shape.successes += 1
            shape.running -= 1
            self._show(wires)
            if self.is_past_easy_sets:
                self._queue_borderline(s for s in self._borderline if self._shape(s) is shape)
        self._job_ended(shape)

    def _job_ended(self, shape: _Shape) -> None:
        self._running -= 1
        while shape.waiting and shape.tries_left <= 0 and not shape.running:
            self._settle(heappop(shape.waiting)[-1])
        is_busy = self._running or self._further_keys or self._reached
        if not (self.is_past_easy_sets or is_busy or any(s.waiting for s in self._shapes.values())):
            self._probe()

    def _probe(self) -> None:
        """Try one set of each of the likeliest borderline shapes, and the rest if that works."""
        self.is_past_easy_sets = True
        scouts: dict[str, WireSet] = {}
        for wires in sorted(self._findings.minimal(self._borderline), key=self._unlikeliness):
            scouts.setdefault(self._findings.estimates[wires].shape, wires)
        untested = (s for s in scouts.values() if not self._shape(s).failures)
        working = [s for s in self._borderline if self._shape(s).successes]
        self._queue_borderline([*itertools.islice(untested, self._probes), *working])

    def _queue_borderline(self, sets: Iterable[WireSet]) -> None:
        chosen = set(sets)
        self._borderline = [wires for wires in self._borderline if wires not in chosen]
        for wires in chosen:
            self._queue(wires)

    def _unlikeliness(self, wires: WireSet) -> tuple[float, int]:
        """Short, well-constrained windows first; of equals, the larger set."""
        estimate = self._findings.estimates[wires]
        return estimate.hardness * estimate.rounds, -len(wires)
