"""From what a user calls a scheme, and their settings, to something that builds it on a chip."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files.user_code import run_file
from sidelock.proofs.forge.results import Settings
from sidelock.proofs.schemes.catalogue import CATALOGUE, Entry

MAX_SHIPPED_SETTING = 128
"""A width is at most a word's, and far smaller counts are already beyond the search."""


def scheme_files(scheme: str) -> list[Path]:
    """The user's file that defines a scheme, for a run's record. Refuses an unknown name."""
    if Path(scheme).suffix.lower() == ".py":
        return [Path(scheme)]
    if scheme.casefold() not in CATALOGUE:
        choices = f"Use {', '.join(CATALOGUE)}, or a .py file."
        fix = " ".join(filter(None, [nearest(scheme, CATALOGUE), choices]))
        raise InputError(f"unknown scheme {quoted(scheme)}", fix=fix)
    return []


def find_scheme(scheme: str) -> Entry:
    if not scheme_files(scheme):
        return CATALOGUE[scheme.casefold()]
    path = Path(scheme)
    module = run_file(path)
    build = getattr(module, "Scheme", None)
    if not isinstance(build, type):
        raise InputError("has no class named Scheme", file=path, fix="See docs/schemes.md.")
    return Entry(build, (module.__doc__ or path.name).strip().partition("\n")[0], file=path)


def configure(entry: Entry, given: Mapping[str, int | str]) -> tuple[Callable[..., Any], Settings]:
    """The scheme's builder under these settings, and all its settings. Values may come as text."""
    settings = {
        name: parameter.default
        for name, parameter in inspect.signature(entry.build).parameters.items()
        if isinstance(parameter.default, int | str)
    }
    for name, value in given.items():
        if name not in settings:
            known = f"It has {', '.join(settings) or 'none'}."
            fix = " ".join(filter(None, [nearest(name, settings), known]))
            raise InputError(
                f"the scheme has no setting {quoted(name)}", place="`settings`", fix=fix
            )
        limit = sys.maxsize if entry.file else MAX_SHIPPED_SETTING
        settings[name] = _convert(name, str(value), settings[name], limit)
    return partial(entry.build, **{name: settings[name] for name in given}), settings


def _convert(name: str, text: str, default: int | str, limit: int) -> int | str:
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        expected = "true or false"
    else:
        if text.isdecimal() and len(text) < 20 and int(text) <= limit:
            return int(text)
        expected = f"a whole number from 0 to {limit}"
    raise InputError(f"{name} must be {expected}, not {quoted(text)}", place="`settings`")
