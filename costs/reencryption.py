"""Re-encrypting a file in counter mode, by the traffic that passes the last cache."""

import numpy as np

from sidelock.captures.firmware.cache_shape import CacheShape
from sidelock.captures.firmware.emulation.cache import FLUSH, READ, WRITE, WriteBackCache
from sidelock.costs.figures import Sheet, modelled, with_published
from sidelock.costs.parameters import Reencryption, last_level_shape

_OLD, _PLAIN, _NEW, _SCRATCH = range(4)
_CHUNK_LINES = 1 << 18  # keeps memory flat in the size of the file

# Each way's passes over the file, and what a pass does for each line. Scratch is a single line.
_PASSES = {
    "whole-file": [[(READ, _OLD), (WRITE, _PLAIN)], [(READ, _PLAIN), (WRITE, _NEW)]],
    "block-by-block": [[(READ, _OLD), (WRITE, _SCRATCH), (READ, _SCRATCH), (WRITE, _NEW)]],
    "keystream": [[(WRITE, _NEW)]],
}
_BASELINES = ("whole-file", "block-by-block")
_ABOUT = {
    "whole-file": "Decrypt the file, then encrypt it",
    "block-by-block": "Decrypt and encrypt each block",
    "keystream": "Store the XOR of the keystreams",
    "keystream-uncached": "Send it past the cache",
}


def traffic(way: str, lines: int, shape: CacheShape) -> tuple[int, int]:
    """The lines that memory reads and writes, from an empty cache until it is flushed."""
    cache, reads, writes = WriteBackCache(shape), 0, 0
    for steps in _PASSES[way]:
        operations, buffers = np.array(steps).T
        for start in range(0, lines, _CHUNK_LINES):
            offsets = np.arange(start, min(start + _CHUNK_LINES, lines), dtype=np.int64)[:, None]
            addresses = (buffers * lines + offsets * (buffers != _SCRATCH)) * shape.line
            seen = cache.feed(addresses.ravel(), np.tile(operations.astype(np.uint8), len(offsets)))
            reads, writes = reads + int(seen.missed.sum()), writes + len(seen.lines)
    return reads, writes + len(cache.feed(np.zeros(1, np.int64), np.full(1, FLUSH, np.uint8)).lines)


def compare(settings: Reencryption) -> list[Sheet]:
    shape = last_level_shape(settings.cache)
    lines = -(-settings.file_bytes // shape.line)
    counts = {way: traffic(way, lines, shape) for way in _PASSES}
    counts["keystream-uncached"] = 0, lines
    return [_sheet(settings, counts)]


def _sheet(settings: Reencryption, counts: dict[str, tuple[int, int]]) -> Sheet:
    energies = {
        way: (reads * settings.read_nj + writes * settings.write_nj) / 1e6
        for way, (reads, writes) in counts.items()
    }
    sheet = Sheet(
        f"Re-encrypting {settings.file_bytes:,} bytes",
        ["Way", "Reads", "Writes", "DRAM energy, mJ", *(f"% saved on {b}" for b in _BASELINES)],
        f"Lines moved behind a write-allocate cache of {settings.cache}, at {settings.read_nj:g} "
        f"nJ a read and {settings.write_nj:g} nJ a write. Re-encryption by keystream is forgeable "
        "as published, having no integrity, and its energy leaves out the XOR inside memory.",
        "Armstrong 2016 counts a window of a billion instructions, not a whole file, so only "
        "ratios compare. In that window its block-by-block run writes about twice the lines of its "
        "keystream run, though both write each line of a file once. That enlarges its second "
        "saving. As there, the third row stores through the cache, which first reads the "
        "line; that read is also about what the XOR inside memory would add to the last row.",
        leads=True,
    )
    for way, (reads, writes) in counts.items():
        name = f"reencryption.{way}"
        saved = {b: 100 * (1 - energies[way] / energies[b]) for b in _BASELINES}
        savings = [with_published(modelled(f"{name}.saved.{b}", saved[b], "%")) for b in saved]
        sheet.add(
            _ABOUT[way],
            with_published(modelled(f"{name}.reads", reads, "lines")),
            with_published(modelled(f"{name}.writes", writes, "lines")),
            with_published(modelled(f"{name}.energy", energies[way], "mJ")),
            *([None] * len(savings) if way in _BASELINES else savings),
        )
    return sheet
