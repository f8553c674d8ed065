"""Runs the steps of many proofs side by side on the harness, each distinct step once."""

import hashlib
import json
import shutil
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from sidelock.harness.errors import InputError
from sidelock.harness.files import read_text, write_atomic
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.run import Run
from sidelock.harness.version import package_version
from sidelock.harness.yosys import yosys_version
from sidelock.proofs.steps import Finding, Step

T = TypeVar("T")
Flow = Generator[Step | None, Finding, T]
"""Yields each step that it needs, is sent the finding, and returns its conclusion.

Yielding None lets every other flow go as far as it can first.
"""

CACHE_VERSION = 1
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
    def __init__(self, run: Run, budget: float, cache: Path | None) -> None:
        self._run, self._budget, self._cache = run, budget, cache
        self._tools, self._schemes = _tools_digest(), _schemes_digest()
        self._work = run.folder.resolve() / "work"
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
                        self._store(key, finding)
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
            tools = self._tools + self._schemes * (step.kind == "scheme")
            key = hashlib.sha256((tools + step.model_dump_json()).encode()).hexdigest()
            finding = self._findings.get(key) or self._recall(key)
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
        name = "sidelock.proofs.steps:perform"
        job = Job(name, arguments, self._budget, reusable=step.self_contained)
        self._keys[job.id] = key
        self._run.submit(job)

    def _recall(self, key: str) -> Finding | None:
        # A damaged entry is only a miss.
        with suppress(InputError, ValueError, KeyError, TypeError):
            if self._cache:
                entry = json.loads(read_text(self._cache / f"{key}.json"))
                if (entry["version"], entry["key"]) == (CACHE_VERSION, key):
                    return Finding.model_validate(entry["finding"] | {"cached": True})
        return None

    def _store(self, key: str, finding: Finding) -> None:
        if self._cache and finding.status != "undecided":
            entry = {"version": CACHE_VERSION, "key": key, "finding": finding.model_dump()}
            # A cache that cannot be written costs time, not a verdict.
            with suppress(OSError, InputError):
                self._cache.mkdir(parents=True, exist_ok=True)
                write_atomic(self._cache / f"{key}.json", json.dumps(entry))


def _finding(outcome: Outcome) -> Finding:
    seconds = round(outcome.seconds, 1)
    if outcome.status == "done":
        return Finding.model_validate(outcome.value | {"seconds": seconds})
    reason = outcome.ending + _LIMITS.get(outcome.status, "")
    return Finding(status="undecided", reason=reason, seconds=seconds)


def _schemes_digest() -> str:
    """What a finding about a scheme depends on besides."""
    digest = hashlib.sha256()
    for package in ("proofs.agreement", "proofs.forge", "proofs.schemes", "cnf_gen.netlist"):
        for file in sorted(resources.files(f"sidelock.{package}").iterdir(), key=str):
            digest.update(file.read_bytes() if file.name.endswith(".py") else b"")
    digest.update((resources.files("sidelock.cnf_gen") / "table.py").read_bytes())
    return digest.hexdigest()


def _tools_digest() -> str:
    """All that a finding depends on besides its step."""
    digest = hashlib.sha256(f"{yosys_version()} {package_version('z3-solver')}".encode())
    proofs, harness = resources.files("sidelock.proofs"), resources.files("sidelock.harness")
    modules = sorted((file for file in proofs.iterdir() if file.name.endswith(".py")), key=str)
    for file in (
        *modules,
        harness / "sources.py",
        harness / "yosys.py",
        resources.files("sidelock.rtl_props") / "tag_check" / "binding.svh.j2",
    ):
        digest.update(file.read_bytes())
    return digest.hexdigest()
