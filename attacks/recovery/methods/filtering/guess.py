"""Carrying out a plan: every assignment of a component's key bits that no check rejects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelock.attacks.recovery.branch import Branch
from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.filtering.checks import (
    MAX_PINS,
    OBSERVATIONS,
    TableCheck,
    rejected_bits,
    revealed,
    rows_of,
)
from sidelock.attacks.recovery.methods.filtering.plan import GuessOrder
from sidelock.attacks.recovery.methods.key_words import Words, spanned, sums_of
from sidelock.attacks.recovery.methods.linearised import OpenTable, summed
from sidelock.cnf_gen.gf2 import set_bits

_CHILDREN = 1 << 16  # at a time, so that they stay in the cache
_EACH_OBSERVATION = sum(1 << 16 * lane for lane in range(OBSERVATIONS))
_ALL_ALLOWED = int.from_bytes(bytes([1]) * OBSERVATIONS)


@dataclass(frozen=True)
class _Term:
    """One addend of a check's pins, looked up by some sums of key bits."""

    sums: tuple[int, ...]
    pins: Words
    """16 bits for each observation."""


@dataclass(frozen=True)
class _Test:
    terms: list[_Term]
    allowed: NDArray[np.uint8]

    def passing(self, pins: Words) -> NDArray[np.intp]:
        answers = self.allowed.take(pins.reshape(-1).view(np.uint16))
        return np.flatnonzero(answers.view(np.uint32) == _ALL_ALLOWED)


class Guesser:
    def __init__(self, branch: Branch, plan: GuessOrder, effort: Effort, used: set[int]) -> None:
        self._branch, self._plan, self._effort = branch, plan, effort
        self._outputs: dict[OpenTable, NDArray[np.intp]] = {}
        self._terms = {check: self._terms_of(check) for check in plan.checks}
        self._tests: list[list[_Test]] = []
        guessed = 0
        for added in plan.steps:
            self._tests.append(self._new_tests(guessed, guessed | added))
            guessed |= added
        for check in plan.checks:
            observations = branch.knowledge.batches[check.batch].observations
            used.update(observation.number for observation in observations[: check.observations])

    def _known_values(self, check: TableCheck, forms: tuple[int | None, ...]) -> NDArray[np.intp]:
        """The known part of a word in each observation; the first stands in for missing ones."""
        window, ones = check.window, (1 << check.observations) - 1
        slices = window.known_slices(self._branch.values[check.batch], ones)
        bits = [summed(slices, window.known_part(form or 0)) for form in forms]
        lanes = (lane % check.observations for lane in range(OBSERVATIONS))
        return np.array([sum((b >> n & 1) << at for at, b in enumerate(bits)) for n in lanes])

    def _terms_of(self, check: TableCheck) -> list[tuple[int, _Term]]:
        """Each with the mask of the pins that it touches."""
        window, forms = check.window, [pin or 0 for pin in check.pins]
        keyed = [at for at, form in enumerate(forms) if window.key_part(form)]
        known = self._known_values(check, check.pins).astype(np.uint16).view(np.uint64)
        pins = spanned([_EACH_OBSERVATION << at for at in keyed]) ^ known
        terms = [(-1, _Term(tuple(window.key_part(forms[at]) for at in keyed), pins))]
        for outer in window.tables:
            masks = [outer.output_mask(form) for form in forms] if outer.is_outer else []
            if touched := sum(1 << at for at, mask in enumerate(masks) if mask):
                if outer not in self._outputs:
                    keys = np.arange(1 << outer.table.inputs)[:, None]
                    inputs = keys ^ self._known_values(check, outer.inputs)
                    self._outputs[outer] = np.array(outer.table.values)[inputs]
                by_bit = [
                    sum((mask >> bit & 1) << at for at, mask in enumerate(masks))
                    for bit in range(outer.table.outputs)
                ]
                pins = spanned(by_bit).astype(np.uint16)[self._outputs[outer]].view(np.uint64)
                terms.append(
                    (touched, _Term(tuple(map(window.key_part, outer.inputs)), pins[:, 0]))
                )
        return terms

    def _new_tests(self, before: int, after: int) -> list[_Test]:
        """The checks that these further key bits strengthen, the strongest first."""
        tests = []
        for check in self._plan.checks:
            mask, bits = revealed(check.needs, after), rejected_bits(check.table)
            gain = bits[mask] - (bits[revealed(check.needs, before)] if before else 0)
            if gain > 0:
                is_row = np.zeros(1 << MAX_PINS, np.uint8)
                is_row[rows_of(check.table) & mask] = 1
                terms = [term for touched, term in self._terms[check] if touched & mask]
                tests.append((gain, _Test(terms, is_row[np.arange(len(is_row)) & mask])))
        return [test for _, test in sorted(tests, key=lambda pair: -pair[0])]

    def solutions(self) -> Iterator[tuple[int, ...]]:
        size = sum(self._plan.steps).bit_length()
        for keys in self._complete(np.zeros(1, np.uint64), 0):
            for key in keys.tolist():
                yield tuple(key >> bit & 1 for bit in range(size))

    def _complete(self, keys: Words, step: int) -> Iterator[Words]:
        if step == len(self._tests):
            yield keys
            return
        options = spanned([1 << bit for bit in set_bits(self._plan.steps[step])])
        stride, waiting = _CHILDREN // len(options), list[Words]()
        for start in range(0, len(keys), stride):
            self._effort.check()
            waiting.append(_survivors(keys[start : start + stride], options, self._tests[step]))
            if sum(map(len, waiting)) >= _CHILDREN or start + stride >= len(keys):
                yield from self._complete(np.concatenate(waiting), step + 1)
                waiting = []


def _survivors(parents: Words, options: Words, tests: list[_Test]) -> Words:
    keys = (parents[:, None] | options).reshape(-1)
    if not tests:
        return keys
    # The first test sees every child, so its sums are worked out for parents and options apart.
    shared, pins = np.zeros(len(parents), np.uint64), np.zeros((1, len(options)), np.uint64)
    for term in tests[0].terms:
        of_parents, of_options = sums_of(parents, term.sums), sums_of(options, term.sums)
        if of_options.any():
            by_parent = term.pins[np.arange(len(term.pins))[:, None] ^ of_options]
            pins = pins ^ by_parent.take(of_parents, axis=0)
        else:
            shared ^= term.pins.take(of_parents)
    keys = keys.take(tests[0].passing(pins ^ shared[:, None]))
    for test in tests[1:]:
        pins = np.zeros(len(keys), np.uint64)
        for term in test.terms:
            pins ^= term.pins.take(sums_of(keys, term.sums))
        keys = keys.take(test.passing(pins))
    return keys
