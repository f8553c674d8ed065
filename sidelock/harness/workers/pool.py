"""The warm processes of this machine."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.workers.handle import PartsHandler, WarmProcess, local_process, readable


class Pool:
    """Runs jobs in the order of submission, on up to `size` workers started on demand."""

    def __init__(self, size: int, memory_bytes: int, on_parts: PartsHandler) -> None:
        self._size = size
        self._memory_bytes = memory_bytes
        self._on_parts = on_parts
        self._queue: deque[Job[Any]] = deque()
        self._idle: list[WarmProcess] = []
        self._busy: list[WarmProcess] = []

    def submit(self, job: Job[Any]) -> None:
        self._queue.append(job)
        self._dispatch()

    def _dispatch(self) -> None:
        while self._queue and len(self._busy) < self._size:
            self._busy.append(self._idle.pop() if self._idle else local_process(self._on_parts))
            self._busy[-1].start(self._queue.popleft())

    def poll(
        self, deadline: float, alarms: Iterable[int]
    ) -> Iterator[tuple[Job[Any], Outcome[Any]]]:
        """Wait briefly, or until one of `alarms` can be read, and yield the jobs that ended."""
        wake = min([deadline, *(worker.deadline for worker in self._busy)])
        ready = readable([*alarms, *(worker.fileno() for worker in self._busy)], wake)
        for worker in list(self._busy):
            if outcome := worker.step(ready, self._memory_bytes):
                self._busy.remove(worker)
                if worker.alive:
                    self._idle.append(worker)
                yield worker.job, outcome
        self._dispatch()

    def stop(self) -> list[tuple[Job[Any], Outcome[Any]]]:
        """Kill every worker, and return the jobs that this cut short."""
        stopped = [(worker.job, worker.abort("stopped")) for worker in self._busy]
        stopped += [(job, Outcome("stopped", None, 0.0)) for job in self._queue]
        for worker in self._idle:
            worker.kill()
        self._busy, self._idle, self._queue = [], [], deque()
        return stopped
