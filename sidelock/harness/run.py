"""One run of one command: its budget, its workers and its record."""

import json
import math
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from sidelock.harness.errors import InputError
from sidelock.harness.files import sha256
from sidelock.harness.folder import RunFolder
from sidelock.harness.jobs import Job, Json, Outcome
from sidelock.harness.options import RunOptions
from sidelock.harness.pool import Pool
from sidelock.harness.progress import Progress
from sidelock.harness.version import tool_versions


class Run:
    """A context in which a command submits jobs, collects their outcomes, and calls finish().

    A run is the same as an earlier one in its folder if the command, parameters, input
    contents and seed agree. Then each job that finished there is answered from the journal,
    so a command resumes by simply doing the same again.
    """

    def __init__(
        self,
        command: str,
        parameters: Json,
        options: RunOptions | None = None,
        *,
        inputs: Iterable[Path] = (),
        packages: Iterable[str] = (),
        default_timeout: float | None = None,
    ) -> None:
        options = options or RunOptions()
        self._started = time.monotonic()
        timeout = options.timeout or default_timeout
        self.deadline = self._started + (timeout or math.inf)
        self.workers = options.workers
        self.label = command
        self.record: Json = {
            "command": command,
            "parameters": json.loads(json.dumps(parameters)),
            "inputs": [{"path": str(path), "sha256": sha256(path)} for path in inputs],
            "seed": options.seed,
            "budgets": {"timeout": timeout, "jobs": self.workers, "memory_mib": options.memory},
            "tools": tool_versions(packages),
            "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "state": "running",
        }
        self._folder = RunFolder(None if options.out is None else Path(options.out), command)
        self.folder = self._folder.path
        try:
            self._resumed = self._adopt(self._folder.earlier_record())
            self._finished = self._folder.finished_jobs()
            if not self._resumed:
                self._folder.write_record(self.record)
        except BaseException:
            self._folder.close()
            raise
        self.seed: int = self.record["seed"]
        self._pool = Pool(self.workers, options.memory << 20)
        self._progress = Progress(options.progress)
        self._ready: deque[tuple[Job, Outcome]] = deque()
        self._submitted = self._reused = 0

    def _adopt(self, earlier: Json | None) -> bool:
        if self.record["seed"] is None:
            self.record["seed"] = earlier.get("seed") if earlier else int.from_bytes(os.urandom(4))
        if earlier is None:
            return False
        ours, theirs = _identity(self.record), _identity(earlier)
        if differing := [name for name in ours if ours[name] != theirs[name]]:
            raise InputError(
                f"holds another run (not the same {' or '.join(differing)})",
                file=self.folder,
                fix="Give --out a new folder, or repeat the earlier command to resume it.",
            )
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self._pool.stop()
            self._progress.close()
            if isinstance(error, InputError) and not self._resumed:
                self._folder.discard()
            elif isinstance(error, KeyboardInterrupt):
                error.add_note(f"To resume, repeat the command with --out {self.folder}")
        finally:
            self._folder.close()

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def pending(self) -> int:
        """Jobs submitted whose outcomes have not been collected."""
        return len(self._pool) + len(self._ready)

    def submit(self, job: Job) -> None:
        self._submitted += 1
        if job.id in self._finished:
            self._reused += 1
            self._ready.append((job, self._finished[job.id]))
        elif self.seconds_left <= 0:
            self._ready.append((job, Outcome("stopped", None, 0.0)))
        else:
            self._pool.submit(job)

    def outcomes(self) -> Iterator[tuple[Job, Outcome]]:
        """Each submitted job as it ends. More may be submitted meanwhile.

        A task's InputError is raised here.
        """
        while self.pending:
            if self._ready:
                yield self._ready.popleft()
                continue
            self._progress.update(self.label, self._submitted - self.pending, self._submitted)
            for job, outcome in self._pool.poll(self.deadline):
                # Other endings depend on the circumstances, so a resumed run tries again.
                if job.reusable and outcome.status in ("done", "timeout"):
                    self._folder.save_job(job, outcome)
                self._ready.append((job, outcome))

    def map(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Run the jobs in parallel, and return their outcomes in the same order."""
        for job in jobs:
            self.submit(job)
        by_id = {job.id: outcome for job, outcome in self.outcomes()}
        return [by_id[job.id] for job in jobs]

    def value(self, job: Job) -> Any:
        """What one job returns; None if it could not finish."""
        (outcome,) = self.map([job])
        outcome.raise_if_bug()
        return outcome.value if outcome.status == "done" else None

    def finish(self, result: Json, details: Json | None = None) -> Json:
        """Store the command's result, and any details that only its report needs."""
        self._progress.close()
        self.record |= {
            "state": "finished",
            "seconds": round(time.monotonic() - self._started, 3),
            "jobs": {"submitted": self._submitted, "reused": self._reused},
            "result": result,
            "details": details or {},
        }
        self._folder.write_record(self.record)
        return self.record


def _identity(record: Json) -> Json:
    hashes = [entry["sha256"] for entry in record.get("inputs", [])]
    return {name: record.get(name) for name in ("command", "parameters", "seed")} | {
        "inputs": hashes
    }
