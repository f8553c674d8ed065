"""Findings, kept between runs under the hash of all that they depend on."""

import hashlib
import json
from dataclasses import replace
from importlib import resources
from pathlib import Path

from sidelock.harness.files.cache import Cache, cache_key
from sidelock.harness.jobs import task_name
from sidelock.harness.records import from_json, to_json
from sidelock.harness.version import package_version
from sidelock.proofs.steps import ProofStep, StepFinding

# Whole packages, all that proofs may import, so that no module can move out of the hash. The RTL
# of the properties is in each model.
_CODE = {"proofs": "*.py", "cnf_gen": "*.py", "harness": "*.py", "rtl_props": "*.j2"}


def code_files() -> list[Path]:
    """Those of sidelock's own that a finding depends on."""
    return [
        file
        for package, pattern in _CODE.items()
        for file in sorted(Path(str(resources.files(f"sidelock.{package}"))).rglob(pattern))
    ]


class FindingCache:
    """With no folder it keeps nothing."""

    def __init__(self, folder: Path | None, yosys: str | None) -> None:
        self._cache = Cache(folder)
        code = hashlib.sha256(b"\0".join(file.read_bytes() for file in code_files()))
        self._tools = [yosys, package_version("z3-solver"), code.hexdigest()]

    def key(self, step: ProofStep) -> str:
        return cache_key(self._tools, task_name(step.task), step.model, step.arguments)

    def subject(self, step: ProofStep) -> str:
        """A key that stays the same when the sources are edited."""
        model = step.model
        names = model.top, model.parameters, model.defines
        return cache_key(self._tools, task_name(step.task), names, step.arguments)

    def recall_invariant(self, subject: str) -> str | None:
        entry = self._cache.recall(subject)
        return entry.decode() if entry else None

    def store_invariant(self, subject: str, invariant: str) -> None:
        self._cache.store(subject, invariant.encode())

    def recall(self, key: str) -> StepFinding | None:
        if (entry := self._cache.recall(key)) is None:
            return None
        return replace(from_json(json.loads(entry), StepFinding), cached=True)

    def store(self, key: str, finding: StepFinding) -> None:
        if finding.status != "undecided":
            self._cache.store(key, json.dumps(to_json(finding)).encode())
