"""Where each job is answered: from the journal, on a cluster, or on this machine."""

import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.progress import warn
from sidelock.harness.workers.handle import WarmProcess
from sidelock.harness.workers.journal import Journal
from sidelock.harness.workers.pool import Pool

if TYPE_CHECKING:
    from sidelock.harness.cluster.connection import Cluster


class Dispatcher:
    """A job that a cluster's worker refuses is tried here: it may lack a file or a program.

    One whose process here is killed from outside runs once more.
    """

    def __init__(
        self, journal: Journal, size: int, memory_bytes: int, cluster: "Cluster | None"
    ) -> None:
        self._journal, self._cluster = journal, cluster
        self._pool = Pool(size, memory_bytes, self._on_parts)
        self._ended: list[tuple[Job[Any], Outcome[Any]]] = []
        self._refusals: dict[str, InputError] = {}
        self._repeated: set[str] = set()
        self._has_warned = False
        self.counts = Counter(submitted=0, reused=0)

    def recall(self, job: Job[Any]) -> Outcome[Any] | None:
        """Count the job, and give its outcome if an earlier start of this run has one."""
        outcome = self._journal.recall(job)
        self.counts.update(submitted=1, reused=int(outcome is not None))
        return outcome

    def submit(self, job: Job[Any]) -> None:
        if self._cluster and job.may_travel:
            self._cluster.submit(job, partial(self._came_back, job))
        else:
            self._pool.submit(job)

    def poll(self, deadline: float) -> list[tuple[Job[Any], Outcome[Any]]]:
        """Wait briefly, and return the jobs that ended. At `deadline`, all of them end."""
        if time.monotonic() >= deadline:
            return self.stop()
        alarms = [self._cluster.alarm] if self._cluster else []
        for job, outcome in self._pool.poll(deadline, alarms):
            if outcome.was_killed and job.id not in self._repeated:
                self._repeated.add(job.id)
                warn(f"a job runs again, since {outcome.ending}")
                self._pool.submit(job)
                continue
            self._end(job, outcome)
            if (refusal := self._refusals.pop(job.id, None)) and not self._has_warned:
                self._has_warned = True
                warn(f"work ran on this machine, since a worker refused it: {refusal}")
        if self._cluster:
            self._cluster.collect()
        ended, self._ended = self._ended, []
        return ended

    def stop(self) -> list[tuple[Job[Any], Outcome[Any]]]:
        """End every job, wherever it is. More may be submitted afterwards."""
        self._ended += self._pool.stop()
        if self._cluster:
            self._cluster.stop()
            self._ended += self._pool.stop()  # what the cluster refused meanwhile
        ended, self._ended = self._ended, []
        return ended

    def _end(self, job: Job[Any], outcome: Outcome[Any]) -> None:
        self._journal.keep(job, outcome)
        self._ended.append((job, outcome))

    def _came_back(self, job: Job[Any], ending: Outcome[Any] | InputError) -> None:
        if isinstance(ending, InputError):
            self._refusals[job.id] = ending
            self._pool.submit(job)
        else:
            self._end(job, ending)

    def _on_parts(self, process: WarmProcess, kind: str, message: Any) -> None:
        """Reply with [value] for each part that is done, and None for each left to the task."""
        if kind == "part_done":
            task, arguments, value, seconds = message
            self._journal.keep(Job(task, arguments), Outcome("done", value, seconds))
            return
        whole, parts = process.job, list[Job[Any]](Job(*each) for each in message)
        replies = [[kept.value] if (kept := self.recall(part)) else None for part in parts]
        awaited = {at for at, reply in enumerate(replies) if reply is None and self._cluster}

        def came_back(at: int, ending: Outcome[Any] | InputError) -> None:
            if isinstance(ending, InputError):
                self._refusals[whole.id] = ending
            elif ending.status == "done":
                self._journal.keep(parts[at], ending)
                replies[at] = [ending.value]
            elif ending.status != "stopped":
                self._refusals[whole.id] = InputError(ending.ending)
            awaited.remove(at)
            if not awaited:
                process.send(replies)

        if self._cluster and awaited:
            for at in sorted(awaited):
                self._cluster.submit(parts[at], partial(came_back, at))
        else:
            process.send(replies)
