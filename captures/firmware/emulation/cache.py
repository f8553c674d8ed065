"""A set-associative data cache: write-back, write-allocate, least recently used."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.firmware.cache_shape import CacheShape
from sidelock.captures.firmware.emulation.events import Indices
from sidelock.harness.compiled import kernel

READ, WRITE, FLUSH = range(3)


@dataclass(frozen=True)
class Traffic:
    """`missed` has a flag for each operation. Operation `causes[i]` wrote `lines[i]` back."""

    missed: NDArray[np.bool_]
    causes: Indices
    lines: Indices


@kernel
def _simulate(tags: Any, dirty: Any, lines: Any, operations: Any) -> tuple[Any, Any, Any]:
    sets, ways = tags.shape
    missed = np.zeros(len(lines), np.bool_)
    written = np.empty((2, len(lines) + tags.size), np.int64)  # each needs a store before it
    count = 0
    for at, line in enumerate(lines):
        if operations[at] == FLUSH:
            for index in range(sets):
                for way in range(ways):
                    if dirty[index, way]:
                        written[0, count], written[1, count] = at, tags[index, way]
                        count += 1
                    tags[index, way], dirty[index, way] = -1, False
            continue
        index, way = line & sets - 1, 0
        while way < ways - 1 and tags[index, way] != line:
            way += 1
        is_dirty = dirty[index, way]
        if tags[index, way] != line:
            missed[at] = True
            if is_dirty:
                written[0, count], written[1, count] = at, tags[index, way]
                count += 1
            is_dirty = False
        for later in range(way, 0, -1):  # a set is kept in order of last use
            tags[index, later], dirty[index, later] = (
                tags[index, later - 1],
                dirty[index, later - 1],
            )
        tags[index, 0], dirty[index, 0] = line, is_dirty or operations[at] == WRITE
    return missed, written[0, :count], written[1, :count]


class WriteBackCache:
    """Starts empty, and keeps its state from one chunk of a trace to the next."""

    def __init__(self, shape: CacheShape) -> None:
        self.shape = shape
        self._tags = np.full((shape.sets, shape.ways), -1, np.int64)
        self._dirty = np.zeros(self._tags.shape, np.bool_)

    def feed(self, addresses: Indices, operations: NDArray[np.uint8]) -> Traffic:
        """Each operation is READ, WRITE or FLUSH, and touches the one line at its address."""
        size = self.shape.line
        missed, causes, lines = _simulate(self._tags, self._dirty, addresses // size, operations)
        return Traffic(missed, causes, lines * size)
