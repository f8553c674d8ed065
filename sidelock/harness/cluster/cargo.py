"""The files that jobs read, and how a job's paths lead to a worker's copies of them.

A worker lays the files out under a private root as they lie under / on the command's machine, and
runs jobs in its copy of the current folder. So only absolute paths need changing.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sidelock.harness.files import sha256

_HASHED_BYTES = 256 << 20
_END_BYTES = 1 << 20
_LONGEST_PATH = 4096


def identity(path: Path) -> str:
    """Its hash; or, if that would take long, its size and time and the hash of its two ends."""
    stat = path.stat()
    if stat.st_size <= _HASHED_BYTES:
        return sha256(path)
    with path.open("rb") as stream:
        head = stream.read(_END_BYTES)
        stream.seek(-_END_BYTES, os.SEEK_END)
        ends = hashlib.sha256(head + stream.read()).hexdigest()
    return f"{stat.st_size}:{int(stat.st_mtime)}:{ends}"


class Cargo:
    """`files` only grows, so its length says how much of it a worker must have."""

    def __init__(self, run_folder: Path) -> None:
        self.home = str(Path.cwd())
        self.files: list[str] = []
        self._places: set[str] = set()
        self._run_folders = (self._absolute(run_folder), str(run_folder.resolve()))
        self._hint = run_folder.name or os.sep
        self._written: dict[str, tuple[int, int]] = {}

    def _absolute(self, path: str | Path) -> str:
        return os.path.normpath(Path(self.home, path))

    def add(self, paths: Iterable[Path]) -> None:
        for path in map(self._absolute, paths):
            if path not in self._places:
                self.files.append(path)
                self._places |= {path, *map(str, Path(path).parents[:-1])}

    def moved(self, value: Any, root: str, outputs: list[str]) -> Any:
        """Arguments with `root` before each absolute path of ours.

        A path in the run's folder is an input if that file exists, and else joins `outputs`.
        """
        if isinstance(value, dict):
            return {name: self.moved(each, root, outputs) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.moved(each, root, outputs) for each in value]
        if not isinstance(value, str) or len(value) > _LONGEST_PATH:
            return value
        if not (value.startswith(os.sep) or self._hint in value):
            return value
        path = self._absolute(value)
        if any(Path(path).is_relative_to(folder) for folder in self._run_folders):
            self._note(path, outputs)
        elif path not in self._places:
            return value
        return root + value if value.startswith(os.sep) else value

    def _note(self, path: str, outputs: list[str]) -> None:
        try:
            stat = Path(path).stat()
        except (OSError, ValueError):
            outputs.append(path)
            return
        stamp = stat.st_size, stat.st_mtime_ns
        if Path(path).is_file() and self._written.get(path) != stamp:
            self._written[path] = stamp
            self.files.append(path)
