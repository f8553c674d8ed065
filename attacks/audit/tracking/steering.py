"""Public inputs that take a comparison the other way.

Random inputs never hit a magic word, nor the few valid values of a wide command. But such a field
is mostly compared as it was loaded. So where one operand of a comparison turns up in the public
inputs, the other is written in its place. This is the input-to-state correspondence of Aschermann
and others' REDQUEEN. A guess that is wrong only costs a run.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

HEAD_BYTES = 64
"""At the start of a public buffer, where headers and lengths are."""
_WORD = 4  # anything shorter turns up by chance, so it is looked for only in the head
_SEARCHED_BYTES = 1 << 16  # of a buffer, since it is searched once for every comparison
_LARGEST_TABLE = 64  # a bound up to this may guard a table of cases, and each of them is tried
_ORDERS: tuple[Literal["little", "big"], ...] = ("little", "big")


class Patch(NamedTuple):
    buffer: str
    start: int
    data: bytes
    is_sure: bool
    """Whether it gives a whole word the very constant that it was compared with."""

    def applied(self, public: Mapping[str, bytes]) -> dict[str, bytes]:
        old = public[self.buffer]
        new = old[: self.start] + self.data + old[self.start + len(self.data) :]
        return {**public, self.buffer: new}


def patches(pair: tuple[int, int], public: Mapping[str, bytes]) -> Iterator[Patch]:
    """For the operands of one comparison."""
    for found, wanted in (pair, pair[::-1]):
        size = next(n for n in (1, 2, 4, 8) if not found >> 8 * n)
        values = [wanted]
        if size > 1:
            values += [wanted - 1, wanted + 1, *range(wanted * (wanted <= _LARGEST_TABLE))]
        for name, data in public.items():
            for order in _ORDERS:
                stop = _SEARCHED_BYTES if size >= _WORD else HEAD_BYTES
                if (start := data.find(found.to_bytes(size, order), 0, stop)) < 0:
                    continue
                for value in (each for each in values if 0 <= each < 1 << 8 * size):
                    is_sure = size >= _WORD and value == wanted != 0
                    yield Patch(name, start, value.to_bytes(size, order), is_sure)
