"""Address traces from the audit's emulator, with each access charged to a function."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.firmware import events
from sidelock.captures.firmware.compile import Compiler, build
from sidelock.captures.firmware.image import Image
from sidelock.captures.firmware.machine import Machine
from sidelock.captures.firmware.target import CALL, Target
from sidelock.costs.processor.accesses import FETCH, READ, WRITE, Accesses
from sidelock.harness.errors import InputError
from sidelock.harness.jobs import Json

UNNAMED = "(no symbol)"
_CHUNK_ROWS = 1 << 18
_KINDS = {events.LOAD: READ, events.STORE: WRITE, events.FETCH: FETCH}


@dataclass(frozen=True, kw_only=True)
class Calls(Target):
    """Any functions have a cost, whether or not they take a key and a block."""

    def _check_calls(self) -> None:
        if CALL not in self.stages:
            raise InputError("names no function", place="--call", fix="Write --call 'main()'.")


def compile_sources(sources: list[str], compiler: Json, calls: Json, output: str) -> bool:
    build(list(map(Path, sources)), Compiler(**compiler), Calls(**calls), Path(output))
    return True


class Program:
    """`functions` names the owners of its accesses."""

    def __init__(self, image: str, calls: Json, seed: int) -> None:
        self._machine = Machine(Image(Path(image)), Calls(**calls))
        self._random = random.Random(seed)
        self.buffer_bytes = len(self._machine.memory.buffers["in"])
        self._key = self._random.randbytes(self.buffer_bytes)
        # Of several names for one address, a global one is kept.
        symbols = sorted(self._machine.image.symbols, key=lambda s: (s.address, s.is_global))
        functions = {s.address: s for s in symbols if s.is_function and s.size}.values()
        self.functions = list(dict.fromkeys([UNNAMED, *(symbol.name for symbol in functions)]))
        number = {name: at for at, name in enumerate(self.functions)}
        spans = [(-1, 0, 0), *((s.address, s.address + s.size, number[s.name]) for s in functions)]
        self._starts, self._ends, self._owners = np.array(spans, np.int64).T

    def run(self) -> dict[str, Iterator[Accesses]]:
        """Each stage from reset, with the same key and a new random input."""
        block, randomness = self._random.randbytes(self.buffer_bytes), self._random.getrandbits(32)
        traces = self._machine.run(self._key, block, randomness, fetches=True).traces
        return {stage: self._accesses(trace.events) for stage, trace in traces.items()}

    def _accesses(self, rows: events.Words) -> Iterator[Accesses]:
        kinds = np.array([_KINDS.get(kind, 0) for kind in range(max(_KINDS) + 1)], np.uint8)
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[start : start + _CHUNK_ROWS]
            chunk = chunk[np.isin(chunk[:, events.KIND], list(_KINDS))]
            pcs = chunk[:, events.PC]
            spans = np.searchsorted(self._starts, pcs, side="right") - 1
            yield Accesses(
                kinds[chunk[:, events.KIND]],
                chunk[:, events.ADDRESS].astype(np.uint64),
                chunk[:, events.SIZE].astype(np.uint16),
                np.where(pcs < self._ends[spans], self._owners[spans], 0).astype(np.int32),
            )

    def input_read(self, accesses: Accesses) -> set[int]:
        """The addresses that are read in the buffers `in` and `inout`."""
        found: set[int] = set()
        for area in (self._machine.memory.buffers[name] for name in ("in", "inout")):
            is_inside = (accesses.addresses >= area.start) & (accesses.addresses < area.stop)
            reads = accesses.part(np.flatnonzero(is_inside & (accesses.kinds == READ)))
            for address, size in zip(reads.addresses.tolist(), reads.sizes.tolist(), strict=True):
                found.update(range(address, address + size))
        return found

    def entries(self, accesses: Accesses) -> NDArray[np.intp]:
        """How often each function's first instruction runs."""
        is_entry = (accesses.kinds == FETCH) & np.isin(accesses.addresses, self._starts[1:])
        return np.bincount(accesses.owners[is_entry], minlength=len(self.functions))
