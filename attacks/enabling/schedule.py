"""Several searches on one pool of workers, none of which waits for another."""

from collections.abc import Callable
from typing import NamedTuple

from sidelock.harness.jobs import Job, Outcome
from sidelock.harness.run import Run


class Work(NamedTuple):
    job: Job
    take: Callable[[Outcome], None]
    label: str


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
    for job, outcome in run.outcomes():
        outcome.raise_if_bug()
        running.pop(job.id).take(outcome)
        fill()
