"""What a scheme promises. Its methods say which of three contracts it has.

A driver calls the scheme and keeps the truth beside it, on any kind of chip.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from sidelock.harness.errors import InputError, quoted
from sidelock.proofs.schemes.chip import Word

MAX_TARGETS, MAX_WORDS = 64, 16

Data = list[Word]
Supply = Callable[[int], Data]
"""Gives that many words for the program to store or send."""


class Operation(NamedTuple):
    name: str
    target: int | None = None


class Delivery(NamedTuple):
    """What an operation gave the program."""

    data: Data
    due: Data | None
    """What it had to give. None if nothing may arrive."""
    genuine: list[Data]
    """All that the line or channel has held."""


class Driver:
    put: str
    get: str
    targets_are: str
    promise: str

    def __init__(self, scheme: Any) -> None:
        self.scheme = scheme
        self.targets = _size(scheme, self.targets_are, MAX_TARGETS)
        self.words = _size(scheme, "words", MAX_WORDS)
        self.housekeeping = tuple(getattr(scheme, "housekeeping", ()))
        for name in self.housekeeping:
            if name in (self.put, self.get) or not callable(getattr(scheme, str(name), None)):
                raise InputError(f"housekeeping names {quoted(name)}, which is no further method")
        self.history: defaultdict[int, list[Data]] = defaultdict(list)

    def operations(self) -> list[Operation]:
        """What may come next."""
        return self._puts() + self._gets() + [Operation(name) for name in self.housekeeping]

    def _puts(self) -> list[Operation]:
        return [Operation(self.put, target) for target in range(self.targets)]

    def _gets(self) -> list[Operation]:
        return [Operation(self.get, target) for target in range(self.targets)]

    def round_trip(self) -> list[Operation]:
        """A use that any working scheme allows."""
        return [self._puts()[-1], *map(Operation, self.housekeeping), self._gets()[-1]]

    def perform(self, operation: Operation, supply: Supply) -> Delivery | None:
        name, target = operation
        if name == self.put:
            self._put(target or 0, supply)
            return None
        if target is None:
            getattr(self.scheme, name)()
            return None
        data = getattr(self.scheme, name)(target)
        if not isinstance(data, list | tuple) or len(data) != self.words:
            raise InputError(f"{name}() must return a list of words, {self.words} long")
        return Delivery(list(data), self._due(target), list(self.history.get(target, [])))

    def _put(self, target: int, supply: Supply) -> None:
        self.history[target].append(supply(self.words))
        getattr(self.scheme, self.put)(target, list(self.history[target][-1]))

    def _due(self, target: int) -> Data | None:
        return self.history[target][-1]


class MemoryDriver(Driver):
    put, get, targets_are = "store", "load", "lines"
    promise = "a load returns what was last stored in that line, or zeros before any store"

    def __init__(self, scheme: Any) -> None:
        super().__init__(scheme)
        for line in range(self.targets):
            self.history[line].append([0] * self.words)


class ImageDriver(Driver):
    put, get, targets_are = "install", "load", "lines"
    promise = "a load returns what was installed in that line"

    def operations(self) -> list[Operation]:
        install, *others = super().operations()
        return others if self.history else [install]

    def _puts(self) -> list[Operation]:
        return [Operation(self.put)]

    def _put(self, target: int, supply: Supply) -> None:
        for line in range(self.targets):
            self.history[line].append(supply(self.words))
        self.scheme.install([list(data) for (data,) in self.history.values()])


class ChannelDriver(Driver):
    put, get, targets_are = "send", "receive", "channels"
    promise = "a channel delivers what was sent on it, once and in order"

    def __init__(self, scheme: Any) -> None:
        super().__init__(scheme)
        self._received = [0] * self.targets

    def _due(self, target: int) -> Data | None:
        waiting = self.history[target][self._received[target] :]
        self._received[target] += 1
        return waiting[0] if waiting else None


def _size(scheme: Any, name: str, limit: int) -> int:
    size = getattr(scheme, name, None)
    if not isinstance(size, int) or not 1 <= size <= limit:
        raise InputError(f"the scheme's {name} must be a whole number from 1 to {limit}")
    return size


def drive(scheme: Any) -> Driver:
    kinds = (MemoryDriver, ImageDriver, ChannelDriver)
    fitting = [
        kind
        for kind in kinds
        if all(callable(getattr(scheme, name, None)) for name in (kind.put, kind.get))
    ]
    if len(fitting) != 1:
        pairs = ", or ".join(f"{kind.put} and {kind.get}" for kind in kinds)
        raise InputError(f"a scheme has exactly one pair of methods: {pairs}")
    return fitting[0](scheme)
