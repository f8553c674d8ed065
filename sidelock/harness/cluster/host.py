"""What runs inside a Dask worker: for each command, a visit with its files and warm processes.

A Dask thread only watches a process, since a thread that runs a solver could never be stopped.
"""

import asyncio
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from sidelock.harness.cluster.cargo import identity
from sidelock.harness.cluster.software import installed
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.records import Json
from sidelock.harness.workers.handle import WarmProcess, readable

_WATCH_SECONDS = 2.0

_visits: dict[str, "_Visit"] = {}
_ended: set[str] = set()
"""A job that was on its way when its visit ended must not start another."""


def _keep_parts_whole(process: WarmProcess, kind: str, message: Any) -> None:
    if kind == "parts":
        process.send([None] * len(message))


class _Visit:
    def __init__(self, scratch: str, home: str) -> None:
        self.root = str(Path(tempfile.mkdtemp(prefix="sidelock-", dir=scratch)).resolve())
        self._home = self.copy_of(home)
        self._home.mkdir(parents=True, exist_ok=True)
        self.files = -1
        self.tickets: set[str] = set()
        self.watcher: asyncio.Task[None] | None = None
        self._idle: list[WarmProcess] = []
        self._running = 0
        self._is_over = False
        self._changed = threading.Condition()

    def copy_of(self, path: str) -> Path:
        return Path(self.root + path)

    def link(self, files: list[tuple[str, str]]) -> list[str]:
        """Use each file that this machine has too, and return the others."""
        lacking = []
        for path, wanted in files:
            copy = self.copy_of(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            with suppress(OSError, InputError):
                if identity(Path(path)) == wanted:
                    copy.symlink_to(path)
                    continue
            lacking.append(path)
        return lacking

    def perform(self, job: Job[Any], memory_bytes: int) -> Outcome[Any]:
        with self._changed:
            if self._is_over:
                return Outcome("stopped", None, 0.0)
            if not self._idle:
                self._idle.append(WarmProcess(_keep_parts_whole, self._home, [self.root]))
            process = self._idle.pop()
            self._running += 1
        try:
            process.start(job)
            while not self._is_over:
                ready = readable([process.fileno()], process.deadline)
                if outcome := process.step(ready, memory_bytes):
                    return outcome
            return process.abort("stopped")
        finally:
            with self._changed:
                self._idle += [process] * process.alive
                self._running -= 1
                self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._is_over = True
            self._changed.wait_for(lambda: not self._running)
        for process in self._idle:
            process.kill()
        shutil.rmtree(self.root, ignore_errors=True)


async def versions(tools: list[str]) -> dict[str, str | None]:
    return await asyncio.to_thread(installed, tools)


def files_held(name: str) -> int:
    """-1 until the visit is ready for any job."""
    return _visits[name].files if name in _visits else -1


async def receive(
    name: str, client: str, home: str, files: list[tuple[str, str]], dask_worker: Any
) -> list[str]:
    """Begin the visit if need be, and return those of the files that must be sent."""
    if name in _ended:
        return []
    if (visit := _visits.get(name)) is None:
        visit = _visits[name] = _Visit(dask_worker.local_directory, home)
        visit.watcher = asyncio.create_task(_watch(name, client, dask_worker))
    return await asyncio.to_thread(visit.link, files)


async def store(name: str, path: str, block: bytes) -> None:
    def append(copy: Path) -> None:
        with copy.open("ab") as stream:
            stream.write(block)

    await asyncio.to_thread(append, _visits[name].copy_of(path))


async def confirm(name: str, sent: list[tuple[str, str, float]], files: int) -> list[str]:
    """Return the sent files that are not as announced; if none, jobs that need `files` may run."""

    def differs(path: str, wanted: str, time: float) -> bool:
        os.utime(visit.copy_of(path), (time, time))
        return identity(visit.copy_of(path)) != wanted

    visit = _visits[name]
    if not (changed := await asyncio.to_thread(lambda: [f[0] for f in sent if differs(*f)])):
        visit.files = files
    return changed


async def leave(name: str, awaited: Collection[str] = ()) -> list[str]:
    """Kill the visit's processes, delete its files, and say which awaited jobs came here."""
    _ended.add(name)
    if (visit := _visits.pop(name, None)) is None:
        return []
    await asyncio.to_thread(visit.end)
    return [ticket for ticket in awaited if ticket in visit.tickets]


async def _watch(name: str, client: str, worker: Any) -> None:
    """A command that is killed cannot say so, but the scheduler sees it go."""
    try:
        while name in _visits:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(OSError):  # a worker that has lost its scheduler closes
                events = await worker.scheduler.events(topic=client)
                if events and events[-1][1].get("action") == "remove-client":
                    break
    finally:
        await leave(name)


def perform(name: str, ticket: str, request: str) -> Json:
    """The Dask task. In `request`, the visit's name stands for its root."""
    from distributed import get_worker

    reply: Json = {"worker": get_worker().address}
    if name in _ended:
        return reply | {"outcome": json.dumps(vars(Outcome("stopped", None, 0.0)))}
    if (visit := _visits.get(name)) is None:
        return reply
    root = json.dumps(visit.root)[1:-1]
    fields, files, outputs, memory_bytes = json.loads(request.replace(name, root))
    if visit.files < files:
        return reply
    copies = {path: visit.copy_of(path) for path in outputs}
    visit.tickets.add(ticket)
    try:
        for copy in copies.values():
            copy.parent.mkdir(parents=True, exist_ok=True)
        outcome = visit.perform(Job(*fields), memory_bytes)
        if outcome.status == "done":
            reply["outputs"] = {path: c.read_bytes() for path, c in copies.items() if c.is_file()}
        return reply | {"outcome": json.dumps(vars(outcome)).replace(root, "")}
    except InputError as error:
        return reply | {"refusal": json.dumps(error.fields()).replace(root, "")}
