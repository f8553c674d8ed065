"""Keys in order of likelihood: a beam search over a plan's steps, then all that they leave open."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from operator import or_

import numpy as np

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.methods.enumeration.space import Rows
from sidelock.attacks.recovery.methods.key_words import Words, spanned
from sidelock.attacks.recovery.methods.linear.kernels import Array
from sidelock.attacks.recovery.methods.linear.plan import Extension, LinearPlan
from sidelock.attacks.recovery.methods.linear.scores import Measurements, Scorer, scorers_for
from sidelock.attacks.recovery.methods.linearised import Linearised
from sidelock.cnf_gen.gf2 import eliminate, set_bits

_ATTEMPTS = (23, 23, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32)
"""log2 of the look-ups that a step may take."""
_ORDERS = 4  # of the steps, which the attempts take in turn
_GAP_A_DOUBLING = 1.0  # nats: with twice the effort, keep keys this much further behind
_MAX_WIDTH = 1 << 20  # partial keys kept, to bound memory
_CHILDREN = 1 << 16  # scored at a time, so that they stay in the cache


def likely_spaces(
    plan: LinearPlan, measured: Mapping[Linearised, Measurements], effort: Effort
) -> Iterator[list[Rows]]:
    """Ever larger spaces of keys. They overlap, and need not hold the right one.

    A key that shows up badly in one order's first steps usually does better in another's.
    """
    beams, avoided = list[_Beam](), 0
    for attempt, look_ups_log2 in enumerate(_ATTEMPTS):
        if attempt < _ORDERS:
            steps = (plan.order(avoided) if attempt else ()) or plan.steps
            avoided |= reduce(or_, steps[0].sums)
            beams.append(_Beam(steps, len(plan.variables), measured, effort))
        yield from beams[attempt % _ORDERS].spaces(look_ups_log2)


class _Beam:
    def __init__(
        self,
        steps: Sequence[Extension],
        size: int,
        measured: Mapping[Linearised, Measurements],
        effort: Effort,
    ) -> None:
        self._steps, self._size, self._measured, self._effort = steps, size, measured, effort
        self._directions = _directions([each for step in steps for each in step.sums], size)
        self._scorers: list[list[Scorer]] = []

    def spaces(self, look_ups_log2: int) -> Iterator[list[Rows]]:
        keys_log2 = 22 + (look_ups_log2 - _ATTEMPTS[0]) * 3 // 2
        keys, guessed = self._search(1 << look_ups_log2, keys_log2)
        if (open_bits := self._size - guessed) > keys_log2:
            return
        rest = [self._rows(spanned([each])) for each in self._directions[guessed:]]
        keys, start = keys[: 1 << keys_log2 - open_bits], 0
        while start < len(keys):
            stop = max(start + 1, 2 * start, (1 << 20) >> open_bits)
            yield [self._rows(keys[start:stop]), *rest]
            start = stop

    def _rows(self, keys: Words) -> Rows:
        octets = keys.astype("<u8").view(np.uint8).reshape(-1, 8)
        return np.unpackbits(octets, axis=1, count=self._size, bitorder="little")

    def _widths(self, look_ups: int, keys_log2: int) -> list[int]:
        """How many keys to keep after each step that is worth taking."""
        steps, open_bits = self._steps, self._size
        widths = [max(1, min(_MAX_WIDTH, int(look_ups / step.cost))) for step in steps]
        for at, step in enumerate(steps):
            # A weak step is no use once all the keys that it would rank can be tried.
            if at and step.growth > 0 and math.log2(widths[at]) + open_bits <= keys_log2:
                widths = widths[:at]
                break
            open_bits -= len(step.sums)
        return [*widths[1:], min(_MAX_WIDTH, look_ups >> 8)]

    def _search(self, look_ups: int, keys_log2: int) -> tuple[Words, int]:
        """Partial keys, the best first, and how many sums they settle."""
        widths = self._widths(look_ups, keys_log2)
        keys, scores, guessed = np.zeros(1, np.uint64), np.zeros(1, np.float32), 0
        with ThreadPoolExecutor(self._effort.threads) as pool:
            for at, (step, width) in enumerate(zip(self._steps, widths, strict=False)):
                if at == len(self._scorers):
                    self._scorers.append(scorers_for(step, self._measured, self._effort))
                options = spanned(self._directions[guessed : guessed + len(step.sums)])
                parts = max(self._effort.threads, len(keys) * len(options) // _CHILDREN)
                extend = partial(self._extend, self._scorers[at], options, width)
                found = pool.map(extend, np.array_split(keys, parts), np.array_split(scores, parts))
                keys, scores = map(np.concatenate, zip(*found, strict=True))
                keys, scores = _best(keys, scores, width)
                # Scores are log-likelihoods, so keys far behind the best are not worth the time.
                is_near = scores > scores.max() - _GAP_A_DOUBLING * math.log2(look_ups)
                keys, scores, guessed = keys[is_near], scores[is_near], guessed + len(step.sums)
        return keys[np.argsort(-scores, kind="stable")], guessed

    def _extend(
        self, scorers: list[Scorer], options: Words, width: int, keys: Words, scores: Array
    ) -> tuple[Words, Array]:
        self._effort.check()
        keys, scores = (keys[:, None] ^ options).reshape(-1), np.repeat(scores, len(options))
        for add in scorers:
            add(keys, scores)
        return _best(keys, scores, width)


def _best(keys: Words, scores: Array, count: int) -> tuple[Words, Array]:
    if len(keys) <= count:
        return keys, scores
    kept = np.argpartition(scores, -count)[-count:]
    return keys[kept], scores[kept]


def _directions(sums: list[int], size: int) -> list[int]:
    """Keys such that the i-th changes the i-th sum alone. Those after the sums change none."""
    ones = (1 << size) - 1
    pivots, _ = eliminate(sums, ones)
    sums = sums + [1 << bit for bit in range(size) if 1 << bit not in pivots]
    inverse, _ = eliminate((each | 1 << size + at for at, each in enumerate(sums)), ones)
    directions = [0] * size
    for bit, row in inverse.items():
        for at in set_bits(row >> size):
            directions[at] |= bit
    return directions
