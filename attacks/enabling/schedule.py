"""Several searches on one pool of workers, none of which waits for another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.run import Run

T = TypeVar("T")


@dataclass(frozen=True)
class Errand(Generic[T]):
    """A job, what to do with its outcome, and what to show meanwhile."""

    job: Job[T]
    take: Callable[[Outcome[T]], None]
    label: str


Work = Errand[Any]
"""Of whichever task."""


def keep_busy(run: Run, *sources: Callable[[], Work | None]) -> None:
    """Give each free worker a job of the first source that has one, until none has."""
    running: dict[str, Work] = {}

    def fill() -> None:
        while len(running) < run.workers:
            if not (work := next(filter(None, (source() for source in sources)), None)):
                return
            running[work.job.id], run.label = work, work.label
            run.submit(work.job)

    fill()
    endings: Iterator[tuple[Job[object], Outcome[object]]] = run.outcomes()
    for job, outcome in endings:
        outcome.raise_if_bug()
        running.pop(job.id).take(outcome)
        fill()
