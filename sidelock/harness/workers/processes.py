"""Finding and killing all that a worker started.

Each worker leads a session. Process groups would not do: SymbiYosys makes its own.
"""

import os
import signal
from contextlib import suppress

import psutil


def _members(session: int) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid != os.getpid() and os.getsid(pid) == session:
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
    return found


def resident_bytes(session: int) -> int:
    total = 0
    for process in _members(session):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def kill_session(session: int) -> None:
    killed: set[int] = set()
    # A process may fork between the listing and the signal, so look again.
    while fresh := {process.pid for process in _members(session)} - killed:
        for pid in fresh:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= fresh
