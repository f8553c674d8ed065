"""Completing the likeliest subkeys of a layer in every way, and choosing among the results.

A plaintext confirms a key. Without one the faults themselves choose, which is also how one segment
of 3DES is settled before the next.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.methods.faults.campaign import Array, Fault, distinct_faults
from sidelock.attacks.recovery.methods.faults.course import Course
from sidelock.attacks.recovery.methods.faults.explaining import (
    Extension,
    Odds,
    best_rows,
    extension,
    sites_of,
)
from sidelock.attacks.recovery.methods.faults.layer import Choice
from sidelock.attacks.recovery.methods.faults.subkeys import Guesses
from sidelock.attacks.recovery.methods.faults.trying import (
    INTERPRETED_BITS,
    Trial,
    distinct_keys,
    in_pieces,
    with_every_value,
)
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.support import SURE, Rivals, doubt_on
from sidelock.attacks.recovery.verdict.uniqueness import distinct_pairs, pair_bits
from sidelock.attacks.recovery.verdict.wording import SHOWN_KEYS
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT

if TYPE_CHECKING:
    from sidelock.attacks.recovery.search import Search

_CONFIRMING_BITS = 56  # of pairs: beyond all the keys that are tried, with room for the odds


@dataclass(frozen=True)
class Rest:
    """The keys that a layer's subkeys lead to, within their segment."""

    keys: Extension
    free_bits: int
    is_whole: bool
    trial: Trial


@dataclass(frozen=True)
class Find:
    """Keys that pass the checker, best first."""

    keys: list[Key]
    path: list[Choice]
    doubt: float | None
    """On the first, if the earlier layers are right. None where a pair speaks for it instead."""
    is_disputed: bool = False


class Finisher:
    """If `is_blind`, keys are held to the faults alone."""

    def __init__(self, root: Branch, search: "Search", course: Course, is_blind: bool) -> None:
        self._root, self._search, self._course = root, search, course
        evidence = search.evidence
        self.faults = distinct_faults(evidence, course)
        self.has_pair = not is_blind and bool(distinct_pairs(evidence))
        self.is_confirmed = not is_blind and pair_bits(evidence) >= _CONFIRMING_BITS
        has_input = any(o.wires.keys() >= {PLAINTEXT, CIPHERTEXT} for o in evidence.observations)
        self._is_checked = not is_blind and (has_input or evidence.has_leaks)
        self.tried = 0

    def rest(self, choice: Choice) -> Rest:
        layer, knowledge = choice.layer, self._root.knowledge
        variables = layer.translation(choice.boxes).variables
        read = {v for box in layer.front.boxes for terms in box.subkey for v in terms}
        free: tuple[int, ...] = ()
        for segment in self._course.graph.segments:
            if not segment.isdisjoint(read):
                free += knowledge.basis(segment, (*layer.key, *variables))
        keys = extension(self._course, layer.key, variables + free)
        is_whole = all(keys.schedule.known[v] for v in self._course.circuit.key_variables)
        return Rest(keys, len(free), is_whole, Trial(self._root, self._search, keys))

    def segments(
        self, choice: Choice, rest: Rest, guesses: Guesses, faults: list[Fault]
    ) -> Iterator[tuple[Key, float]]:
        """The bits of a segment, with their chances, likeliest first."""
        listed = np.vstack(list(in_pieces(choice, guesses.subkeys)))
        rows = distinct_keys(rest.keys, with_every_value(listed, rest.free_bits))
        rows, scores = best_rows(choice.layer.front, rest.keys, rows, faults, self._search.effort)
        for row, share in zip(rows, np.exp2(scores) / np.exp2(scores).sum(), strict=True):
            yield rest.keys.by(row), share * (1 - guesses.doubt)

    def finds(
        self, path: list[Choice], rest: Rest, guesses: Guesses, faults: list[Fault]
    ) -> Iterator[Find]:
        """The most promising faults come first."""
        listed = in_pieces(path[-1], guesses.subkeys, rest.free_bits)
        self.tried += len(guesses.subkeys) << rest.free_bits
        if self._is_checked:
            pieces = rest.trial.survivors(listed, rest.free_bits)
        else:
            pieces = (with_every_value(rows, rest.free_bits) for rows in listed)
        kept: list[Array] = []
        for rows in filter(len, pieces):
            kept.append(rows)
            for key in self._fitting(rest.keys, rows) if self.is_confirmed else ():
                yield Find([key], path, None)
            if sum(map(len, kept)) > 1 << INTERPRETED_BITS:
                return
        if kept:
            rows = distinct_keys(rest.keys, np.vstack(kept))
            yield from self._best(path, rest.keys, rows, faults, guesses.doubt)

    def _best(
        self, path: list[Choice], keys: Extension, rows: Array, faults: list[Fault], missed: float
    ) -> Iterator[Find]:
        rows, scores = best_rows(path[-1].layer.front, keys, rows, faults, self._search.effort)
        if fitting := list(self._fitting(keys, rows[scores > math.log2(SURE)])):
            doubt, whole = missed + float(np.exp2(scores[1:]).sum()), keys.by(rows[0])
            if not fitting[0].items() <= whole.items():
                doubt = 1.0
            if doubt >= SURE:
                yield Find(fitting, path, doubt)
                return
            every = list(dict.fromkeys([*faults, *self.faults]))
            rivals: Rivals = "fitting" if self._is_checked else "any"
            more = doubt_on(whole, path, every, self._root, self._search, rivals)
            yield Find(fitting, path, doubt + more.chance, more.is_disputed)

    def score(self, key: Key) -> float:
        """log2 of the likelihood of all the faults, but for a constant."""
        odds, whole = Odds(self._course), extension(self._course, key, ()).whole
        counts = odds.counts(sites_of(self._course, whole, self.faults))
        return float(odds.scores(counts, len(self.faults))[0])

    def _fitting(self, keys: Extension, rows: Array) -> Iterator[Key]:
        for whole in map(keys.by, rows[:SHOWN_KEYS]):
            key = {variable: whole[variable] for variable in self._course.circuit.key_variables}
            if not (self._is_checked and self._search.checker.objection(key)):
                yield key
