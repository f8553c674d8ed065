"""Warm worker processes that are killed when a job passes its time or memory limit."""

import json
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any

from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, Outcome

_POLL_SECONDS = 0.2


class _Worker:
    def __init__(self) -> None:
        lifeline, self._lifeline = os.pipe()
        self._process = subprocess.Popen(
            # -P: a file in the user's folder must not shadow a module.
            [sys.executable, "-P", "-m", "sidelock.harness.worker", str(lifeline)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[lifeline],
            start_new_session=True,
        )
        os.close(lifeline)
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        self._unread = bytearray()
        self._started = self._measured = 0.0
        self._partial: Any = None
        self.deadline = math.inf
        self.alive = True

    def fileno(self) -> int:
        return self._answers.fileno()

    def start(self, job: Job) -> None:
        self._started = self._measured = time.monotonic()
        self.deadline = math.inf if job.seconds is None else self._started + job.seconds
        self._partial = None
        request = json.dumps([job.task, job.arguments, job.cpu_seconds])
        with suppress(BrokenPipeError):  # the next read reports the death
            self._requests.write(request.encode() + b"\n")
            self._requests.flush()

    def read(self) -> Outcome | None:
        """Take what the worker has written; an outcome once its job has ended."""
        chunk = os.read(self.fileno(), 1 << 20)
        if not chunk:
            self.kill()
            if self._process.returncode == -signal.SIGPROF:
                return self.abort("timeout")
            return self.abort("crashed", f"the worker died with status {self._process.returncode}")
        self._unread += chunk
        if b"\n" not in chunk:
            return None
        *lines, self._unread = self._unread.split(b"\n")
        for kind, value in map(json.loads, lines):
            if kind == "partial":
                self._partial = value
            elif kind == "done":
                return Outcome("done", value, time.monotonic() - self._started)
            elif kind == "refused":
                raise InputError(**value)
            else:
                return self.abort(kind, value)
        return None

    def enforce(self, memory_bytes: int) -> Outcome | None:
        from sidelock.harness.processes import resident_bytes

        now = time.monotonic()
        if now >= self.deadline:
            return self.abort("timeout")
        if now - self._measured >= _POLL_SECONDS:
            self._measured = now
            if resident_bytes(self._process.pid) > memory_bytes:
                return self.abort("out_of_memory")
        return None

    def abort(self, status: Any, detail: str = "") -> Outcome:
        self.kill()
        return Outcome(status, self._partial, time.monotonic() - self._started, detail)

    def kill(self) -> None:
        from sidelock.harness.processes import kill_session

        if self.alive:
            self.alive = False
            kill_session(self._process.pid)
            self._process.wait()
            os.close(self._lifeline)
            self._answers.close()
            with suppress(BrokenPipeError):
                self._requests.close()


class Pool:
    """Runs jobs in the order of submission, on up to `size` workers started on demand."""

    def __init__(self, size: int, memory_bytes: int) -> None:
        self._size = size
        self._memory_bytes = memory_bytes
        self._queue: deque[Job] = deque()
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, Job] = {}

    def __len__(self) -> int:
        return len(self._queue) + len(self._busy)

    def submit(self, job: Job) -> None:
        self._queue.append(job)
        self._dispatch()

    def _dispatch(self) -> None:
        while self._queue and len(self._busy) < self._size:
            worker = self._idle.pop() if self._idle else _Worker()
            self._busy[worker] = self._queue.popleft()
            worker.start(self._busy[worker])

    def poll(self, deadline: float) -> list[tuple[Job, Outcome]]:
        """Wait briefly, and return the jobs that ended. At `deadline`, all of them end."""
        if time.monotonic() >= deadline:
            return self.stop()
        wake = min([deadline, *(worker.deadline for worker in self._busy)])
        pause = min(_POLL_SECONDS, max(0.0, wake - time.monotonic()))
        ready, _, _ = select.select(list(self._busy), [], [], pause)
        ended = []
        for worker in list(self._busy):
            outcome = worker.read() if worker in ready else None
            if outcome := outcome or worker.enforce(self._memory_bytes):
                ended.append((self._busy.pop(worker), outcome))
                if worker.alive:
                    self._idle.append(worker)
        self._dispatch()
        return ended

    def stop(self) -> list[tuple[Job, Outcome]]:
        """Kill every worker, and return the jobs that this cut short."""
        stopped = [(job, worker.abort("stopped")) for worker, job in self._busy.items()]
        stopped += [(job, Outcome("stopped", None, 0.0)) for job in self._queue]
        for worker in self._idle:
            worker.kill()
        self._busy, self._idle, self._queue = {}, [], deque()
        return stopped
