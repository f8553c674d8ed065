"""Listing the keys that guessed subkeys lead to, and holding them to the rest of the evidence."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods.faults.campaign import Array
from sidelock.attacks.recovery.methods.faults.explaining import (
    Extension,
    slices_of_rows,
)
from sidelock.attacks.recovery.methods.faults.layer import Choice
from sidelock.attacks.recovery.methods.product import Sifter
from sidelock.cnf_gen.gf2 import set_bits

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

INTERPRETED_BITS = 16  # so many keys are tried before compiled code would have loaded
_ROWS = 1 << 14  # listed at a time, each a byte for each bit
_PIECE = 1 << 22  # keys: about a second


def with_every_value(rows: Array, bits: int) -> Array:
    """Each row, followed by each value of so many more bits."""
    values = (np.arange(1 << bits)[:, None] >> np.arange(bits) & 1).astype(np.uint8)
    return np.hstack([np.repeat(rows, len(values), axis=0), np.tile(values, (len(rows), 1))])


def distinct_keys(keys: Extension, rows: Array) -> Array:
    """Less repeated rows, and those that the key schedule contradicts."""
    packed = np.packbits(np.pad(rows, ((0, 0), (0, 1))), axis=1)
    rows = rows[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]]
    return np.delete(rows, set_bits(keys.scheduled(rows)[1]), axis=0)


class Trial:
    """Of whole keys that extend some known bits, against a few observations."""

    def __init__(self, root: Branch, search: "Search", keys: Extension) -> None:
        self._search, self._keys, self._tried = search, keys, 0
        self._sifter = Sifter(replace(root, key=keys.key), search)

    def sifted(self, rows: Array) -> Array:
        ones = (1 << len(rows)) - 1
        slices = dict(zip(self._keys.variables, slices_of_rows(rows), strict=True))
        return rows[set_bits(self._search.sieve.survivors(self._keys.key, slices, ones, ones))]

    def survivors(self, listed: Iterator[Array], free_bits: int) -> Iterator[Array]:
        """Of the listed rows, each with every value of the remaining variables."""
        variables = self._keys.variables
        units = np.eye(len(variables), dtype=np.uint8)[len(variables) - free_bits :]
        for rows in listed:
            self._search.effort.check()
            self._tried += len(rows) << free_bits
            is_large = self._tried > 1 << INTERPRETED_BITS
            if is_large and (enumerator := self._sifter.enumerator(variables)):
                space = [
                    np.pad(rows, ((0, 0), (0, free_bits))),
                    *(np.stack([0 * u, u]) for u in units),
                ]
                yield from enumerator.survivors(space)
            else:
                yield self.sifted(with_every_value(rows, free_bits))


def in_pieces(choice: Choice, subkeys: Array, free_bits: int = 0) -> Iterator[Array]:
    """As rows of variables. Each piece is tried whole before the next, less likely one."""
    translation = choice.layer.translation(choice.boxes)
    size = min(_ROWS, max(1, _PIECE >> free_bits))
    for start in range(0, len(subkeys), size):
        yield translation.rows(choice.boxes, subkeys[start : start + size])
