"""From what a user calls a scheme, and their settings, to something that builds it on a chip."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from sidelock.harness.errors import InputError, nearest, quoted
from sidelock.harness.files import read_text
from sidelock.harness.jobs import Json
from sidelock.proofs.schemes.catalogue import CATALOGUE, Entry

MAX_SHIPPED_SETTING = 128
_MAX_FILE_BYTES = 1 << 20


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
    # Dataclasses look their module up by name.
    module = sys.modules["sidelock_user_scheme"] = ModuleType("sidelock_user_scheme")
    module.__file__ = str(path)
    with blaming(path):
        exec(compile(read_text(path, _MAX_FILE_BYTES), str(path), "exec"), vars(module))
    build = getattr(module, "Scheme", None)
    if not isinstance(build, type):
        raise InputError("has no class named Scheme", file=path, fix="See docs/schemes.md.")
    return Entry(build, (module.__doc__ or path.name).strip().partition("\n")[0], file=path)


@contextmanager
def blaming(path: Path | None) -> Iterator[None]:
    """Turn what a user's scheme raises into an error at its line."""
    try:
        yield
    except MemoryError:
        raise
    except InputError as error:
        raise error.at(path) from None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if isinstance(error, SyntaxError):
            lines.append(error.lineno)
        # A TypeError may come from calling one of its methods, and so have no line in the file.
        if path is None or not (lines or isinstance(error, TypeError)):
            raise
        place = f"line {lines[-1]}" if lines else None
        raise InputError(f"{type(error).__name__}: {error}", file=path, place=place) from None


def configure(entry: Entry, given: Json) -> tuple[Callable[..., Any], Json]:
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
            raise InputError(f"the scheme has no setting {quoted(name)}", place="--set", fix=fix)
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
    raise InputError(f"{name} must be {expected}, not {quoted(text)}", place="--set")
