"""The command's side of a cluster: one job under way for each worker slot, and the rest queued."""

import json
import logging
import math
import os
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sidelock.harness.cluster import host
from sidelock.harness.cluster.address import checked_address, is_exposed
from sidelock.harness.cluster.admission import SAME_EVERYWHERE, Admission
from sidelock.harness.cluster.cargo import Cargo
from sidelock.harness.errors import InputError, require
from sidelock.harness.files import write_atomic
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.progress import warn
from sidelock.harness.records import Json

_CONNECT_SECONDS = 10.0
_STOP_SECONDS = 5.0
_CENSUS_SECONDS = 1.0
_TRIES = 3
_ABANDONED: Outcome[Any] = Outcome(
    "crashed", None, 0.0, "it was killed on each worker that took it"
)
_TLS = "For TLS, see the settings in docs/cluster.md."

Ending = Outcome[Any] | InputError
"""An InputError is the task's own refusal."""


@dataclass(eq=False)
class _Errand:
    job: Job[Any]
    on_end: Callable[[Ending], None]
    ticket: str = ""
    ending: Ending | None = None
    worker: str | None = None
    outputs: dict[str, bytes] = field(default_factory=dict)
    failure: BaseException | None = None
    is_over: threading.Event = field(default_factory=threading.Event)


def _was_evicted(outcome: Outcome[Any]) -> bool:
    """A worker that is told to close, as by a batch system, may still report its job's end."""
    return outcome.status == "stopped" or outcome.was_killed


def _connect(address: str, seconds: float) -> Any:
    require("distributed", "cluster")
    from distributed import Client

    # Each of its complaints reaches the user as an error of ours.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=seconds, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:
        detail = " ".join(str(error.__cause__ or error).split())[-160:].rpartition(">: ")[2]
        cause = f"cannot connect to {address} ({detail or type(error).__name__})"
        fix = f"Check that a Dask scheduler listens there. {_TLS}"
        raise InputError(cause, place="`scheduler`", fix=fix) from None


class Cluster:
    """`most` limits the jobs under way. `tools` is read when the first job is sent."""

    def __init__(
        self,
        address: str,
        run_folder: Path,
        tools: Iterable[str],
        most: int | None,
        memory_bytes: int,
        seconds: float,
    ) -> None:
        self.address = checked_address(address)
        self._client = _connect(self.address, min(_CONNECT_SECONDS, max(seconds, 1)))
        if is_exposed(self.address):
            warn(f"jobs carry key material, and {self.address} is not encrypted. {_TLS}")
        self._most, self._memory_bytes, self._tools = most or math.inf, memory_bytes, tools
        self.cargo = Cargo(run_folder)
        self.jobs_by_worker: Counter[str] = Counter()
        self._admission: Admission | None = None
        self._waiting: deque[_Errand] = deque()
        self._under_way: set[_Errand] = set()
        self._back: queue.SimpleQueue[_Errand] = queue.SimpleQueue()
        self.alarm, self._bell = os.pipe()
        os.set_blocking(self.alarm, False)
        self._bell_lock, self._is_closed = threading.Lock(), threading.Event()
        self._has_warned = False
        self.slots = 0
        self._count_slots()
        threading.Thread(target=self._keep_counting, daemon=True).start()

    def _count_slots(self) -> None:
        with suppress(Exception):  # `collect` finds out if the scheduler has gone
            self.slots = sum(self._client.nthreads(callback_timeout=_STOP_SECONDS).values())

    def _keep_counting(self) -> None:
        while not self._is_closed.wait(_CENSUS_SECONDS):
            self._count_slots()

    def submit(self, job: Job[Any], on_end: Callable[[Ending], None]) -> None:
        """`on_end` is called exactly once, from `collect` or `stop`."""
        self._waiting.append(_Errand(job, on_end))
        self._dispatch()

    def _dispatch(self) -> None:
        if not self.slots and (self._waiting or self._under_way) and not self._has_warned:
            self._has_warned = True
            warn(f"waiting for a worker to join {self.address}")
        while self._waiting and len(self._under_way) < min(self.slots, self._most):
            admission = self._admission or Admission(self._client, self.cargo, self._tools)
            errand, self._admission = self._waiting.popleft(), admission
            job, outputs = errand.job, list[str]()
            arguments = self.cargo.moved(job.arguments, admission.name, outputs)
            files = len(self.cargo.files)
            fields = [job.task, arguments, job.seconds, job.cpu_seconds]
            request = json.dumps([fields, files, outputs, self._memory_bytes])
            self._under_way.add(errand)
            work = (errand, admission, request, files, outputs)
            threading.Thread(target=self._attend, args=work, daemon=True).start()

    def _attend(
        self, errand: _Errand, admission: Admission, request: str, files: int, outputs: list[str]
    ) -> None:
        try:
            admission.check_all()
            errand.ending, reply = self._ending(errand, admission, request, files)
            errand.worker = reply.get("worker")
            errand.outputs = {p: b for p, b in reply.get("outputs", {}).items() if p in outputs}
        except BaseException as error:
            errand.failure = error
        errand.is_over.set()
        self._back.put(errand)
        with self._bell_lock:
            if not self._is_closed.is_set():
                os.write(self._bell, b"!")

    def _ending(
        self, errand: _Errand, admission: Admission, request: str, files: int
    ) -> tuple[Ending | None, Json]:
        """Dask itself repeats a task whose worker dies."""
        from distributed import KilledWorker

        failures = 0
        while admission is self._admission:
            errand.ticket = ticket = f"sidelock-{os.urandom(16).hex()}"
            task = self._client.submit(host.perform, admission.name, ticket, request, key=ticket)
            try:
                reply: Json = task.result()
            except KilledWorker:
                return _ABANDONED, {}
            if "refusal" in reply:
                return InputError(**json.loads(reply["refusal"])), reply
            if "outcome" in reply:
                outcome = Outcome(**json.loads(reply["outcome"]))
                if admission is not self._admission or not _was_evicted(outcome):
                    return outcome, reply
                if (failures := failures + 1) >= _TRIES:
                    return replace(_ABANDONED, value=outcome.value), reply
                time.sleep(_CENSUS_SECONDS)  # for that worker to leave
                continue
            try:
                admission.prepare(reply["worker"], files)
            except (OSError, KeyError) as error:
                if (failures := failures + 1) >= _TRIES:
                    cause = f"the worker {reply['worker']} could not take the input files ({error})"
                    fix = "Give it room in its --local-directory, or a shared file system."
                    raise InputError(cause, place="`scheduler`", fix=fix) from None
        return None, {}

    def collect(self) -> None:
        """Report the jobs that have ended, and start others."""
        with suppress(BlockingIOError):
            os.read(self.alarm, 1 << 16)
        while not self._back.empty():
            if (errand := self._back.get()) in self._under_way:
                if errand.failure:
                    raise self._explained(errand.failure)
                self._under_way.remove(errand)
                self._report(errand)
        if self._client.status != "running" and (self._waiting or self._under_way):
            raise self._explained(None)
        self._dispatch()

    def _report(self, errand: _Errand) -> None:
        for path, content in errand.outputs.items():
            Path(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomic(Path(path), content)
        if errand.worker and isinstance(errand.ending, Outcome):
            self.jobs_by_worker[errand.worker] += 1
        errand.on_end(errand.ending or Outcome("stopped", None, 0.0))

    def _explained(self, error: BaseException | None) -> InputError:
        from concurrent.futures import CancelledError

        if isinstance(error, InputError):
            return error
        if self._client.status != "running" or isinstance(error, CancelledError):
            cause = f"the connection to {self.address} was lost"
            fix = "Finished jobs are kept: repeat the command with `out` naming this run's folder."
        else:
            cause = f"the cluster cannot run a job ({' '.join(repr(error).split())[:200]})"
            fix = SAME_EVERYWHERE
        return InputError(cause, place="`scheduler`", fix=fix)

    def stop(self) -> None:
        """End every job with what it published, and leave no process or file on any worker."""
        admission, self._admission = self._admission, None
        errands = [*self._under_way, *self._waiting]
        self._under_way, self._waiting = set(), deque()
        tickets: set[str] = set()
        if admission and self._client.status == "running":
            # A worker that does not answer in time cleans up once it sees that we have gone.
            with suppress(Exception):
                patience = {"on_error": "ignore", "callback_timeout": _STOP_SECONDS}
                awaited = [errand.ticket for errand in errands if errand.ticket]
                taken = self._client.run(host.leave, admission.name, awaited, **patience)
                tickets = tickets.union(*taken.values())
        until = time.monotonic() + _STOP_SECONDS
        for errand in errands:
            is_over = errand.is_over.wait(
                max(0, until - time.monotonic()) * (errand.ticket in tickets)
            )
            self._report(errand if is_over else _Errand(errand.job, errand.on_end))

    def close(self) -> None:
        with self._bell_lock:
            self._is_closed.set()
            os.close(self._bell)
            os.close(self.alarm)
        with suppress(Exception):
            self._client.close(timeout=_STOP_SECONDS)
