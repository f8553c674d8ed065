"""Which sets to attack, in which order.

Sets go by size, and a superset of an enabling set is never looked at. Sets whose attacks differ
only by a shift or a reversal share a shape, and one or two of them decide whether the rest are
worth the budget. That only saves work: a set is called enabling by its own attacks alone.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from sidelock.attacks.enabling.trials import TASKS, Attacker, trial_result
from sidelock.harness.jobs import Job, Json
from sidelock.harness.run import Run

WireSet = tuple[str, ...]

_SETS_A_JOB, _JOBS_AT_ONCE = 16, 256
_TRIES_AN_EASY_SHAPE = 2


@dataclass
class Findings:
    enabling: dict[WireSet, list[float]] = field(default_factory=dict)
    """With the CPU seconds of each attack."""
    undecided: dict[WireSet, Json] = field(default_factory=dict)
    """With how the failing attack ended, and the keys recovered before it."""
    estimates: dict[WireSet, Json] = field(default_factory=dict)
    """Every set that the search reached."""
    complete: bool = True
    observations: dict[WireSet, int] = field(default_factory=dict)
    """How many the attacks of each enabling set saw."""

    def carried_over(self) -> "Findings":
        """What still holds with more observations."""
        estimates = {wires: self.estimates[wires] for wires in self.enabling}
        return Findings(dict(self.enabling), {}, estimates, self.complete, dict(self.observations))

    def is_implied(self, wires: WireSet) -> bool:
        """Whether a smaller enabling set lies inside it."""
        sizes = range(1, len(wires))
        return any(s in self.enabling for n in sizes for s in itertools.combinations(wires, n))


class SetSearch:
    def __init__(self, run: Run, attacker: Attacker, keys: int, earlier: Findings) -> None:
        self._run, self._attacker, self._keys = run, attacker, keys
        self.findings = earlier.carried_over()
        self._successes: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()

    def search(self, wires: Sequence[str], max_size: int, probes: int) -> Findings:
        for size in range(1, max_size + 1):
            self._run.label = f"Sets of {size}"
            subsets = itertools.combinations(wires, size)
            unknown = (s for s in subsets if s not in self.findings.enabling)
            sets = self._estimate(itertools.filterfalse(self.findings.is_implied, unknown))
            easy = self._with_outlook(sets, "easy")
            for attempt in range(_TRIES_AN_EASY_SHAPE):
                self._attack(self._scouts(easy, failures=attempt))
            self._attack(self._of_working_shapes(easy))
        self._run.label = "Borderline sets"
        borderline = self._with_outlook(self.findings.estimates, "borderline")
        borderline.sort(key=self._unlikeliness)
        self._attack(self._scouts(borderline, failures=0)[:probes])
        for size in range(1, max_size + 1):
            self._attack(self._of_working_shapes(s for s in borderline if len(s) == size))
        return self.findings

    def _unlikeliness(self, wires: WireSet) -> tuple[float, int]:
        """Short, well-constrained windows first; of equals, the larger set."""
        estimate = self.findings.estimates[wires]
        return estimate["hardness"] * estimate["rounds"], -len(wires)

    def _estimate(self, sets: Iterator[WireSet]) -> list[WireSet]:
        """The sets that got an estimate: all of them, unless the search is cut short."""
        settings = {
            name: getattr(self._attacker, name) for name in ("cipher", "observations", "method")
        }
        estimated: list[WireSet] = []
        while self.findings.complete:
            taken = (list(itertools.islice(sets, _SETS_A_JOB)) for _ in range(_JOBS_AT_ONCE))
            if not (chunks := list(filter(None, taken))):
                break
            jobs = [Job(f"{TASKS}:estimate_sets", {"sets": chunk, **settings}) for chunk in chunks]
            for chunk, outcome in zip(chunks, self._run.map(jobs), strict=True):
                outcome.raise_if_bug()
                if outcome.status == "done":
                    self.findings.estimates.update(zip(chunk, outcome.value, strict=True))
                    estimated += chunk
                else:
                    self.findings.complete = False
        return estimated

    def _with_outlook(self, sets: Iterable[WireSet], outlook: str) -> list[WireSet]:
        return [wires for wires in sets if self.findings.estimates[wires]["outlook"] == outlook]

    def _shape(self, wires: WireSet) -> str:
        return str(self.findings.estimates[wires]["shape"])

    def _open(self, sets: Iterable[WireSet]) -> list[WireSet]:
        done = self.findings.enabling.keys() | self.findings.undecided.keys()
        return [s for s in sets if s not in done and not self.findings.is_implied(s)]

    def _scouts(self, sets: Iterable[WireSet], failures: int) -> list[WireSet]:
        """One set of each shape that has not worked yet, and has failed at most so often."""
        scouts: dict[str, WireSet] = {}
        for wires in self._open(sets):
            shape = self._shape(wires)
            if not self._successes[shape] and self._failures[shape] <= failures:
                scouts.setdefault(shape, wires)
        return list(scouts.values())

    def _of_working_shapes(self, sets: Iterable[WireSet]) -> list[WireSet]:
        return [wires for wires in self._open(sets) if self._successes[self._shape(wires)]]

    def _attack(self, sets: list[WireSet]) -> None:
        """Attack key after key. A set is given up at its first failure."""
        waiting = iter(sets)
        times: dict[WireSet, list[float]] = {}

        def start_next() -> None:
            for wires in waiting:
                shape = self._shape(wires)
                if self._failures[shape] < self._successes[shape] + _TRIES_AN_EASY_SHAPE:
                    times[wires] = []
                    self._run.submit(self._attacker.job(wires, 0))
                    return

        for _ in range(self._run.workers):
            start_next()
        for job, outcome in self._run.outcomes():
            wires, result = tuple(job.arguments["wires"]), trial_result(outcome)
            recovered = times[wires]
            if result["status"] == "recovered":
                recovered.append(result["seconds"])
                if len(recovered) < self._keys:
                    self._run.submit(self._attacker.job(wires, len(recovered)))
                    continue
                self.findings.enabling[wires] = recovered
                self.findings.observations[wires] = self._attacker.observations
                self._successes[self._shape(wires)] += 1
            elif result["status"] in ("stopped", "crashed"):
                self.findings.complete = False
            else:
                failure = {"reason": result["status"], "recovered": len(recovered)}
                self.findings.undecided[wires] = failure
                self._failures[self._shape(wires)] += 1
            start_next()
