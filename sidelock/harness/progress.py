"""What a command prints: its answer, and on standard error its warnings and progress."""

import os
import sys
import time
from typing import TYPE_CHECKING

from sidelock.harness.errors import InputError

if TYPE_CHECKING:
    import rich.progress

WARNING = "warning: "

_QUIET_SECONDS = 0.7  # a quick command shows nothing, and skips importing rich
_LOG_SECONDS = 15.0


def answer(text: str) -> None:
    """Python would fail only as it exits, and with a status that reads as a verdict."""
    try:
        print(text, flush=True)
    except OSError as error:
        _discard(sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # as `head` leaves, having what it wanted
            cause = f"cannot be written ({error.strerror})"
            raise InputError(cause, file="standard output") from None


def note(line: str) -> None:
    """A full log, or a closed pipe, must not cost the run."""
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr.fileno())


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def warn(message: str) -> None:
    note(f"{WARNING}{message}")


class Progress:
    """A bar on a terminal, and an occasional line in a log."""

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
            note(f"{label}: {done} of {total} jobs, {now - self._started:.0f} s")

    def show(self, line: str) -> None:
        """A finding that should not wait for the end. An open bar keeps it above itself."""
        if self._shown:
            note(line)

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
