"""The worker process: it reads jobs as lines of JSON and answers in kind.

A line that is only a string names a module to import ahead of its first job.
"""

import importlib
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from sidelock.harness import jobs
from sidelock.harness.errors import InputError
from sidelock.harness.files import lack_of_room
from sidelock.harness.files.temporary import clear_scratch, use_scratch
from sidelock.harness.records import Json, from_json, to_json

_LONGEST_TIMER = 1e8
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def _watch(lifeline: int, scratch: list[Path]) -> None:
    """Fork a watchdog that kills this session once the parent is gone, however it died.

    It then clears the `scratch` folders. A thread could not: solvers hold the interpreter's lock.
    """
    if os.fork():
        os.close(lifeline)
        return
    try:
        os.closerange(0, 3)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        os.read(lifeline, 1)
        with suppress(OSError):  # at once, since the run's folder is no longer locked
            os.kill(os.getsid(0), signal.SIGKILL)
        from sidelock.harness.workers.processes import kill_session

        kill_session(os.getsid(0))
        for folder in scratch:
            clear_scratch(folder)
    finally:
        os._exit(0)


class _Pipes(jobs.Channel):
    def __init__(self) -> None:
        # Keep the protocol's pipes from whatever a task, or a program it starts, reads or prints.
        self._requests, self._answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def tell(self, kind: str, value: Any) -> None:
        try:
            self._answers.write(json.dumps([kind, value]) + "\n")
            self._answers.flush()
        except BrokenPipeError:
            os._exit(0)  # the parent has gone

    def hear(self) -> Any:
        if not (line := self._requests.readline()).endswith("\n"):
            os._exit(0)
        return json.loads(line)

    def ask_for_parts(self, parts: list[Any]) -> list[Any]:
        self.tell("parts", parts)
        return list(self.hear())


def _perform(task: str, arguments: Json, cpu_seconds: float | None) -> tuple[str, Any]:
    module, _, function = task.partition(":")
    try:
        # SIGPROF has no handler, so it kills even a solver that never returns.
        signal.setitimer(signal.ITIMER_PROF, min(cpu_seconds or 0, _LONGEST_TIMER))
        perform = getattr(importlib.import_module(module), function)
        types = jobs.types_of(perform)
        typed = {name: from_json(value, types.get(name, Any)) for name, value in arguments.items()}
        return "done", to_json(perform(**typed))
    except InputError as error:
        return "refused", error.fields()
    except MemoryError:
        return "out_of_memory", ""
    except jobs.NoAnswerError as error:
        return "crashed", str(error)
    except Exception as error:
        if lack := lack_of_room(error):
            return "refused", lack.fields()
        import traceback

        return "crashed", traceback.format_exc()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main() -> None:
    scratch = [Path(name) for name in sys.argv[2:]]
    os.umask(0o077)
    for name in _BLAS_THREADS:  # or NumPy would take every core, whatever `jobs` allows
        os.environ.setdefault(name, "1")
    use_scratch(scratch[0])
    _watch(int(sys.argv[1]), scratch)
    jobs.connect(pipes := _Pipes())
    while True:
        if isinstance(request := pipes.hear(), str):
            with suppress(Exception):  # the job that needs the module will report it
                importlib.import_module(request)
        else:
            pipes.tell(*_perform(*request))


if __name__ == "__main__":
    main()
