"""Which existing files a command may replace: only its own, and only those it can make again.

A name proves nothing, and neither does a format, since a lab's measurements look like our
simulations. So each file that can be made again leaves a receipt in the user's cache: the digest
of what was written at that path. A file that differs from every receipt for its path has been
edited or replaced since. Where there is no receipt, as on another machine, the file's own words
decide. Losing a receipt can therefore cost a refusal, and never a file that does not name us.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import cache_folder, check_replaceable, encoded, replacing, sha256
from sidelock.harness.options import PathLike

_HASHED_BYTES = 8 << 20  # a larger file is known by its size and time, which costs no reading
_HEAD_BYTES = 4096

Mark = Callable[[Path], bool]
"""Whether a file says that sidelock made it."""


def opens_with(pattern: bytes) -> Mark:
    def matches(path: Path) -> bool:
        with path.open("rb") as stream:
            return re.match(pattern, stream.read(_HEAD_BYTES), re.DOTALL) is not None

    return matches


def _receipts(path: Path) -> Path:
    place = path.absolute().parent.resolve() / path.name
    return cache_folder("written") / hashlib.sha256(os.fsencode(place)).hexdigest()


def _digest(path: Path) -> str:
    stat = path.stat()
    return sha256(path) if stat.st_size <= _HASHED_BYTES else f"{stat.st_size}@{stat.st_mtime_ns}"


@contextmanager
def delivering(path: Path) -> Iterator[Path]:
    """As `replacing`, for a file that a later command may make again."""
    with replacing(path) as draft:
        yield draft
        # Before the file is replaced, and beside the old receipts, so that a kill strands neither.
        with suppress(OSError):
            (receipts := _receipts(path)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            receipts.touch(0o600)
            with receipts.open("a") as lines:
                lines.write(f"\n{_digest(draft)}")


def deliver(path: Path, content: str | bytes) -> None:
    with delivering(path) as draft:
        draft.write_bytes(encoded(content))


def is_free(path: Path, mark: Mark | None = None) -> bool:
    """Whether writing there would lose nothing of the user's."""
    if not os.path.lexists(path):
        return True
    with suppress(OSError, InputError):
        if path.is_symlink() or not path.is_file():
            return False
        if not path.stat().st_size:  # as mktemp leaves it
            return True
        with suppress(OSError):
            if receipts := _receipts(path).read_text(errors="replace").split():
                return _digest(path) in receipts
        return mark is not None and mark(path)
    return False


def free_name(path: Path, mark: Mark | None = None) -> Path:
    """For a file in a run's folder, which may be the user's too: image.elf, or image-2.elf."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], others) if is_free(each, mark))


def check_output(
    path: PathLike | None, mark: Mark | None, *, force: bool, inputs: Iterable[PathLike] = ()
) -> None:
    """Call it before any work. Not even `force` gives up a file that the command reads."""
    if path is None:
        return
    check_replaceable(path := Path(path))
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise InputError("is an input too", file=path, fix="Write to another name.")
    if not (force or is_free(path, mark)):
        cause = "exists, and is not a report or simulated data as sidelock wrote it"
        raise InputError(cause, file=path, fix="Write to another name, or give `force`.")


@contextmanager
def restored_if_refused(*paths: PathLike | None) -> Iterator[None]:
    """For reports that are first written as unfinished, so that a kill leaves no earlier pass."""
    named = [Path(path) for path in paths if path is not None]
    earlier = {path: (path.read_bytes(), path.stat()) for path in named if path.exists()}
    try:
        yield
    except InputError:
        for path in named:
            with suppress(OSError, InputError):  # the first error is the one to tell
                if path not in earlier:
                    path.unlink()
                    continue
                content, stat = earlier[path]
                with replacing(path) as draft:
                    draft.write_bytes(content)
                    draft.chmod(stat.st_mode)
                    os.utime(draft, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        raise
