"""Making a worker fit for jobs: its software is checked, and it gets the files that it lacks."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sidelock.harness.cluster import host
from sidelock.harness.cluster.cargo import Cargo, identity
from sidelock.harness.cluster.software import installed
from sidelock.harness.errors import InputError
from sidelock.harness.files import changed_while_read

SAME_EVERYWHERE = "Install the same sidelock, with the same packages, on every machine."

_BLOCK_BYTES = 8 << 20


class Admission:
    """Of workers to one visit. Many threads may call it at once."""

    def __init__(self, client: Any, cargo: Cargo, tools: Iterable[str]) -> None:
        self.name = f"visit-{os.urandom(12).hex()}"
        self._client, self._cargo, self._tools = client, cargo, list(tools)
        self._ours: dict[str, str | None] = {}
        self._identities: list[tuple[str, str]] = []
        self._lock = threading.Lock()
        self._worker_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def check_all(self) -> None:
        """Once, so that a refusal does not depend on where the jobs happen to land."""
        with self._lock:
            if not self._ours:
                self._check(None)

    def _check(self, workers: list[str] | None) -> list[str]:
        ours = self._ours or installed(self._tools)
        answers = self._client.run(host.versions, self._tools, workers=workers, on_error="return")
        for worker, theirs in sorted(answers.items()):
            if isinstance(theirs, OSError):
                continue  # it has gone
            if isinstance(theirs, Exception):
                raise _unfit(worker, f"cannot run this sidelock ({theirs})")
            for tool, version in ours.items():
                if theirs[tool] != version:
                    has = f"{tool} {theirs[tool]}" if theirs[tool] else f"no {tool}"
                    raise _unfit(worker, f"has {has}, and this machine has {version or 'none'}")
        self._ours = ours
        return [worker for worker, theirs in answers.items() if theirs == ours]

    def prepare(self, worker: str, files: int) -> None:
        """An OSError is the worker's: it may have gone, or have no room."""

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            return self._client.run(function, self.name, *arguments, workers=[worker])[worker]

        with self._lock:
            lock = self._worker_locks[worker]
            for path in self._cargo.files[len(self._identities) : files]:
                try:
                    self._identities.append((path, identity(Path(path))))
                except OSError:
                    raise changed_while_read(path) from None
        with lock:
            if (has := call(host.files_held)) >= files:
                return
            # Even a known address: another worker may have started there.
            if has < 0 and worker not in self._check([worker]):
                return
            due = dict(self._identities[max(has, 0) : files])
            lacking = call(host.receive, self._client.id, self._cargo.home, list(due.items()))
            for path in lacking:
                with Path(path).open("rb") as stream:
                    call(host.store, path, stream.read(_BLOCK_BYTES))
                    while block := stream.read(_BLOCK_BYTES):
                        call(host.store, path, block)
            sent = [(path, due[path], Path(path).stat().st_mtime) for path in lacking]
            if changed := call(host.confirm, sent, files):
                raise changed_while_read(changed[0])


def _unfit(worker: str, cause: str) -> InputError:
    return InputError(f"the worker {worker} {cause}", place="`scheduler`", fix=SAME_EVERYWHERE)
