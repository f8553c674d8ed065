"""The settings that every command takes."""

import math
import os
from dataclasses import dataclass

from sidelock.harness.errors import InputError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where a command keeps its run, and what it may spend.

    out: the run's folder; by default a new one under sidelock-runs/.
    timeout: wall-clock seconds for the whole command; by default the command's own limit.
    jobs: worker processes; by default one for each core.
    seed: by default a fresh one, or that of the run being resumed.
    memory: MiB that one job may use.
    scheduler: the address of a Dask scheduler, to run the jobs on its workers. Then `jobs` is
        the most to run at once; by default one for each of the workers' threads.
    progress: whether to show progress on standard error.
    """

    out: PathLike | None = None
    timeout: float | None = None
    jobs: int | None = None
    seed: int | None = None
    memory: int = 4096
    scheduler: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        check_positive(timeout=self.timeout, jobs=self.jobs, memory=self.memory)

    @property
    def workers(self) -> int:
        """On this machine."""
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
        wanted = self.jobs or cores
        return wanted if self.scheduler is None else min(wanted, cores)


def check_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 < value < math.inf:
            option = "--" + name.replace("_", "-")
            raise InputError(f"must be a number above 0, not {value}", place=option)
