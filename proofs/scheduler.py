"""Runs the steps of many proofs side by side on the harness, each distinct step once."""

import shutil
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.run import Run
from sidelock.proofs.cache import Cache
from sidelock.proofs.steps import Finding, Step

T = TypeVar("T")
Flow = Generator[Step | None, Finding, T]
"""Yields each step that it needs, is sent the finding, and returns its conclusion.

Yielding None lets every other flow go as far as it can first.
"""

_LIMITS = {"timeout": " (--budget)", "stopped": " (--timeout)", "out_of_memory": " (--memory)"}


@dataclass
class Task:
    flow: Flow[Any]
    origins: dict[str, str]
    manifest: Path
    place: str | None
    result: Any = None
    findings: list[Finding] = field(default_factory=list)


class Scheduler:
    def __init__(self, run: Run, budget: float, cache: Cache) -> None:
        self._run, self._budget, self._cache = run, budget, cache
        self._work = run.scratch / "work"
        self._findings: dict[str, Finding] = {}
        self._waiting: dict[str, list[Task]] = {}
        self._keys: dict[str, str] = {}
        self._parked: list[Task] = []

    def complete(self, tasks: Sequence[Task]) -> None:
        """Run each flow to its end, and leave its conclusion in `result`."""
        self._parked = list(tasks)
        try:
            while self._parked:
                resumed, self._parked = self._parked, []
                for task in resumed:
                    self._advance(task, None)
                for job, outcome in self._run.outcomes():
                    key = self._keys[job.id]
                    finding = self._findings[key] = _finding(outcome)
                    if job.reusable:
                        self._cache.store(key, finding)
                    for task in self._waiting.pop(key):
                        self._advance(task, finding)
        finally:
            shutil.rmtree(self._work, ignore_errors=True)

    def _advance(self, task: Task, finding: Finding | None) -> None:
        while True:
            task.findings += [finding] if finding else []
            try:
                step = next(task.flow) if finding is None else task.flow.send(finding)
            except StopIteration as end:
                task.result = end.value
                return
            if step is None:
                self._parked.append(task)
                return
            key = self._cache.key(step)
            finding = self._findings.get(key) or self._cache.recall(key)
            if finding is None:
                break
        if key not in self._waiting:
            self._submit(step, key, task)
        self._waiting.setdefault(key, []).append(task)

    def _submit(self, step: Step, key: str, task: Task) -> None:
        arguments = {
            "step": step.model_dump(),
            "origins": task.origins,
            "folder": str(self._work / key),
            "manifest": str(task.manifest),
            "place": task.place,
        }
        name = "sidelock.proofs.tasks:perform"
        job = Job(name, arguments, self._budget, reusable=step.self_contained)
        self._keys[job.id] = key
        self._run.submit(job)


def _finding(outcome: Outcome) -> Finding:
    seconds = round(outcome.seconds, 1)
    if outcome.status == "done":
        return Finding.model_validate(outcome.value | {"seconds": seconds})
    reason = outcome.ending + _LIMITS.get(outcome.status, "")
    return Finding(status="undecided", reason=reason, seconds=seconds)
