"""A job is data: a task's name and JSON arguments. It is safe to repeat and to kill."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """A call of `task` ("package.module:function") with keyword `arguments`, in a worker.

    The task returns a JSON value. It is killed, with every process that it started, after
    `seconds` on the wall clock, or after `cpu_seconds` of its own process's time. Put the hash
    of any file that it reads among its arguments, unless the run lists that file as an input.
    A job that writes outside the run's folder is not `reusable`: a resumed run repeats it.
    """

    task: str
    arguments: Json = field(default_factory=dict)
    seconds: float | None = None
    cpu_seconds: float | None = None
    reusable: bool = True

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
        if self.status == "crashed":
            return f"its worker failed ({self.detail.strip().splitlines()[-1]})"
        return "it ran out of memory" if self.status == "out_of_memory" else "it ran out of time"

    def raise_if_bug(self) -> None:
        """A task that raised must not pass for a problem that was too hard."""
        if self.status == "crashed" and self.detail.startswith("Traceback"):
            raise RuntimeError(f"a task failed:\n{self.detail}")


_listeners: list[Callable[[Any], None]] = []


def listen(listener: Callable[[Any], None]) -> None:
    _listeners.append(listener)


def publish(value: Any) -> None:
    """From inside a task: the result to keep if the task is killed from here on."""
    for listener in _listeners:
        listener(value)
