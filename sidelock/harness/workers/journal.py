"""The jobs that a run has finished, and the conditions under which they may be used again."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sidelock.harness.files import unwritable
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.records import Json

_EDITION = 2  # raise it when a task's old answers must not be used, though the release is the same


def stamp(path: Path) -> tuple[int, int] | None:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    return stat.st_size, stat.st_mtime_ns


class Watch:
    """Files that jobs read, each at its own time, and that must therefore stay as they are."""

    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, int] | None] = {}

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._stamps.setdefault(path, stamp(path))

    def changed(self) -> Path | None:
        return next((path for path, first in self._stamps.items() if stamp(path) != first), None)


class Journal:
    """It answers only for the same `tools`: a newer one may have mended what an older one found."""

    def __init__(self, path: Path, tools: Json, inputs: Watch) -> None:
        self._path, self._inputs = path, inputs
        versions = json.dumps(tools | {"python": None, "journal": _EDITION}, sort_keys=True)
        self._tools = hashlib.sha256(versions.encode()).hexdigest()[:12]
        self._earlier: dict[str, Outcome[Any]] = {}
        with suppress(FileNotFoundError), path.open("rb") as lines:
            for line in lines:
                # A kill or a full disk can tear a line; that job simply runs again.
                with suppress(ValueError, KeyError, TypeError):
                    if (entry := json.loads(line))["tools"] == self._tools:
                        self._earlier[entry["id"]] = Outcome(**entry["outcome"])

    def recall(self, job: Job[Any]) -> Outcome[Any] | None:
        """Its outcome in an earlier start of this run."""
        return self._earlier.get(job.id)

    def forget(self) -> None:
        self._earlier.clear()

    def keep(self, job: Job[Any], outcome: Outcome[Any]) -> None:
        # Other endings depend on the circumstances, so a resumed run tries again.
        if not job.reusable or outcome.status not in ("done", "timeout") or self._inputs.changed():
            return
        entry = {"id": job.id, "tools": self._tools, "task": job.task, "outcome": vars(outcome)}
        try:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "w") as journal:
                # The newline comes first, to part this entry from a torn one.
                journal.write("\n" + json.dumps(entry))
        except OSError as error:
            raise unwritable(self._path, error) from None
