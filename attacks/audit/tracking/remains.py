"""What the tracker's runs stored of a secret and left behind, whether or not its value changed."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sidelock.captures.firmware.emulation.machine import Machine
from sidelock.captures.firmware.tracking.tracker import Tracker


class Remains:
    def __init__(self, machine: Machine, tracker: Tracker) -> None:
        self._machine, self._tracker = machine, tracker
        architecture = machine.image.architecture
        theirs = {number: name for name, number in tracker.file.ids.items()}
        names = (*architecture.registers, *architecture.float_registers)
        pairs = zip(names, machine.register_ids, strict=True)
        self._registers = {name: theirs[number] for name, number in pairs if number in theirs}
        self.left: dict[str, NDArray[np.uint8]] = {}
        """The bits that each stage left tainted in any run: of a dump, and then the registers."""

    def _now(self) -> NDArray[np.uint8]:
        machine, tracker = self._machine, self._tracker
        shadows = {name: tracker.file.shadow(each) for name, each in self._registers.items()}
        every = machine.image.architecture.register_words
        words = np.array([shadows.get(n, 0) >> 32 * at & 0xFFFFFFFF for n, at in every], np.uint32)
        return machine.memory.as_dump([*tracker.shadows(), words.data])

    def add(self, stage: str) -> None:
        """It has just returned."""
        left = self._now()
        self.left[stage] = np.bitwise_or(left, self.left.get(stage, 0), out=left)

    def would_grow(self, stage: str, ignored: Iterable[str]) -> bool:
        """If it were added now: outside these buffers, and the register of the result."""
        machine, left = self._machine, self._now()
        left[self.left[stage] != 0] = 0
        for name in ignored:
            left[machine.memory.within(machine.memory.buffers[name])] = 0
        architecture, names = machine.image.architecture, np.repeat(machine.register_names, 4)
        left[-len(names) :][names == architecture.registers[architecture.result]] = 0
        return bool(left.any())

    def clear(self) -> None:
        self.left.clear()
        self._tracker.forget_stores()

    @property
    def places(self) -> int:
        return sum(int(np.count_nonzero(each)) for each in self.left.values())

    def stores(self, stage: str) -> dict[int, int]:
        """Each instruction that stored a secret, and one address where it did."""
        return self._tracker.secret_stores(list(self._machine.calls).index(stage))
