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
    `seconds` on the wall clock. Put the hash of any file that it reads among its arguments,
    unless the run lists that file as an input.
    """

    task: str
    arguments: Json = field(default_factory=dict)
    seconds: float | None = None

    @cached_property
    def id(self) -> str:
        text = json.dumps([self.task, self.arguments, self.seconds], sort_keys=True)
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


_listeners: list[Callable[[Any], None]] = []


def listen(listener: Callable[[Any], None]) -> None:
    _listeners.append(listener)


def publish(value: Any) -> None:
    """From inside a task: the result to keep if the task is killed from here on."""
    for listener in _listeners:
        listener(value)
