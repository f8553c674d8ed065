"""The gcm-tree scheme: the reference for rtl_props/gcm_tree, access for access."""

from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Protocol


class Place(NamedTuple):
    """Level 0 is data; a line above it holds the counters of its children."""

    level: int
    line: int


class Sealed(NamedTuple):
    ciphertext: bytes
    tag: bytes


class Cipher(Protocol):
    """An authenticated cipher under one key."""

    def seal(self, iv: bytes, plaintext: bytes) -> Sealed: ...

    def open(self, iv: bytes, sealed: Sealed) -> bytes | None:
        """The plaintext, or None if the tag is wrong."""


class Memory(Protocol):
    """Untrusted: a read may return anything."""

    def read(self, place: Place) -> Sealed: ...

    def write(self, place: Place, sealed: Sealed) -> None: ...


class AlarmError(Exception):
    """A check failed or a counter is exhausted, now or earlier."""


@dataclass(frozen=True)
class Shape:
    """The RTL's parameters, with its defaults."""

    blocks: int = 4
    levels: int = 2
    arity: int = 8
    counter_bits: int = 64

    @property
    def line_bytes(self) -> int:
        return 16 * self.blocks

    @property
    def lines(self) -> int:
        return int(self.arity ** (self.levels + 1))

    def path(self, address: int) -> list[Place]:
        """The lines that a request for `address` depends on, from the data upwards."""
        if not 0 <= address < self.lines:
            raise ValueError(f"address {address} is not below {self.lines}")
        return [Place(level, address // self.arity**level) for level in range(self.levels + 1)]

    def iv(self, place: Place, counter: int) -> bytes:
        return (place.level << 88 | place.line << self.counter_bits | counter).to_bytes(12)


class GcmTree:
    """The trusted state is the root's counters and the alarm."""

    def __init__(self, shape: Shape, cipher: Cipher, memory: Memory) -> None:
        self._shape, self._cipher, self._memory = shape, cipher, memory
        self._last_count = (1 << shape.counter_bits) - 1
        self._root = bytes(shape.line_bytes)
        self.alarm = False

    def read(self, address: int) -> bytes:
        return self._verify(self._shape.path(address))[0]

    def write(self, address: int, data: bytes) -> None:
        path = self._shape.path(address)
        if len(data) != self._shape.line_bytes:
            raise ValueError(f"a line has {self._shape.line_bytes} bytes, not {len(data)}")
        parents = self._verify(path[1:])
        counters = [self._counter(*pair) for pair in zip(parents, path, strict=True)]
        if self._last_count in counters:
            self._raise_alarm()
        for place, parent, counter in zip(path, parents, counters, strict=True):
            self._memory.write(place, self._cipher.seal(self._shape.iv(place, counter + 1), data))
            data = (int.from_bytes(parent) + (1 << self._offset(place))).to_bytes(len(parent))
        self._root = data

    def _verify(self, path: list[Place]) -> list[bytes]:
        """The plaintext of each line of `path`, and then the root."""
        if self.alarm:
            raise AlarmError
        lines = [self._root]
        for place in reversed(path):
            line: bytes | None = bytes(self._shape.line_bytes)
            if counter := self._counter(lines[0], place):
                line = self._cipher.open(self._shape.iv(place, counter), self._memory.read(place))
            if line is None:
                self._raise_alarm()
            lines.insert(0, line)
        return lines

    def _offset(self, place: Place) -> int:
        return place.line % self._shape.arity * self._shape.counter_bits

    def _counter(self, parent: bytes, place: Place) -> int:
        return int.from_bytes(parent) >> self._offset(place) & self._last_count

    def _raise_alarm(self) -> NoReturn:
        self.alarm = True
        raise AlarmError
