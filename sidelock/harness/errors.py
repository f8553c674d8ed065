"""Errors that are the user's to fix. A broken invariant is any other exception."""

import importlib.util
import os
import sys
from collections.abc import Iterable

from sidelock.harness.version import EXTRAS, VERSION, package_version


class InputError(Exception):
    """Bad usage, bad input or a missing tool. The command line prints it and exits with 2."""

    def __init__(
        self,
        cause: str,
        *,
        file: str | os.PathLike[str] | None = None,
        place: str | None = None,
        fix: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = None if file is None else os.fspath(file)
        self.place = place
        self.fix = fix

    def __str__(self) -> str:
        where = [_one_line(part) for part in (self.file, self.place) if part]
        message = ": ".join([*where, self.cause])
        return f"{message}. {self.fix}" if self.fix else message

    def at(
        self, file: str | os.PathLike[str] | None = None, place: str | None = None
    ) -> "InputError":
        """The same error, located by a caller that knows more about where it arose."""
        places = ", ".join(part for part in (place, self.place) if part)
        return InputError(self.cause, file=self.file or file, place=places or None, fix=self.fix)

    def fields(self) -> dict[str, str | None]:
        return {"cause": self.cause, "file": self.file, "place": self.place, "fix": self.fix}


def _one_line(text: str) -> str:
    """A path or a key from a user's file may be of any length, and hold anything."""
    text = text if len(text) <= 400 else f"{text[:200]}...{text[-200:]}"
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def quoted(text: object, limit: int = 48) -> str:
    """A user's text, fit for a one-line message."""
    shown = str(text)
    return repr(shown if len(shown) <= limit else shown[:limit] + "...")


def nearest(name: str, known: Iterable[str]) -> str | None:
    """A "Did you mean" sentence for a misspelt name, if any known name is close."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=0.4)
    return f"Did you mean {by_folded[matches[0]]}?" if matches else None


def install_hint(extra: str) -> str:
    import shlex

    if extra == "board" and sys.version_info >= (3, 13):
        return "ChipWhisperer needs Python 3.11 or 3.12: install sidelock there, with that extra."
    # Those already here too, or pip would forget what they need: ChipWhisperer holds NumPy back.
    present = {name for name, packages in EXTRAS.items() if all(map(package_version, packages))}
    wanted = f"sidelock[{','.join(sorted(present | {extra}))}]=={VERSION}"
    return f"Install it with: {shlex.join([sys.executable, '-m', 'pip', 'install', wanted])}"


def require(module: str, extra: str) -> None:
    """Stop with the install command if an optional package is absent."""
    if importlib.util.find_spec(module) is None:
        raise InputError(f"this needs the {extra} extra", fix=install_hint(extra))
