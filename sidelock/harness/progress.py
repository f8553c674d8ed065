"""A progress bar on a terminal, an occasional line in a log; always on standard error."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.7  # a quick command shows nothing, and skips importing rich
_LOG_SECONDS = 15.0


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr, flush=True)


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._started = self._logged = time.monotonic()
        self._bar: rich.progress.Progress | None = None

    def update(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if not self._shown or now - self._started < _QUIET_SECONDS:
            return
        if sys.stderr.isatty():
            bar = self._bar or self._open()
            bar.update(bar.task_ids[0], description=label, completed=done, total=total)
        elif now - self._logged >= _LOG_SECONDS:
            self._logged = now
            elapsed = now - self._started
            print(f"{label}: {done} of {total} jobs, {elapsed:.0f} s", file=sys.stderr, flush=True)

    def _open(self) -> "rich.progress.Progress":
        from rich import console, progress

        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task("")
        self._bar.start()
        return self._bar

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
