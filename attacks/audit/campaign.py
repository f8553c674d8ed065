"""Scheduling the attacks on each channel. No job here can reach the victim's key."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.records import Json
from sidelock.harness.run import Run

Step = str | int
"""A job's name, or for an attack on only the first blocks, their number."""

_TASKS = "sidelock.attacks.audit"
_MORE_BLOCKS = 4
_LONG_SHOT = 0.15  # of the budget, for an attack that the planner sees no way to finish


@dataclass
class Case:
    """One channel, and how each job about it ended."""

    channel: Json
    outcomes: dict[Step, Outcome] = field(default_factory=dict)

    @property
    def blocks(self) -> int:
        return len(self.channel["seen"]["blocks"])

    def value(self, step: Step) -> Json:
        return (self.outcomes[step].value if step in self.outcomes else None) or {}


class Campaign:
    """`budget` is the CPU seconds for one attack."""

    def __init__(self, run: Run, cipher: str, budget: float) -> None:
        self._run, self._cipher, self._budget = run, cipher, budget
        self._waiting: dict[str, tuple[Case, Step]] = {}

    def attack(self, channels: Sequence[Json]) -> list[Case]:
        cases = [Case(channel) for channel in channels]
        # Channels that see the same, as residue often does before and after cleanup, share jobs.
        by_view: dict[str, dict[Step, Outcome]] = {}
        for case in cases:
            shared = by_view.setdefault(json.dumps(case.channel["seen"]), case.outcomes)
            if shared is case.outcomes and case.channel["seen"]["sources"]:
                self._submit(case, "assess", "attack:assess")
            case.outcomes = shared
        for job, outcome in self._run.outcomes():
            outcome.raise_if_bug()
            case, step = self._waiting.pop(job.id)
            case.outcomes[step] = outcome
            self._follow(case, step)
        return cases

    def _follow(self, case: Case, step: Step) -> None:
        value, seed = case.value(step), self._run.seed
        if step == "assess":
            share = 1 if value.get("promising", True) else _LONG_SHOT
            self._submit(case, "attack", "attack:attack", share, seed=seed)
        elif step == "attack" and value.get("key"):
            self._submit(case, "sets", "sets:variable_sets", 0.5)
            self._try_first(case, 1)
        elif step == "attack":
            self._submit(case, "forecast", "attack:forecast", 0.5)
        elif step == "sets" and (smallest := value.get("enabling")):
            self._submit(case, "confirm", "attack:attack", 0.5, seed=seed, findings=smallest)
        elif isinstance(step, int) and not value.get("key"):
            self._try_first(case, step * _MORE_BLOCKS)

    def _try_first(self, case: Case, count: int) -> None:
        """A key from all the blocks starts a climb from one block, until as few will do."""
        if count < case.blocks:
            self._submit(case, count, "attack:attack", _LONG_SHOT, seed=self._run.seed, first=count)

    def _submit(self, case: Case, step: Step, task: str, share: float = 1, **more: object) -> None:
        arguments = {"cipher": self._cipher, "seen": case.channel["seen"], **more}
        job = Job(f"{_TASKS}.{task}", arguments, cpu_seconds=1 + share * self._budget)
        self._waiting[job.id] = case, step
        self._run.submit(job)
