"""One observer's views of many runs, lined up: a slot is the same store or byte in each run.

Comparing a slot across the chained runs then tells what it depends on. A bit that is equal in all
pairs that share a plaintext, or in all that share a ciphertext, is public. One that seems there to
copy a bit of a block must do so in every run, or else it is secret after all.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.audit.matching.reference import CHAIN_LENGTH, CHAINS
from sidelock.captures.firmware.emulation.events import Indices, Words

ABSENT = 0xA5C396E1
"""Stands for the value of a slot in a run that did not have it."""
CHAINED_RUNS = CHAINS * CHAIN_LENGTH

_MIXER = np.int64(0x1E3779B97F4A7C15)


def _identities(labels: Indices) -> Indices:
    """Each label, mixed with the number of times that it has come before."""
    order = np.argsort(labels, kind="stable")
    ordered, positions = labels[order], np.arange(len(labels))
    firsts = np.where(np.diff(ordered, prepend=-1) != 0, positions, 0)
    counts = np.empty_like(labels)
    counts[order] = positions - np.maximum.accumulate(firsts)
    return labels + counts * _MIXER


class Slots:
    """Takes runs one by one. The first is the reference; only what differs from it is kept."""

    def __init__(self, labels: Indices, values: NDArray[Any]) -> None:
        self._labels, self._identities = labels, _identities(labels)
        self._order = np.argsort(self._identities)
        self._reference: Words = values.astype(np.uint32)
        self._varies = np.zeros(len(labels), np.bool_)
        self.varying: Indices = np.zeros(0, np.int64)
        self._runs: list[tuple[Indices, Words]] = []

    def __len__(self) -> int:
        return len(self._reference)

    def add(self, labels: Indices, values: NDArray[Any]) -> Indices:
        """Returns the positions of values that no earlier run had. They become the next slots."""
        new: Indices = np.zeros(0, np.int64)
        row: Words = np.full(len(self), ABSENT, np.uint32)
        if labels is self._labels or np.array_equal(labels, self._labels):
            row[: len(values)] = values
        else:
            identities = _identities(labels)
            slots = np.zeros(len(labels), np.int64)
            is_known = np.zeros(len(labels), np.bool_)
            if len(self):
                at = np.searchsorted(self._identities[self._order], identities)
                slots = self._order[np.minimum(at, len(self) - 1)]
                is_known = self._identities[slots] == identities
            row[slots[is_known]] = values[is_known]
            if len(new := np.flatnonzero(~is_known)):
                self._identities = np.append(self._identities, identities[new])
                self._order = np.argsort(self._identities)
                self._reference = np.append(self._reference, np.full(len(new), ABSENT, np.uint32))
                self._varies = np.append(self._varies, np.zeros(len(new), np.bool_))
                row = np.append(row, values[new].astype(np.uint32))
        self._varies |= row != self._reference
        if np.count_nonzero(self._varies) != len(self.varying):
            self.varying = np.flatnonzero(self._varies)
        self._runs.append((self.varying, row[self.varying]))
        return new

    def table(self) -> tuple[Indices, Words]:
        """The slots that ever differed, and their values: a row for each run that was added."""
        values = np.tile(self._reference[self.varying], (len(self._runs), 1))
        for row, (slots, seen) in zip(values, self._runs, strict=True):
            where = slice(None) if slots is self.varying else np.searchsorted(self.varying, slots)
            row[where] = seen
        return self.varying, values


class Dependence(NamedTuple):
    """For each slot, masks of its bits."""

    on_inputs: Words
    """Those that vary with the key or the data."""
    secret: Words
    """Of those, the ones that neither the plaintext nor the ciphertext explains."""
    random: Words
    """Those that only the random generator changes: masks."""


def _differences(first: Words, second: Words) -> Words:
    """Over the second axis: the bits that differ in some pair of runs that both have the slot."""
    both = (first != ABSENT) & (second != ABSENT)
    return np.asarray(np.bitwise_or.reduce((first ^ second) * both, axis=1))


def dependence(values: Words, uses_randomness: bool, decrypts: bool = False) -> Dependence:
    """`values` begins with the runs of GoldenModel.chains. A decrypted block is secret."""
    is_present = values != ABSENT
    ever = np.bitwise_or.reduce(values, axis=0, where=is_present, initial=0)
    ever &= ~np.bitwise_and.reduce(values, axis=0, where=is_present, initial=0xFFFFFFFF)
    chains = values[:CHAINED_RUNS].reshape(CHAINS, CHAIN_LENGTH, values.shape[1])
    same_plaintext = _differences(chains[:, 0::2], chains[:, 1::2])
    same_ciphertext = _differences(chains[:, 1:-1:2], chains[:, 2::2])
    secret = np.bitwise_or.reduce(same_plaintext) & np.bitwise_or.reduce(same_ciphertext)
    if decrypts:
        secret = np.bitwise_or.reduce(same_ciphertext)
    in_chain = same_plaintext | same_ciphertext
    if uses_randomness:
        on_inputs = np.bitwise_or.reduce(in_chain)
        return Dependence(on_inputs, secret, ever & ~on_inputs)
    # A bit that seldom varies may not have been shown to be public, and then counts as secret.
    # Every run shares its plaintext with another, but a chain's ends share no ciphertext.
    shown = np.bitwise_or.reduce(same_ciphertext)
    for bit in map(np.uint32, range(32)):
        chains_varying = np.count_nonzero(in_chain >> bit & 1, axis=0)
        shown |= (chains_varying >= CHAINS // 2).astype(np.uint32) << bit
    return Dependence(ever, secret | ever & ~shown, np.zeros_like(ever))


def false_copies(values: Words, public: Words, blocks: NDArray[np.uint8]) -> Words:
    """The `public` bits that copy a bit of a block all through the chains, but not in every run.

    `blocks` has the bits of each run's plaintext and ciphertext. The chains alone are too few to
    show a secret that only seldom takes the place of public data.
    """
    originals = {row[:CHAINED_RUNS].tobytes(): row for row in (blocks ^ blocks[0]).T}
    found = np.zeros_like(public)
    for column in np.flatnonzero(public).tolist():
        seen = values[:, column]
        for bit in (b for b in range(32) if public[column] >> b & 1):
            row = ((seen ^ seen[0]) >> bit & 1).astype(np.uint8)
            original = originals.get(row[:CHAINED_RUNS].tobytes())
            if original is not None and (row != original)[seen != ABSENT].any():
                found[column] |= 1 << bit
    return found


def presence(values: Words) -> Words:
    """As values of their own: whether each run had each slot."""
    return np.array(values != ABSENT, np.uint32)
