"""A job is data: a task's name and JSON arguments. It is safe to repeat and to kill."""

import hashlib
import json
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]

_WORTH_KEEPING_SECONDS = 0.2
_TRACEBACK = "Traceback"
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)


class NoAnswerError(RuntimeError):
    """From inside a task: a program that it ran stopped short, perhaps because it was killed.

    The job ends as "crashed", with this clause for its reason, and a resumed run tries it again.
    """


def death(status: int) -> str:
    """The `detail` of a job whose process ended unasked, with this exit status."""
    if -status in list(signal.Signals):
        return f"its worker was killed by {signal.Signals(-status).name}"
    return f"its worker died with status {status}"


@dataclass(frozen=True)
class Job:
    """A call of `task` ("package.module:function") with keyword `arguments`, in a worker.

    The task returns a JSON value. It is killed, with every process that it started, after
    `seconds` on the wall clock, or after `cpu_seconds` of its own process's time. Put the hash
    of any file that it reads among its arguments, unless the run lists that file as an input.
    A job that writes outside the run's folder is not `reusable`: a resumed run repeats it.

    On a cluster, a job sees the run's inputs and the files in the run's folder that its arguments
    name; one that it makes there under such a name is brought back. A `local` job stays on the
    command's machine, and so by default does one that is not reusable.
    """

    task: str
    arguments: Json = field(default_factory=dict)
    seconds: float | None = None
    cpu_seconds: float | None = None
    reusable: bool = True
    local: bool | None = None

    @property
    def may_travel(self) -> bool:
        return self.reusable if self.local is None else not self.local

    @cached_property
    def id(self) -> str:
        text = json.dumps(
            [self.task, self.arguments, self.seconds, self.cpu_seconds], sort_keys=True
        )
        return hashlib.sha256(text.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Outcome:
    """How a job ended. Unless it is done, `value` is the last thing it published, or None.

    "timeout" is the job's own limit; "stopped" is the whole command's.
    """

    status: Literal["done", "timeout", "stopped", "out_of_memory", "crashed"]
    value: Any
    seconds: float
    detail: str = ""

    @property
    def ending(self) -> str:
        """Why an unfinished job ended, as a clause for a message."""
        if self._is_bug:
            return f"its worker failed ({self.detail.strip().splitlines()[-1]})"
        if self.status == "crashed":
            return self.detail
        return "it ran out of memory" if self.status == "out_of_memory" else "it ran out of time"

    @property
    def was_killed(self) -> bool:
        """By someone else, such as a batch system, so that it may well finish if it runs again."""
        return self.detail in [death(-number) for number in _FROM_OUTSIDE]

    @property
    def _is_bug(self) -> bool:
        return self.status == "crashed" and self.detail.startswith(_TRACEBACK)

    def raise_if_bug(self) -> None:
        """A task that raised must not pass for a problem that was too hard."""
        if self._is_bug:
            raise RuntimeError(f"a task failed:\n{self.detail}")


class Channel:
    """From a task to the command. This one serves a task that is called outside any worker."""

    def tell(self, kind: str, value: Any) -> None:
        pass

    def ask_for_parts(self, parts: list[Any]) -> list[Any]:
        return [None] * len(parts)


_channel = Channel()


def connect(channel: Channel) -> None:
    global _channel
    _channel = channel


def publish(value: Any) -> None:
    """From inside a task: the result to keep if the task is killed from here on."""
    _channel.tell("partial", value)


@contextmanager
def off_the_clock() -> Iterator[None]:
    """From inside a task: preparation that does not count against its `cpu_seconds`."""
    left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, left)


def in_parts(task: str, parts: Sequence[Json], perform: Callable[[int], Any]) -> Iterator[Any]:
    """From inside a task: the value of another `task` on each of these arguments, in order.

    It comes from the journal or from a cluster, if the calling job is a local one. Failing that
    it is `perform(index)`, which must give the same, and is kept for a resumed run if it was slow.
    """
    replies = _channel.ask_for_parts([[task, arguments] for arguments in parts])
    for index, reply in enumerate(replies):
        started = time.monotonic()
        value = perform(index) if reply is None else reply[0]
        if reply is None and (seconds := time.monotonic() - started) >= _WORTH_KEEPING_SECONDS:
            _channel.tell("part_done", [task, parts[index], value, seconds])
        yield value
