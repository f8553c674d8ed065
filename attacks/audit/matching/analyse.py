"""From one channel's slots to findings, and to what they show of a fresh key.

Chained runs first sort each bit into constant, public, random or secret. Secret bits are then
looked up among the cipher's wires by signature. What is left goes through elimination with the
masks, a program variable at a time, and at last across variables. Every bit that varies with the
key must end in a finding, matched or not, and a relation counts only if it holds on runs that it
was not fitted to.
"""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.audit.findings import VariableLeak
from sidelock.attacks.audit.matching.match import (
    Matcher,
    Relation,
    Window,
    digests,
    distinct,
    signatures,
    true_copies,
)
from sidelock.attacks.audit.matching.slots import (
    ABSENT,
    CHAINED_RUNS,
    dependence,
    false_copies,
    presence,
)
from sidelock.attacks.audit.observers import STORES, ObserverChannel, Observers, table_offsets
from sidelock.attacks.audit.results import ACCESS
from sidelock.captures.firmware.emulation.events import Indices, Words
from sidelock.captures.firmware.emulation.locate import Locator, Variable

HELD_OUT_RUNS = 128
"""After the runs that are matched come some that only test the relations found, and last the
blocks under one fresh key. Many functions of one byte can fit on just the values that were seen."""
# Elimination is most of an audit's time, so a channel solves only so many windows: for one
# variable, for all variables one by one, and across them. Its verdict says if that left some out.
_WINDOWS_A_VARIABLE, _WINDOWS_OF_VARIABLES, _WINDOWS_ACROSS = 24, 160, 24
# A masking scheme puts a few masks on a value. A relation that takes more is most likely reading a
# mask out of a table that was made from it, and may be false for a mask that no run has had yet.
_FIRM_MASKS = 12


@dataclass(frozen=True, kw_only=True)
class Runs:
    """What is known of the runs. There is a matcher, and slices, for each block in a call."""

    matchers: list[Matcher]
    slices: list[list[int]]
    block_bits: NDArray[np.uint8]
    result_bits: NDArray[np.uint8] | None
    has_one_kind_of_pair: bool
    uses_randomness: bool
    victim_runs: int


class BitMatching:
    def __init__(
        self,
        channel: ObserverChannel,
        observers: Observers,
        locator: Locator,
        runs: Runs,
        public: Sequence[int] = (),
    ) -> None:
        """`public` has the addresses of residue that the tracker puts down to the ciphertext."""
        self._victim_runs = victim_runs = runs.victim_runs
        uses_randomness = runs.uses_randomness
        self._channel, self._locator = channel, locator
        self.groups: dict[Variable, VariableLeak] = {}
        self.facts: dict[tuple[frozenset[Variable], bool], dict[tuple[int, ...], int]] = {}
        """For variables that are seen together, firmly or not: the XORs of wire bits that they
        give away, and the values of those in the victim's runs, a lane each."""
        self.is_exhaustive = True
        self._known_lanes: dict[int, int] = {}
        self._slots, values = channel.slots.table()
        profiled = values[:-victim_runs]
        on_inputs, secret, random = dependence(profiled, uses_randomness, runs.has_one_kind_of_pair)
        if public:  # a bit that seldom varies needs no more than that to be believed
            is_public = np.isin([channel.source(s).address for s in self._slots.tolist()], public)
            secret[is_public] = dependence(
                profiled[:, is_public], True, runs.has_one_kind_of_pair
            ).secret
        if channel.observer != ACCESS:  # which reports public data too
            secret |= false_copies(profiled, on_inputs & ~secret, runs.block_bits)
        secret &= ~true_copies(profiled, secret, runs.result_bits)
        is_live = observers.is_live(channel, self._slots)
        live = self._slots[is_live & (secret != 0)].tolist()
        self.live_context = Counter(channel.origin(slot, locator).variable for slot in live)
        secret[is_live | observers.is_result(channel, self._slots)] = 0
        reported = secret
        if channel.observer == ACCESS:
            values = self._as_indices(values, np.flatnonzero(on_inputs | random))
            on_inputs, secret, random = dependence(
                values[:-victim_runs], uses_randomness, runs.has_one_kind_of_pair
            )
            secret &= ~true_copies(values[:-victim_runs], secret, runs.result_bits)
            reported = on_inputs
        causes = self._slots[np.flatnonzero(reported)].tolist()
        if not any(map(channel.is_branch, causes) if channel.observer == ACCESS else [causes]):
            # Whether something happens at all is a finding if no other accounts for it.
            sometimes = np.flatnonzero((profiled == ABSENT).any(axis=0) & (reported == 0))
            values[:, sometimes] = presence(values[:, sometimes])
            varying = dependence(values[:-victim_runs, sometimes], uses_randomness)
            secret[sometimes], random[sometimes] = varying.secret, 0
            if channel.observer == ACCESS:
                reported[sometimes] = varying.on_inputs
        self._values = values
        matched = values[CHAINED_RUNS : -HELD_OUT_RUNS - victim_runs]
        self._numbers, self._rows = signatures(matched, secret | random)
        self._first_held_out = len(matched)
        self._is_secret = secret[self._numbers >> 5] >> (self._numbers & 31) & 1 != 0
        directs = [matcher.direct(self._rows) for matcher in runs.matchers]
        self.block = max(range(len(directs)), key=lambda at: (len(np.unique(directs[at])), at))
        """The one that it shows most of, or else the last, whose data a call leaves behind."""
        self._matcher, self._slices = runs.matchers[self.block], runs.slices[self.block]
        self._direct = directs[self.block]
        if channel.observer != STORES:
            self._group(reported, secret)
            self._match()

    def _as_indices(self, addresses: Words, columns: Indices) -> Words:
        slots = self._slots[columns].tolist()
        sources = [self._channel.source(slot) for slot in slots]
        is_table = [not self._channel.is_branch(slot) for slot in slots]
        sites = [source.pc for source in itertools.compress(sources, is_table)]
        seen = addresses[:, columns[is_table]] if any(is_table) else addresses[:, :0]
        is_present = seen != ABSENT
        filled = np.where(is_present, seen, np.where(is_present, seen, 0).max(axis=0))
        offsets = table_offsets(filled[: -self._victim_runs], sites)
        if any(is_table):
            addresses[:, columns[is_table]] = np.where(is_present, seen - offsets, ABSENT)
        return addresses

    def direct_matches(self) -> tuple[Indices, Indices]:
        """The bits, numbered 32 * slot + bit, that are secret wire bits; and their variables."""
        matched = np.flatnonzero(self._direct * self._is_secret)
        numbers = self._numbers[matched]
        return 32 * self._slots[numbers >> 5] + (numbers & 31), self._direct[matched]

    def _group(self, reported: Words, secret: Words) -> None:
        columns = np.union1d(np.flatnonzero(reported), self._numbers >> 5).tolist()
        self._origins = {
            c: self._channel.origin(int(self._slots[c]), self._locator) for c in columns
        }
        self._variables = list(dict.fromkeys(origin.variable for origin in self._origins.values()))
        numbered = {variable: at for at, variable in enumerate(self._variables)}
        owners = np.zeros(len(self._slots), np.int64)
        owners[columns] = [numbered[origin.variable] for origin in self._origins.values()]
        self._owners = owners[self._numbers >> 5]
        self._counted: set[int] = set()
        for column in np.flatnonzero(reported).tolist():
            group, bits = self._count(column), int(secret[column]).bit_count()
            group.secret_bits += bits
            group.secret_origins[self._origins[column]] += bits
            group.depends_on = "key" if group.secret_bits else "data"
        for variable, group in self.groups.items() if self._channel.observer == ACCESS else ():
            own = np.flatnonzero((owners == numbered[variable]) & (reported != 0))
            seen = self._values[: -self._victim_runs, own]
            group.outcomes = len({row.tobytes() for row in seen})

    def _count(self, column: int) -> VariableLeak:
        origin = self._origins[column]
        if origin.variable not in self.groups:
            self.groups[origin.variable] = VariableLeak(origin.variable)
        if column not in self._counted:
            self._counted.add(column)
            self.groups[origin.variable].origins[origin] += 1
        return self.groups[origin.variable]

    def _match(self) -> None:
        rows = self._rows
        masks = np.flatnonzero(~self._is_secret)
        # Oldest first: the generator's own output, before the tables that are made from it.
        ages = self._channel.ages(self._slots[self._numbers[masks] >> 5])
        masks = distinct(rows, masks[np.argsort(ages, kind="stable")])
        later = self._values[-HELD_OUT_RUNS - self._victim_runs :] ^ self._values[CHAINED_RUNS]
        self._later = np.ascontiguousarray(later.T)
        owned = [
            distinct(rows, np.flatnonzero(self._is_secret & (self._owners == at)))
            for at in range(len(self._variables))
        ]
        unmatched, self._windows_left = [], _WINDOWS_OF_VARIABLES
        # Small variables first, so that a heap of temporaries cannot use up their share.
        for bits in sorted(owned, key=len):
            matched = bits[self._direct[bits] != 0]
            pairs = zip(self._direct[matched].tolist(), matched.tolist(), strict=True)
            self._record(Relation((wire_bit,), (bit,)) for wire_bit, bit in pairs)
            rest = bits[self._direct[bits] == 0]
            found = self._eliminate(masks, rest, min(_WINDOWS_A_VARIABLE, self._windows_left))
            self._record(found.relations)
            unmatched.append(np.setdiff1d(rest, found.explained))
        if len(left := np.concatenate([masks[:0], *unmatched])):
            known = {parity for facts in self.facts.values() for parity in facts}
            everything = distinct(rows, np.flatnonzero(self._is_secret))
            found = self._eliminate(masks, everything, _WINDOWS_ACROSS)
            is_open = np.isin(digests(rows), digests(rows[left]))
            self._record(
                relation
                for relation in found.relations
                if relation.variables not in known and is_open[list(relation.bits)].any()
            )
            left = left[~np.isin(digests(rows[left]), digests(rows[found.explained]))]
        for at, count in Counter(self._owners[left].tolist()).items():
            self.groups[self._variables[at]].unmatched_bits = count

    def _eliminate(self, masks: Indices, bits: Indices, limit: int) -> Window:
        if not len(bits):
            return Window([], bits)
        solved = list(itertools.islice(self._matcher.windows(self._rows, masks, bits), limit))
        self._windows_left -= len(solved)
        self.is_exhaustive &= len(solved) < limit
        relations = [relation for window in solved for relation in window.relations]
        return Window(relations, np.concatenate([bits[:0], *(w.explained for w in solved)]))

    def _lanes(self, bit: int) -> int:
        """A bit in the held-out and the victim's runs, XOR its value in the first matched run."""
        if bit not in self._known_lanes:
            column, shift = divmod(int(self._numbers[bit]), 32)
            packed = np.packbits(self._later[column] & np.uint32(1 << shift) != 0, None, "little")
            self._known_lanes[bit] = int.from_bytes(packed.tobytes(), "little")
        return self._known_lanes[bit]

    def _record(self, relations: Iterable[Relation]) -> None:
        for variables, bits in relations:
            wanted = functools.reduce(operator.xor, (self._slices[v] for v in variables))
            lanes = functools.reduce(operator.xor, map(self._lanes, bits))
            lanes ^= ((1 << HELD_OUT_RUNS + self._victim_runs) - 1) * (wanted & 1)
            if lanes % (1 << HELD_OUT_RUNS) != wanted >> self._first_held_out:
                continue
            columns = [int(self._numbers[bit]) >> 5 for bit in bits]
            groups = {group.variable: group for group in map(self._count, columns)}
            for origin in {self._origins[column] for column in dict.fromkeys(columns)}:
                groups[origin.variable].wire_origins.setdefault(origin, set()).update(variables)
            is_masked = len(bits) > 1 and not self._is_secret[list(bits)].all()
            match = "masked" if is_masked else "xor" if len(variables) * len(bits) > 1 else "direct"
            for group in groups.values():
                group.wire_bits.update(variables)
                group.matches.add(match)
            masks = {c for c, bit in zip(columns, bits, strict=True) if not self._is_secret[bit]}
            source = frozenset(groups), len(masks) <= _FIRM_MASKS
            self.facts.setdefault(source, {})[variables] = lanes >> HELD_OUT_RUNS
