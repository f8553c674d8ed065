"""The emulator's address space: the image, any extra RAM, a stack and the caller's buffers."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import unicorn
from numpy.typing import NDArray

from sidelock.captures.firmware.calls import MAX_RAM_BYTES
from sidelock.captures.firmware.image import EXECUTE, WRITE, Image, Segment
from sidelock.harness.errors import InputError

PAGE = 4096
STACK_BYTES = 32 << 10  # ample for a cipher, and small since every run copies it
_ARENA_BYTES = 1 << 20
_ARENAS = (0x3F000000, 0x1F000000, 0x7F000000, 0x9F000000)  # where chips seldom have memory


class Memory:
    def __init__(
        self, engine: Any, image: Image, ram: Sequence[tuple[int, int]], buffers: Mapping[str, int]
    ) -> None:
        self._engine = engine
        segments = [*image.segments, *(Segment(*region, b"", WRITE) for region in ram)]
        self.exit = _free_arena(segments, image)
        """Where a called function returns to."""
        # Unmapped pages lie before the stack and after ctx, so that an overflow is an error.
        self.stack = range(self.exit + 16 * PAGE, self.exit + 16 * PAGE + STACK_BYTES)
        self.buffers: dict[str, range] = {}
        end = self.stack.stop + PAGE
        for name, size in buffers.items():
            self.buffers[name], end = range(end, end + size), end + size
        own = [self.stack, *self.buffers.values()]
        segments += [Segment(area.start, len(area), b"", WRITE) for area in own]
        self._writable = self._map([*segments, Segment(self.exit, PAGE, b"", EXECUTE)])
        if sum(size for _, size in self._writable) > 2 * MAX_RAM_BYTES:
            cause = f"has more than {2 * MAX_RAM_BYTES >> 20} MiB of writable memory"
            raise InputError(cause, file=image.path)
        for segment in image.segments:
            engine.mem_write(segment.address, segment.content)
        self._initial = [bytes(engine.mem_read(*region)) for region in self._writable]
        self.addresses = np.concatenate([np.arange(a, a + size) for a, size in self._writable])
        """The address of each byte of a dump, in rising order."""

    def _map(self, segments: Sequence[Segment]) -> list[tuple[int, int]]:
        flags: dict[int, int] = {}
        for segment in segments:
            for page in range(
                segment.address // PAGE, -(-(segment.address + segment.size) // PAGE)
            ):
                flags[page] = flags.get(page, 0) | segment.flags
        writable = []
        runs = itertools.groupby(enumerate(sorted(flags)), lambda p: (p[1] - p[0], flags[p[1]]))
        for (_, allowed), members in runs:
            pages = [page for _, page in members]
            region = pages[0] * PAGE, len(pages) * PAGE
            protection = unicorn.UC_PROT_READ
            if allowed & EXECUTE:
                protection |= unicorn.UC_PROT_EXEC
            if allowed & WRITE:
                protection |= unicorn.UC_PROT_WRITE
                writable.append(region)
            self._engine.mem_map(*region, protection)
        return writable

    def reset(self) -> None:
        for (address, _), content in zip(self._writable, self._initial, strict=True):
            self._engine.mem_write(address, content)

    def dump(self) -> NDArray[np.uint8]:
        parts = (self._engine.mem_read(*region) for region in self._writable)
        return np.frombuffer(bytearray().join(parts), np.uint8)

    def is_writable(self, address: int, size: int) -> bool:
        return any(a <= address and address + size <= a + length for a, length in self._writable)


def _free_arena(segments: Sequence[Segment], image: Image) -> int:
    for base in _ARENAS:
        if all(s.address + s.size <= base or s.address >= base + _ARENA_BYTES for s in segments):
            return base
    raise InputError("leaves no room for the emulator's stack", file=image.path)
