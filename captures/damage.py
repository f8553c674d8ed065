"""Blaming a file for whatever its format's library raises."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidelock.harness.errors import InputError

COPY_AGAIN = "Copy or make it again."


@contextmanager
def reading(path: Path, place: str | None = None) -> Iterator[None]:
    """On damaged input, zipfile, NumPy, h5py and pyelftools raise errors of every kind."""
    try:
        yield
    except InputError as error:
        raise error.at(path) from None
    except MemoryError:
        raise
    except Exception as error:
        detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
        cause = (
            f"cannot be read, and may be truncated or damaged ({' '.join(detail.split())[:200]})"
        )
        raise InputError(cause, file=path, place=place, fix=COPY_AGAIN) from None
