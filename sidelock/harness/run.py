"""One run of one command: its budget, its workers and its record."""

import json
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sidelock.harness.errors import InputError
from sidelock.harness.files import MAKE_ROOM, changed_while_read, lack_of_room, sha256, unwritable
from sidelock.harness.folder import RunFolder
from sidelock.harness.interrupts import was_interrupted
from sidelock.harness.jobs import Job, Outcome, task_name
from sidelock.harness.options import RunOptions
from sidelock.harness.progress import Progress, warn
from sidelock.harness.records import Json, to_json
from sidelock.harness.version import tool_versions
from sidelock.harness.workers.dispatch import Dispatcher
from sidelock.harness.workers.journal import Journal, Watch

if TYPE_CHECKING:
    from sidelock.harness.cluster.connection import Cluster

T = TypeVar("T")


class Run:
    """A context in which a command submits jobs, collects their outcomes, and calls finish().

    A run is the same as an earlier one in its folder if the command, parameters, input
    contents and seed agree. Then each job that finished there is answered from the journal,
    so a command resumes by simply doing the same again. An input that changes meanwhile ends the
    run, unless `jobs_read_inputs` is false because each job carries their content.

    `earlier` is the record that the folder held, if any, and `files` are all that jobs read.
    `workers` is how many jobs can run at once, here or on a cluster; `local_workers`, here.
    """

    def __init__(
        self,
        command: str,
        parameters: object,
        options: RunOptions | None = None,
        *,
        inputs: Iterable[Path] = (),
        packages: Iterable[str] = (),
        default_timeout: float | None = None,
        jobs_read_inputs: bool = True,
    ) -> None:
        options = options or RunOptions()
        self._started = time.monotonic()
        timeout = options.timeout or default_timeout
        self.deadline = self._started + (timeout or math.inf)
        self.workers = self.local_workers = options.workers
        inputs = list(inputs)
        self.files = list(inputs)
        self._watch = Watch()
        self._watch.add(inputs if jobs_read_inputs else ())
        self.label = command
        self.record: Json = {
            "command": command,
            "parameters": json.loads(json.dumps(to_json(parameters))),
            "inputs": [{"path": str(path), "sha256": sha256(path)} for path in inputs],
            "seed": options.seed,
            "budgets": {"timeout": timeout, "jobs": self.workers, "memory_mib": options.memory},
            "tools": tool_versions(packages),
            "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "state": "running",
        }
        self._folder = RunFolder(None if options.out is None else Path(options.out), command)
        self.folder = self._folder.path
        self._cluster: Cluster | None = None
        self._is_new = False
        try:
            self.earlier = self._folder.earlier_record()
            self._adopt(self.earlier)
            self._is_new = self.earlier is None
            if options.scheduler is not None:
                self._join(options.scheduler, options, inputs)
            journal = Journal(self._folder.journal, self.record["tools"], self._watch)
            if self.earlier is not None and (code := _open_ended_code(inputs)):
                warn(f"{code} may read other files, so no earlier job's result is used")
                journal.forget()
            self._jobs = Dispatcher(journal, options.workers, options.memory << 20, self._cluster)
            if self._is_new:
                self._folder.write_record(self.record)
        except BaseException as error:
            self._close(error)
            raise
        self.seed: int = self.record["seed"]
        self._progress = Progress(options.progress)
        self._ready: deque[tuple[Job[Any], Outcome[Any]]] = deque()
        self._unfinished = 0

    def _join(self, address: str, options: RunOptions, inputs: list[Path]) -> None:
        from sidelock.harness.cluster.connection import Cluster

        limits = options.jobs, options.memory << 20, self.seconds_left
        self._cluster = Cluster(address, self.folder, self.record["tools"], *limits)
        self._cluster.cargo.add(inputs)
        self.workers = options.jobs or max(1, self._cluster.slots)
        self.record["budgets"] |= {"jobs": self.workers, "scheduler": self._cluster.address}

    def _close(self, error: BaseException | None) -> None:
        resume = f"To resume, repeat the command with `out` {self.folder}"
        try:
            if self._cluster:
                self._cluster.close()
            if isinstance(error, KeyboardInterrupt) or (error and was_interrupted()):
                error.add_note(resume)
            elif isinstance(error, InputError):
                if self._is_new and not self._folder.holds_work():
                    self._folder.discard()
                elif error.fix == MAKE_ROOM:
                    error.fix = f"{MAKE_ROOM} {resume}"
        finally:
            self._folder.close()

    def _adopt(self, earlier: Json | None) -> None:
        if self.record["seed"] is None:
            fresh = int.from_bytes(os.urandom(8)) >> 1  # a capture's key may follow from it
            self.record["seed"] = earlier.get("seed") if earlier else fresh
        if earlier is None:
            return
        ours, theirs = _identity(self.record), _identity(earlier)
        if differing := [name for name in ours if ours[name] != theirs[name]]:
            raise InputError(
                f"holds another run (not the same {' or '.join(differing)})",
                file=self.folder,
                fix="Give `out` a new folder, or repeat the earlier command to resume it.",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        lack = lack_of_room(error)
        try:
            self._progress.close()
            self._jobs.stop()
        finally:
            self._close(lack or error)
        if lack:
            raise lack from None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def scratch(self) -> Path:
        """A folder inside the run's, for what its jobs pass each other. It goes when they end."""
        try:
            self._folder.scratch.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise unwritable(self._folder.scratch, error) from None
        return self._folder.scratch

    @property
    def pending(self) -> int:
        """Jobs submitted whose outcomes have not been collected."""
        return self._unfinished + len(self._ready)

    def show(self, finding: str) -> None:
        """Tell the user now, wherever progress is shown."""
        self._progress.show(finding)

    def share(self, files: Iterable[Path]) -> None:
        """Jobs read these files too, here or on a cluster, though they are not among the inputs."""
        self._watch.add(files := list(files))
        self.files += files
        if self._cluster:
            self._cluster.cargo.add(files)

    def submit(self, job: Job[Any]) -> None:
        if outcome := self._jobs.recall(job):
            self._ready.append((job, outcome))
        elif self.seconds_left <= 0:
            self._ready.append((job, Outcome("stopped", None, 0.0)))
        else:
            self._unfinished += 1
            self._jobs.submit(job)

    def cancel(self) -> None:
        """Kill the pending jobs, and forget their outcomes."""
        self._jobs.stop()
        self._ready.clear()
        self._unfinished = 0

    def outcomes(self, *tasks: Callable[..., T]) -> Iterator[tuple[Job[T], Outcome[T]]]:
        """Each submitted job as it ends, which is of one of these tasks. More may be submitted.

        A task's InputError is raised here.
        """
        for job, outcome in self._endings():
            assert not tasks or job.task in map(task_name, tasks), job.task
            yield job, outcome

    def _endings(self) -> Iterator[tuple[Job[Any], Outcome[Any]]]:
        while self.pending:
            if was_interrupted():
                raise KeyboardInterrupt
            if self._ready:
                job, outcome = self._ready.popleft()
                yield job, job.read(outcome)
                continue
            submitted = self._jobs.counts["submitted"]
            self._progress.update(self.label, submitted - self.pending, submitted)
            self._ready += self._jobs.poll(self.deadline)
            self._unfinished -= len(self._ready)
            if any(job.reusable for job, _ in self._ready) and (path := self._watch.changed()):
                raise changed_while_read(path)

    def map(self, jobs: Sequence[Job[T]]) -> list[Outcome[T]]:
        """Run the jobs in parallel, and return their outcomes in the same order."""
        for job in jobs:
            self.submit(job)
        by_id = {job.id: outcome for job, outcome in self._endings()}
        return [by_id[job.id] for job in jobs]

    def perform(self, job: Job[T]) -> Outcome[T]:
        """How one job ends, unless its task raises."""
        (outcome,) = self.map([job])
        outcome.raise_if_bug()
        return outcome

    def value(self, job: Job[T]) -> T | None:
        """What one job returns; None if it could not finish."""
        return self.perform(job).result

    def finish(self, result: Json, details: object = None) -> Json:
        """Store the command's result, and any details that only its report needs."""
        self._progress.close()
        spread: Json = {"by_worker": dict(self._cluster.jobs_by_worker)} if self._cluster else {}
        self.record |= {
            "state": "finished",
            "seconds": round(time.monotonic() - self._started, 3),
            "jobs": dict(self._jobs.counts) | spread,
            "result": result,
            "details": to_json(details or {}),
        }
        self._folder.write_record(self.record)
        self._is_new = False
        return self.record


def _open_ended_code(inputs: list[Path]) -> Path | None:
    from sidelock.harness.files.user_code import is_self_contained

    code = (path for path in inputs if path.suffix.lower() == ".py")
    return next((path for path in code if not is_self_contained(path)), None)


def _identity(record: Json) -> Json:
    hashes = [entry["sha256"] for entry in record.get("inputs", [])]
    return {name: record.get(name) for name in ("command", "parameters", "seed")} | {
        "inputs": hashes
    }
