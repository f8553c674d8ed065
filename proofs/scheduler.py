"""Runs the steps of many proofs side by side on the harness, each distinct step once."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.run import Run
from sidelock.proofs.cache import FindingCache
from sidelock.proofs.steps import Flow, ProofStep, StepFinding, Workspace

T = TypeVar("T")

_LIMITS = {"timeout": " (--budget)", "stopped": " (--timeout)", "out_of_memory": " (--memory)"}


@dataclass
class Obligation(Generic[T]):
    """Something that is to be shown of a property. The scheduler fills in its `result`."""

    flow: Flow[T]
    origins: dict[str, Path]
    manifest: Path
    place: str | None = None
    findings: list[StepFinding] = field(default_factory=list)
    is_complete: bool = False
    result: T = field(init=False)


class Scheduler:
    def __init__(self, run: Run, budget: float, cache: FindingCache) -> None:
        self._run, self._budget, self._cache = run, budget, cache
        self._work = run.scratch / "work"
        self._findings: dict[str, StepFinding] = {}
        self._waiting: dict[str, list[Obligation[Any]]] = {}
        self._keys: dict[str, str] = {}
        self._subjects: dict[str, str] = {}
        self._parked: list[Obligation[Any]] = []

    def complete(self, obligations: Sequence[Obligation[Any]]) -> None:
        """Run each flow to its end."""
        self._parked = list(obligations)
        try:
            while self._parked:
                resumed, self._parked = self._parked, []
                for each in resumed:
                    self._advance(each, None)
                self._collect()
        finally:
            shutil.rmtree(self._work, ignore_errors=True)

    def _collect(self) -> None:
        job: Job[StepFinding]
        outcome: Outcome[StepFinding]
        for job, outcome in self._run.outcomes():
            key = self._keys[job.id]
            finding = self._findings[key] = _finding(outcome)
            if job.reusable:
                self._cache.store(key, finding)
            if finding.invariant:
                self._cache.store_invariant(self._subjects[key], finding.invariant)
            for each in self._waiting.pop(key):
                self._advance(each, finding)

    def _advance(self, owed: Obligation[Any], finding: StepFinding | None) -> None:
        while True:
            if finding:
                owed.findings.append(finding)
            try:
                step = next(owed.flow) if finding is None else owed.flow.send(finding)
            except StopIteration as end:
                owed.result, owed.is_complete = end.value, True
                return
            if step is None:
                self._parked.append(owed)
                return
            key = self._cache.key(step)
            finding = self._findings.get(key) or self._cache.recall(key)
            if finding is None:
                break
        if key not in self._waiting:
            self._submit(step, key, owed)
        self._waiting.setdefault(key, []).append(owed)

    def _submit(self, step: ProofStep, key: str, owed: Obligation[Any]) -> None:
        subject = self._subjects[key] = self._cache.subject(step)
        hint = self._cache.recall_invariant(subject)
        work = Workspace(
            self._work / key, owed.origins, owed.manifest, owed.place, hint, self._budget
        )
        job = step.job(work).within(seconds=self._budget)
        self._keys[job.id] = key
        self._run.submit(job)


def _finding(outcome: Outcome[StepFinding]) -> StepFinding:
    seconds = round(outcome.seconds, 1)
    if outcome.status == "done" and outcome.value:
        return replace(outcome.value, seconds=seconds)
    # What it had published says how far it got.
    reason = outcome.ending + _LIMITS.get(outcome.status, "")
    so_far = outcome.value or StepFinding("undecided")
    return replace(so_far, status="undecided", reason=reason, seconds=seconds)
