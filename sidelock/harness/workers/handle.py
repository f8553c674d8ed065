"""A process that stays warm between jobs, and is killed when one passes its limits."""

import json
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sidelock.harness.errors import InputError
from sidelock.harness.files import check_room
from sidelock.harness.files.temporary import clear_scratch, drafts_of, name_scratch
from sidelock.harness.jobs import Job, Outcome, death

POLL_SECONDS = 0.2

PartsHandler = Callable[["WarmProcess", str, Any], None]
"""Takes a task's messages about its parts: "parts", which wants a reply, and "part_done"."""


def readable(descriptors: Iterable[int], until: float) -> set[int]:
    """Wait briefly, and not past `until`, for any of them."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    pause = min(POLL_SECONDS, max(0.0, until - time.monotonic()))
    return {descriptor for descriptor, _ in poller.poll(math.ceil(1000 * pause))}


class WarmProcess:
    """It runs in `folder`. If this process dies, it goes too, and deletes the `copies` folders."""

    def __init__(
        self, on_parts: PartsHandler, folder: Path | None = None, copies: Sequence[str] = ()
    ) -> None:
        self._scratch = name_scratch()
        lifeline, self._lifeline = os.pipe()
        # -P: a file in the user's folder must not shadow a module.
        command = [sys.executable, "-P", "-m", "sidelock.harness.workers.main", str(lifeline)]
        # It inherits the mask. Solvers catch SIGINT themselves, and would answer "unknown".
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self._process = subprocess.Popen(
                [*command, self._scratch, *copies],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=folder,
                pass_fds=[lifeline],
                start_new_session=True,
            )
        finally:
            os.close(lifeline)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        self.on_parts = on_parts
        self._unread = bytearray()
        self._started = self._measured = 0.0
        self._partial: Any = None
        self.deadline = math.inf
        self.alive = True

    def fileno(self) -> int:
        return self._answers.fileno()

    def start(self, job: Job[Any]) -> None:
        self.job = job
        self._started = self._measured = time.monotonic()
        self.deadline = math.inf if job.seconds is None else self._started + job.seconds
        self._partial = None
        self.send([job.task, job.arguments, job.cpu_seconds])

    def send(self, message: Any) -> None:
        if self.alive:
            with suppress(BrokenPipeError):  # the next read reports the death
                self._requests.write(json.dumps(message).encode() + b"\n")
                self._requests.flush()

    def step(self, ready: set[int], memory_bytes: int) -> Outcome[Any] | None:
        """The job's outcome, once it has ended. A task's InputError is raised here."""
        outcome = self._read() if self.fileno() in ready else None
        return outcome or self._enforce(memory_bytes)

    def _read(self) -> Outcome[Any] | None:
        chunk = os.read(self.fileno(), 1 << 20)
        if not chunk:
            try:
                for draft in drafts_of(self._scratch):
                    check_room(draft.parent)  # HDF5 crashes on a full disk
            finally:
                self.kill()
            if self._process.returncode == -signal.SIGPROF:
                return self.abort("timeout")
            return self.abort("crashed", death(self._process.returncode))
        self._unread += chunk
        if b"\n" not in chunk:
            return None
        *lines, self._unread = self._unread.split(b"\n")
        for kind, value in map(json.loads, lines):
            if kind == "partial":
                self._partial = value
            elif kind in ("parts", "part_done"):
                self.on_parts(self, kind, value)
            elif kind == "done":
                return Outcome("done", value, time.monotonic() - self._started)
            elif kind == "refused":
                raise InputError(**value)
            else:
                return self.abort(kind, value)
        return None

    def _enforce(self, memory_bytes: int) -> Outcome[Any] | None:
        from sidelock.harness.workers.processes import resident_bytes

        now = time.monotonic()
        if now >= self.deadline:
            return self.abort("timeout")
        if now - self._measured >= POLL_SECONDS:
            self._measured = now
            if resident_bytes(self._process.pid) > memory_bytes:
                return self.abort("out_of_memory")
        return None

    def abort(self, status: Any, detail: str = "") -> Outcome[Any]:
        self.kill()
        return Outcome(status, self._partial, time.monotonic() - self._started, detail)

    def kill(self) -> None:
        from sidelock.harness.workers.processes import kill_session

        if self.alive:
            self.alive = False
            # Clear it while the watchdog lives, in case this process is the next to be killed.
            os.kill(self._process.pid, signal.SIGKILL)
            clear_scratch(self._scratch)
            kill_session(self._process.pid)
            self._process.wait()
            clear_scratch(self._scratch)
            os.close(self._lifeline)
            self._answers.close()
            with suppress(BrokenPipeError):
                self._requests.close()


_early: list[WarmProcess] = []


def start_early(*modules: str) -> None:
    """Have a process load modules before any run exists. Left unused, it ends with this one."""
    _early.append(WarmProcess(lambda *_: None))
    for module in modules:
        _early[-1].send(module)


def local_process(on_parts: PartsHandler) -> WarmProcess:
    if not _early:
        return WarmProcess(on_parts)
    _early[-1].on_parts = on_parts
    return _early.pop()
