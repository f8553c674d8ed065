"""How well a key explains the noisy readings, by a simulation apart from the search's."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from sidelock.attacks.recovery.verdict.check import Key
from sidelock.cnf_gen.circuit import CIPHERTEXT, PLAINTEXT
from sidelock.cnf_gen.circuit.deduce import Deduction, run_steps
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.circuit.lanes import lane_value, transpose
from sidelock.cnf_gen.circuit.simulate import read
from sidelock.cnf_gen.evidence import (
    Batch,
    Evidence,
    Noisy,
    Observation,
    ScoreTables,
    Weights,
    by_pattern,
    masked,
)

Rates = tuple[float, float]
Raised = Mapping[Rates, Rates]
"""Higher rates to reckon with, in place of stated ones."""

_IMPLAUSIBLE = 2.0**-20  # as seldom as a wrong key may pass
_DOUBTFUL = 0.01  # doubting a true rate only costs another search
_STUCK = 2.0**-5  # taking a sound bit for a stuck one only loses its evidence


class Case(NamedTuple):
    wire: str
    flip: Rates
    truth: int
    reading: int


def binomial_tail(trials: int, rate: float, least: int) -> float:
    """The chance of at least `least` successes, or 1 where that is no more than expected."""
    if least <= trials * rate:
        return 1.0
    if least > trials or not rate:
        return 0.0
    ways = math.lgamma(trials + 1) - math.lgamma(least + 1) - math.lgamma(trials - least + 1)
    total = term = math.exp(ways + least * math.log(rate) + (trials - least) * math.log1p(-rate))
    for count in range(least, trials):
        term *= (trials - count) / (count + 1) * rate / (1 - rate)
        if total == (total := total + term):
            break
    return min(total, 1.0)


class Errors(NamedTuple):
    wrong: int
    bits: int
    expected: float

    @property
    def chance(self) -> float:
        """Of this many or more. Unequal rates make it smaller than their mean does (Hoeffding)."""
        return binomial_tail(self.bits, self.expected / max(self.bits, 1), self.wrong)


@dataclass(frozen=True)
class Fit:
    """The number of compared bits in each case; and what the scores that were compared add."""

    counts: Counter[Case]
    score: float = 0.0
    """log2 of their likelihood, over its mean for a random value."""
    scored_bits: int = 0

    @property
    def compared_bits(self) -> int:
        return self.counts.total() + self.scored_bits

    def errors(self, cases: Iterable[Case] | None = None) -> Errors:
        counted = [(case, self.counts[case]) for case in (self.counts if cases is None else cases)]
        return Errors(
            sum(count for case, count in counted if case.truth != case.reading),
            sum(count for _, count in counted),
            sum(count * case.flip[case.truth] for case, count in counted),
        )

    def log_likelihood(self, raised: Raised) -> float:
        return self.score + sum(
            count * math.log2(Noisy(0, 0, raised.get(flip, flip)).chance(reading, truth))
            for (_, flip, truth, reading), count in self.counts.items()
        )

    @property
    def noise_log_likelihood(self) -> float:
        """If the readings were coin tosses, with whatever bias suits them best."""
        seen = Counter[tuple[Rates, int]]()
        for case, count in self.counts.items():
            seen[case.flip, case.reading] += count
        return sum(
            count * math.log2(count / (seen[flip, 0] + seen[flip, 1]))
            for (flip, _), count in seen.items()
        )

    @property
    def excess(self) -> tuple[str, Errors] | None:
        """Bits with far more errors than their rates allow: all, a wire's, or its zeros or ones."""
        parts: dict[str, list[Case]] = {}
        for case in self.counts:
            for kind in ("bits", ("zeros", "ones")[case.truth]):
                for name in (f"noisy {kind}", f"{kind} of {case.wire}"):
                    parts.setdefault(name, []).append(case)
        tested = [(name, self.errors(cases)) for name, cases in parts.items()]
        unlikely = (part for part in tested if part[1].chance * len(tested) < _IMPLAUSIBLE)
        return min(unlikely, key=lambda part: part[1].chance, default=None)

    @property
    def cautious(self) -> Raised:
        """Each rate, at least a standard deviation above the one seen."""
        return self._raised(
            {}, lambda e: (e.wrong + math.sqrt(e.wrong * (1 - e.wrong / e.bits)) + 1) / (e.bits + 2)
        )

    def corrected(self, earlier: Raised) -> Raised:
        """The earlier rates; or the ones seen, where those put the stated ones in doubt."""
        return self._raised(earlier, lambda e: e.wrong / e.bits if e.chance < _DOUBTFUL else 0.0)

    def _raised(self, earlier: Raised, estimate: Callable[[Errors], float]) -> Raised:
        raised = dict(earlier)
        kinds: dict[tuple[Rates, int], list[Case]] = {}
        for case in self.counts:
            kinds.setdefault((case.flip, case.truth), []).append(case)
        for (flip, truth), cases in kinds.items():
            rates = list(raised.get(flip, flip))
            # Rates that add up to 1 say nothing, and beyond that they would say the opposite.
            seen = min(estimate(self.errors(cases)), 1 - rates[1 - truth])
            if seen > rates[truth] > 0:
                rates[truth] = seen
                raised[flip] = (rates[0], rates[1])
        return raised


class _Readings(NamedTuple):
    """One wire in a batch: slices of what was read and of where, and the lanes of each rate."""

    wire: str
    values: list[int]
    masks: list[int]
    lanes: dict[Rates, int]


def noisy_values(observation: Observation) -> dict[str, Noisy]:
    return {name: v for name, v in observation.inexact.items() if isinstance(v, Noisy)}


def graded_values(observation: Observation) -> dict[str, Noisy | ScoreTables]:
    """The likelihoods that do more than rule values out."""
    return {name: v for name, v in observation.inexact.items() if not isinstance(v, Weights)}


def _relative(log2: Sequence[float], value: int) -> float:
    top = max(log2)
    return log2[value] - top - math.log2(sum(2 ** (each - top) for each in log2) / len(log2))


class Meter:
    """It compares the bits that the key and an observation's exact values determine."""

    def __init__(self, evidence: Evidence) -> None:
        self._circuit = circuit = evidence.circuit
        noisy = [self._anchored(o) for o in evidence.observations if graded_values(o)]
        self.noisy_bits = sum(v.mask.bit_count() for o in noisy for v in graded_values(o).values())
        self._has_scores = any(
            isinstance(v, ScoreTables) for o in noisy for v in o.inexact.values()
        )
        self.raised: Raised = {}
        self._fits: dict[tuple[int, ...], Fit] = {}
        self._batches: list[tuple[Batch, Deduction, list[_Readings]]] = []
        if noisy:
            keyed = Deduction(graph_of(circuit)).given(circuit.key_variables)
        for group in by_pattern(noisy):
            batch, values = Batch(circuit, group), [noisy_values(o) for o in group]
            names = dict.fromkeys(name for each in values for name in each)
            readings = [self._sliced(name, [each.get(name) for each in values]) for name in names]
            self._batches.append((batch, keyed.given(batch.slices), readings))

    def _anchored(self, observation: Observation) -> Observation:
        """With one whole text alone, where that settles the run."""
        circuit = self._circuit
        for name in (PLAINTEXT, CIPHERTEXT) if circuit.block_cipher else (PLAINTEXT,):
            is_whole = observation.full_value(name, len(circuit.wires[name])) is not None
            if is_whole and circuit.takes_only_plaintext:
                return replace(observation, wires={name: observation.wires[name]})
        return observation

    def _sliced(self, name: str, values: list[Noisy | None]) -> _Readings:
        width, lanes = len(self._circuit.wire(name)), dict[Rates, int]()
        for lane, value in enumerate(values):
            if value:
                lanes[value.flip] = lanes.get(value.flip, 0) | 1 << lane
        readings = transpose([value.value if value else 0 for value in values], width)
        masks = transpose([value.mask if value else 0 for value in values], width)
        return _Readings(name, readings, masks, lanes)

    def fit(self, key: Key) -> Fit:
        """Of a key that meets the hard constraints."""
        bits = tuple(key[variable] for variable in self._circuit.key_variables)
        if bits not in self._fits:
            counts = Counter[Case]()
            for _, case, count in self._compared(key):
                counts[case] += count
            scores = list(self._scored(key))
            self._fits[bits] = Fit(counts, sum(s for s, _ in scores), sum(n for _, n in scores))
        return self._fits[bits]

    def stuck_bits(self, key: Key) -> list[tuple[str, int]]:
        """Bits, each as wire and shift, that always read the same and are wrong too often."""
        places: dict[tuple[str, int], Counter[Case]] = {}
        for shift, case, count in self._compared(key):
            places.setdefault((case.wire, shift), Counter())[case] += count

        def is_stuck(counts: Counter[Case]) -> bool:
            wrong = {case: n for case, n in counts.items() if case.truth != case.reading}
            chance = math.prod(case.flip[case.truth] ** n for case, n in wrong.items())
            is_constant = len({case.reading for case in counts}) == 1
            return is_constant and sum(wrong.values()) > 1 and chance * len(places) < _STUCK

        return [place for place, counts in places.items() if is_stuck(counts)]

    def _simulated(self, key: Key, batch: Batch, deduction: Deduction) -> list[int]:
        values = [0] * self._circuit.variables
        for variable, bits in (batch.slices | {v: b * batch.ones for v, b in key.items()}).items():
            values[variable] = bits
        run_steps(deduction.steps, values, batch.ones)
        return values

    def _scored(self, key: Key) -> Iterator[tuple[float, int]]:
        """Each table's score, and its number of bits."""
        for batch, deduction, _ in self._batches if self._has_scores else ():
            values = self._simulated(key, batch, deduction)
            for lane, observation in enumerate(batch.observations):
                for name, value in observation.inexact.items():
                    for mask, log2 in value.tables if isinstance(value, ScoreTables) else ():
                        word = tuple(x for x, _ in masked(self._circuit.wire(name), mask))
                        if all(deduction.known[x >> 1] for x in word):
                            actual = lane_value(read(values, word, batch.ones), lane)
                            yield _relative(log2, actual), len(word)

    def _compared(self, key: Key) -> Iterator[tuple[int, Case, int]]:
        """How often each case occurs, at each shift in its wire."""
        for batch, deduction, wires in self._batches:
            values = self._simulated(key, batch, deduction)
            for wire, readings, masks, lanes_by_rate in wires:
                word = self._circuit.wire(wire)
                columns = zip(word, read(values, word, batch.ones), readings, masks, strict=True)
                for at, (signal, actual, seen, mask) in enumerate(columns, 1):
                    rates = lanes_by_rate.items() if deduction.known[signal >> 1] else ()
                    for (flip, lanes), truth, reading in product(rates, (0, 1), (0, 1)):
                        found = (actual if truth else ~actual) & (seen if reading else ~seen)
                        if count := (found & mask & lanes).bit_count():
                            yield len(word) - at, Case(wire, flip, truth, reading), count
