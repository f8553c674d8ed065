"""Ctrl-C and SIGTERM, for the `sidelock` program. A library's caller keeps its own handlers."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from sidelock.harness.exits import INTERRUPTED

_was_interrupted = False


def was_interrupted() -> bool:
    """Some libraries turn a KeyboardInterrupt into an error of their own, as while they load."""
    return _was_interrupted


def _interrupt(*_: object) -> None:
    global _was_interrupted
    _was_interrupted = True
    raise KeyboardInterrupt


def _hide_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """One that arises in a finaliser is dropped. `Run` then finds it by `was_interrupted`."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)


@contextmanager
def catch_interrupts() -> Iterator[None]:
    """Both signals raise KeyboardInterrupt inside. One that nothing catches ends the program."""
    # A shell has its background jobs ignore Ctrl-C.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    sys.unraisablehook = _hide_interrupt
    try:
        for number in numbers:
            signal.signal(number, _interrupt)
        yield
    except (KeyboardInterrupt, Exception):
        if not _was_interrupted:
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    finally:
        for number in numbers:  # too late to change the answer
            signal.signal(number, signal.SIG_IGN)
