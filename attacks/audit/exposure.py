"""How much of the cipher's state crosses the bus, against the size of the cache."""

import numpy as np

from sidelock.attacks.audit.results import ExposurePoint
from sidelock.captures.firmware.cache_shape import CacheShape
from sidelock.captures.firmware.emulation.events import ADDRESS, Indices
from sidelock.captures.firmware.emulation.views import REGISTER_SPACE, History, stores, write_backs
from sidelock.captures.firmware.target import CALL

_LARGEST_CACHE = 32 << 10  # holds all of a cipher's state and tables, so the curve ends flat


def exposure(
    history: History, bits: Indices, wire_bits: Indices, like: CacheShape
) -> list[ExposurePoint]:
    """The share of the wire bits that the call stores which a cache of each size lets out.

    Bit bits[i] of the call's stores, numbered 32 * store + bit, is variable wire_bits[i].
    """
    stored = len(np.unique(wire_bits))
    held_in = 4 * stores(history, CALL).events[bits >> 5] + (bits >> 3 & 3)

    def share(size: int, is_flushed: bool) -> float:
        view = write_backs(history, CacheShape(size, like.ways, like.line), is_flushed)[CALL]
        view = view.where(view.addresses < REGISTER_SPACE)
        let_out = 4 * view.events + view.addresses - history.column(ADDRESS, view.events)
        return len(np.unique(wire_bits[np.isin(held_in, let_out)])) / stored

    points, size = list[ExposurePoint](), like.ways * like.line
    while stored and size <= max(_LARGEST_CACHE, like.size):
        points.append(
            {"bytes": size, "evicted": share(size, False), "interrupted": share(size, True)}
        )
        size *= 2
    return points
