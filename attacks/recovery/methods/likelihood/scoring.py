"""The likelihood of many partial keys at once.

Arrays have the axes observation, left candidate and right candidate. A signal that depends on
one side alone keeps that side's shape, so it is not computed again for each pair.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from sidelock.attacks.recovery.methods.likelihood.clues import Array, Clue, weights_of
from sidelock.attacks.recovery.methods.likelihood.plan import JoinPlan, PlacedClue
from sidelock.cnf_gen.circuit.deduce import Step
from sidelock.cnf_gen.circuit.nodes import Word
from sidelock.cnf_gen.circuit.table import Table

LANES = 1 << 15  # pairs scored at once, which stay in the cache
_BYTES = 1 << 26  # for the signals of the observations that are scored together
_BITS = (np.zeros((1, 1, 1), np.uint8), np.ones((1, 1, 1), np.uint8))


@cache
def _entries(table: Table) -> Array:
    return np.array(table.values, np.min_scalar_type((1 << table.outputs) - 1))


class Signals:
    """The values of a group's variables, computed when first asked for."""

    def __init__(
        self, plan: JoinPlan, group: int, rows: slice, guessed: Mapping[int, Array]
    ) -> None:
        """`guessed` has the values of some guesses, by their position in the plan."""
        self._plan, self._recipes, self._rows = plan, plan.recipes[group], rows
        self._data = plan.groups[group].known
        self._values: dict[int, Array] = {0: _BITS[0]}
        self._words: dict[Word, Array] = {}
        for position, values in guessed.items():
            self._unpack(tuple(2 * variable for variable in plan.guesses[position]), values)

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(values.size for values in self._values.values())

    def _unpack(self, word: Word, values: Array) -> None:
        self._words[word] = values
        for shift, signal in enumerate(reversed(word)):
            bits = (values >> shift & 1).astype(np.uint8, copy=False)
            self._values[signal >> 1] = bits ^ 1 if signal & 1 else bits

    def bit(self, signal: int) -> Array:
        values, wanted = self._values, [signal >> 1]
        while wanted:
            if (variable := wanted[-1]) in values:
                wanted.pop()
            elif (step := self._recipes.get(variable)) is None:
                if variable in self._data:
                    values[variable] = self._data[variable][self._rows, None, None]
                else:
                    values[variable] = _BITS[self._plan.known[variable]]
            elif missing := [x >> 1 for x in step.sources if x >> 1 not in values]:
                wanted += missing
            else:
                self._run(step)
        return values[signal >> 1] ^ 1 if signal & 1 else values[signal >> 1]

    def _run(self, step: Step) -> None:
        if step.table:
            self._unpack(step.targets, _entries(step.table).take(self.word(step.sources)))
            return
        terms = [self._values[signal >> 1] for signal in step.sources]
        if sum(step.sources + step.targets) & 1 or not terms:
            terms.append(_BITS[sum(step.sources + step.targets) & 1])
        total = terms.pop()
        for term in terms:
            total = total ^ term
        self._values[step.targets[0] >> 1] = total

    def word(self, signals: Word) -> Array:
        bits = [self.bit(signal) for signal in signals]
        if signals not in self._words:
            total = bits[0].astype(np.min_scalar_type((1 << len(bits)) - 1), copy=False)
            for bit in bits[1:]:
                total = total + total + bit
            self._words[signals] = total
        return self._words[signals]

    def score(self, clue: Clue) -> Array:
        columns = self.word(clue.signals)
        if clue.by_weight:
            columns = weights_of(len(clue.signals)).take(columns)
        if len(clue.table) == 1:
            return np.asarray(clue.table[0].take(columns).sum(axis=0))
        table = clue.table[self._rows]
        starts = np.arange(0, table.size, table.shape[1])[:, None, None]
        return np.asarray(table.take(starts + columns).sum(axis=0))


def score_pairs(
    plan: JoinPlan,
    comparisons: Sequence[PlacedClue],
    guessed: Mapping[int, Array],
    shape: tuple[int, int],
) -> tuple[Array, Array]:
    """The pairs that stay possible, as indices into the flattened shape, and their scores.

    Hard clues go first and few observations at a time, so that most pairs cost one look.
    """
    pairs, scores = np.arange(shape[0] * shape[1]), np.zeros(shape)
    for is_hard, group in sorted({(c.clue.is_hard, c.group) for c in comparisons}, reverse=True):
        clues = [c.clue for c in comparisons if (c.clue.is_hard, c.group) == (is_hard, group)]
        rows, affordable = slice(0, 0), 1
        while rows.stop < plan.groups[group].size:
            rows = slice(rows.stop, rows.stop + max(affordable, LANES // len(pairs)))
            signals = Signals(plan, group, rows, guessed)
            for clue in clues:
                scores += signals.score(clue)
                alive = np.isfinite(scores)
                if (count := np.count_nonzero(alive)) == 0:
                    return pairs[:0], np.zeros(0)
                if count * 8 < len(pairs) and len(pairs) > 1024:
                    guessed = {
                        position: np.broadcast_to(values[0], alive.shape)[alive][None, None]
                        for position, values in guessed.items()
                    }
                    pairs, scores = pairs[alive.ravel()], scores[alive][None]
                    signals = Signals(plan, group, rows, guessed)
            if not is_hard and rows.stop < plan.groups[group].size:
                a_row = signals.size // (rows.stop - rows.start) + 24 * len(pairs)
                affordable = max(1, _BYTES // a_row)
    alive = np.isfinite(scores)
    return pairs[alive.ravel()], scores[alive]
