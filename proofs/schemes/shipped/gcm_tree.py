"""The gcm-tree scheme: the reference for rtl_props/gcm_tree, access for access."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sidelock.proofs.schemes.chip import WORD_BITS, ExtendedChip, Word, check_setting, join, split
from sidelock.proofs.schemes.shipped.gcm import GcmMessage

KEY = "tree"


class Place(NamedTuple):
    """Level 0 is data; a line above it holds the counters of its children."""

    level: int
    line: int

    def __str__(self) -> str:
        return f"level {self.level} line {self.line}"


@dataclass(frozen=True)
class Shape:
    """The RTL's parameters, with its defaults."""

    blocks: int = 4
    levels: int = 2
    arity: int = 8
    counter_bits: int = 64

    def __post_init__(self) -> None:
        fits = 0 < self.arity * self.counter_bits <= self.blocks * WORD_BITS
        check_setting(fits, "a line must hold arity counters of counter_bits")
        check_setting(self.lines << self.counter_bits <= 1 << 88, "an IV has no room for this tree")

    @property
    def lines(self) -> int:
        return int(self.arity ** (self.levels + 1))

    def path(self, address: int) -> list[Place]:
        """The lines that a request for `address` depends on, from the data upwards."""
        if not 0 <= address < self.lines:
            raise ValueError(f"address {address} is not below {self.lines}")
        return [Place(level, address // self.arity**level) for level in range(self.levels + 1)]

    def iv(self, place: Place, counter: int) -> int:
        return place.level << 88 | place.line << self.counter_bits | counter


class GcmTree:
    """The trusted state is the root's counters and the alarm. A line's tag follows it."""

    def __init__(self, chip: ExtendedChip, shape: Shape) -> None:
        self._chip, self._shape = chip, shape
        self.lines, self.words = shape.lines, shape.blocks
        self._last_count = (1 << shape.counter_bits) - 1
        self._root = 0

    def load(self, line: int) -> list[Word]:
        place, *above = self._shape.path(line)
        return self._open(place, self._verify(above)[0])

    def store(self, line: int, data: Sequence[Word]) -> None:
        path = self._shape.path(line)
        if len(data) != self.words:
            raise ValueError(f"a line has {self.words} words, not {len(data)}")
        parents = self._verify(path[1:])
        counters = [self._counter(*pair) for pair in zip(parents, path, strict=True)]
        if self._last_count in counters:
            self._chip.alarm()
        for place, parent, counter in zip(path, parents, counters, strict=True):
            self._chip.write(place, self._message(place, counter + 1).seal(data))
            raised = parent + (1 << self._offset(place))
            data = split(raised, self.words)
        self._root = raised

    def _verify(self, nodes: list[Place]) -> list[int]:
        """The counters in each of `nodes`, and then in the root."""
        if self._chip.alarmed:
            self._chip.alarm()
        lines = [self._root]
        for place in reversed(nodes):
            lines.insert(0, join(map(self._chip.number, self._open(place, lines[0]))))
        return lines

    def _open(self, place: Place, parent: int) -> list[Word]:
        if counter := self._counter(parent, place):
            return self._message(place, counter).open(self._chip.read(place, self.words + 1))
        return [0] * self.words

    def _message(self, place: Place, counter: int) -> GcmMessage:
        return GcmMessage(self._chip, KEY, self._shape.iv(place, counter), self.words)

    def _offset(self, place: Place) -> int:
        return place.line % self._shape.arity * self._shape.counter_bits

    def _counter(self, parent: int, place: Place) -> int:
        return parent >> self._offset(place) & self._last_count
