"""Slow results, kept between runs under the hash of all that they depend on."""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress

from sidelock.harness.errors import InputError
from sidelock.harness.files import cache_folder, write_atomic
from sidelock.harness.version import VERSION


def kept(inputs: object, compute: Callable[[], bytes]) -> bytes:
    """`inputs` is JSON. An entry that is damaged, or of another release, is computed again."""
    digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    path = cache_folder("costs") / f"{VERSION}-{digest}.z"
    with suppress(OSError, zlib.error):
        return zlib.decompress(path.read_bytes())
    result = compute()
    # Without a writable cache the next run is only slower.
    with suppress(OSError, InputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomic(path, zlib.compress(result))
    return result
