"""A user's text file as a string, whole or in pieces, with every line end made \\n.

A byte-order mark selects UTF-16, and anything else is read as UTF-8. Windows-1252 spells data as
UTF-8 does; its accented letters, in titles and notes, become U+FFFD.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import webencodings

from sidelock.harness.errors import InputError
from sidelock.harness.files import check_readable, unreadable

MAX_TEXT_BYTES = 64 << 20
_PIECE_BYTES = 1 << 20

Opener = Callable[[Path], AbstractContextManager[io.BufferedIOBase]]


def _open(path: Path) -> io.BufferedIOBase:
    return path.open("rb")


def _pieces(path: Path, opener: Opener, size: int = _PIECE_BYTES) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        with opener(path) as stream:
            raw = iter(partial(stream.read, size), b"")
            for piece in webencodings.iter_decode(raw, "utf-8")[0]:
                if "\0" in piece:
                    fix = "Save it as UTF-8, or as UTF-16 with a byte-order mark."
                    raise InputError("is not a text file", file=path, fix=fix)
                yield line_ends.decode(piece)
    except OSError as error:
        raise unreadable(path, error) from None
    yield line_ends.decode("", final=True)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    check_readable(path, limit)
    return "".join(_pieces(path, _open)).lstrip("\ufeff").rstrip("\x1a")


def whole_lines(path: Path, longest: int, opener: Opener = _open) -> Iterator[str]:
    """A file of any size, in runs of lines that each end with \\n. `longest` bounds a line."""
    check_readable(path)
    rest, passed = "", 0
    for piece in _pieces(path, opener, min(longest, _PIECE_BYTES)):
        lines, end, after = piece.rpartition("\n")
        if len(rest) + (piece.find("\n") if end else len(piece)) > longest:
            cause = f"is over {longest >> 20} MiB long, the limit for a line"
            raise InputError(cause, file=path, place=f"line {passed + 1}")
        if end:
            yield rest + lines + end
            rest, passed = "", passed + piece.count("\n")
        rest += after
    if rest := rest.rstrip("\x1a"):
        yield rest + "\n"
