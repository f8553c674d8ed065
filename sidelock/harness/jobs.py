"""A job is one call of a typed function, its task, in a worker. It is safe to repeat and to kill.

Its arguments and its result are records, which travel as JSON. The command imports the task's
module to name the task, so such a module must put off its heavy imports until it is called.
"""

import hashlib
import inspect
import json
import signal
import time
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Generic, Literal, ParamSpec, Self, TypeVar

from sidelock.harness.records import Json, from_json, to_json

P = ParamSpec("P")
T = TypeVar("T")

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
class Job(Generic[T]):
    """Make one with `call`. These fields are how it travels.

    Put the hash of any file that it reads among its arguments, unless the run lists that file as
    an input. On a cluster, a job sees the run's inputs and the files in the run's folder that its
    arguments name; one that it makes there under such a name is brought back.
    """

    task: str
    arguments: Json = field(default_factory=dict)
    seconds: float | None = None
    cpu_seconds: float | None = None
    reusable: bool = True
    local: bool | None = None
    returns: Any = field(default=Any, compare=False)

    def within(self, *, seconds: float | None = None, cpu_seconds: float | None = None) -> Self:
        """Kill it, and all that it started, after this time on the clock or in its own process."""
        return replace(self, seconds=seconds, cpu_seconds=cpu_seconds)

    def repeated(self) -> Self:
        """A resumed run does it again, as it must if it writes a file. It stays on this machine."""
        return replace(self, reusable=False)

    def here(self) -> Self:
        """It stays on the command's machine."""
        return replace(self, local=True)

    def read(self, outcome: "Outcome[Any]") -> "Outcome[T]":
        """The outcome as it came from a worker or the journal, with its value typed."""
        if outcome.value is None:
            return outcome
        return replace(outcome, value=from_json(outcome.value, self.returns))

    @property
    def may_travel(self) -> bool:
        return self.reusable if self.local is None else not self.local

    @cached_property
    def id(self) -> str:
        text = json.dumps(
            [self.task, self.arguments, self.seconds, self.cpu_seconds], sort_keys=True
        )
        return hashlib.sha256(text.encode()).hexdigest()[:24]


def task_name(task: Callable[..., object]) -> str:
    return f"{task.__module__}:{task.__qualname__}"


@cache
def types_of(task: Callable[..., object]) -> dict[str, Any]:
    return typing.get_type_hints(task)


def call(task: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> Job[T]:
    named = to_json(inspect.signature(task).bind(*arguments, **keywords).arguments)
    return Job(task_name(task), named, returns=types_of(task).get("return", Any))


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """How a job ended. Unless it is done, `value` is the last thing it published, or None.

    "timeout" is the job's own limit; "stopped" is the whole command's.
    """

    status: Literal["done", "timeout", "stopped", "out_of_memory", "crashed"]
    value: T | None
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
    def result(self) -> T | None:
        """Its value if it is done. A task that raised is raised here."""
        self.raise_if_bug()
        return self.value if self.status == "done" else None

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


def publish(value: object) -> None:
    """From inside a task: a result of its own type, to keep if it is killed from here on."""
    _channel.tell("partial", to_json(value))


@contextmanager
def off_the_clock() -> Iterator[None]:
    """From inside a task: preparation that does not count against its `cpu_seconds`."""
    left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, left)


def in_parts(parts: Sequence[Job[T]], perform: Callable[[int], T]) -> Iterator[T]:
    """From inside a task: the value of each of these jobs, in order.

    It comes from the journal or from a cluster, if the calling job is a local one. Failing that
    it is `perform(index)`, which must give the same, and is kept for a resumed run if it was slow.
    """
    replies = _channel.ask_for_parts([[part.task, part.arguments] for part in parts])
    for index, (part, reply) in enumerate(zip(parts, replies, strict=True)):
        started = time.monotonic()
        value = perform(index) if reply is None else from_json(reply[0], part.returns)
        if reply is None and (seconds := time.monotonic() - started) >= _WORTH_KEEPING_SECONDS:
            _channel.tell("part_done", [part.task, part.arguments, to_json(value), seconds])
        yield value
