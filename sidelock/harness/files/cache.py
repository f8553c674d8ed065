"""Slow results, kept between runs under the hash of all that they depend on."""

import hashlib
import json
import os
import stat
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sidelock.harness.errors import InputError
from sidelock.harness.files import cache_folder, write_atomic
from sidelock.harness.records import to_json
from sidelock.harness.version import VERSION


def cache_key(*inputs: object) -> str:
    return hashlib.sha256(json.dumps([VERSION, to_json(inputs)]).encode()).hexdigest()


@dataclass(frozen=True)
class Cache:
    """With no folder it keeps nothing. An entry that is damaged, or misnamed, is a miss.

    So is one that someone else could have written, since they could have forged a verdict.
    """

    folder: Path | None

    def recall(self, key: str) -> bytes | None:
        if self.folder is not None:
            with suppress(OSError, zlib.error), (self.folder / f"{key}.z").open("rb") as file:
                status = os.fstat(file.fileno())
                if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                    return None
                entry = zlib.decompress(file.read())
                if entry.startswith(key.encode()):
                    return entry[len(key) :]
        return None

    def store(self, key: str, content: bytes) -> None:
        if self.folder is not None:
            with suppress(OSError, InputError):  # that costs the next run time, not its verdict
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomic(self.folder / f"{key}.z", zlib.compress(key.encode() + content, 1))


def cached(name: str, inputs: object, compute: Callable[[], bytes]) -> bytes:
    """From the user's cache of this name. `inputs` is a record of all that `compute` reads."""
    cache, key = Cache(cache_folder(name)), cache_key(inputs)
    if (content := cache.recall(key)) is None:
        cache.store(key, content := compute())
    return content
