"""The attack: ends, models and preparations are tried in turn, until one leads to the key."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from sidelock.attacks.power import twins
from sidelock.attacks.power.enumeration import Enumerator
from sidelock.attacks.power.layers import Layer, key_bits
from sidelock.attacks.power.leakage import Leakage
from sidelock.attacks.power.models import Choice, Model, models_for
from sidelock.attacks.power.next_block import rankings
from sidelock.attacks.power.ranking import Ranking
from sidelock.attacks.power.scores import Scan, Scores
from sidelock.attacks.power.texts import (
    confirming,
    ends_of,
    first_pairs,
    for_end,
    without_fixed_group,
)
from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.harness.errors import InputError

DEFAULT_MAX_KEYS = 1 << 26
_FIRST_KEYS = 1 << 16
_SLICE_KEYS = 1 << 23
_WORTH_TRYING = 1e-3
_DEEP_ATTEMPTS = 3
_RUNNER_UP_SHARE = 16
_BRANCHES = 4
_LATER_SCANS = 128
_PAIRED_PRODUCTS = 1 << 28
_PAIRED_SAMPLES = 128

Opening = tuple[Leakage, Layer, Model, Enumerator]


@dataclass(frozen=True)
class Plan:
    """None leaves a setting to the search."""

    choice: Choice = field(default_factory=Choice)
    align: bool | None = None
    order: int | None = None
    means: bool = False
    max_keys: int = DEFAULT_MAX_KEYS


@dataclass(eq=False)
class Attempt:
    """One layer's subkeys as one model ranks them. `before` gave the layers before it."""

    scan: Scan
    scores: Scores
    enumerator: Enumerator
    before: "Attempt | None" = None
    tried: int = 0

    @cached_property
    def ranking(self) -> Ranking:
        return self.enumerator.ranking(self.scores.log_likelihoods)

    @property
    def chain(self) -> list["Attempt"]:
        return [*self.before.chain, self] if self.before else [self]

    @property
    def merit(self) -> tuple[int, float]:
        return sum(int(a.scores.convincing.sum()) for a in self.chain), self.scores.evidence

    @property
    def is_sure(self) -> bool:
        """Whether every layer before it was convincing, and its best guesses were taken."""
        if (before := self.before) is None:
            return True
        taken = before.scan.layer.equations_with(dict(enumerate(before.scores.best)))
        is_best = taken == self.scan.layer.equations
        return before.is_sure and is_best and bool(before.scores.convincing.all())


@dataclass(frozen=True)
class Found:
    """`pairs` is how many plaintext/ciphertext pairs confirm the key; 0 if there are none."""

    attempt: Attempt
    key: int
    pairs: int = 0
    rank: int = 1


class Search:
    def __init__(self, circuit: Circuit, leakage: Leakage, plan: Plan) -> None:
        self.circuit, self.leakage, self.plan = circuit, leakage, plan
        self.ends = ends_of(leakage.traces, circuit)
        self.pairs = first_pairs(leakage.traces)
        self.attempts: list[Attempt] = []
        self.is_contradicted = False
        self._later_scans = 0
        self._on_progress: Callable[[], None] = lambda: None

    @property
    def best(self) -> Attempt | None:
        leaking = [attempt for attempt in self.attempts if attempt.scores.shows_a_leak]
        return max(leaking or self.attempts, key=lambda attempt: attempt.merit, default=None)

    def run(self, on_progress: Callable[[], None]) -> Found | None:
        """`on_progress` is called whenever `attempts` has changed."""
        self._on_progress = on_progress
        openings = self._openings()
        for prepared in self._preparations():
            since = len(self.attempts)
            for filtered, layer, model, enumerator in openings:
                leakage = prepared.with_filters_of(filtered)
                if found := self._attack(leakage, layer, model, enumerator, None):
                    return found
            if found := self._attack_next_block(prepared, openings):
                return found
            if found := self._enumerate_deeply(self.attempts[since:]):
                return found
        return None

    def _attack_next_block(self, prepared: Leakage, openings: list[Opening]) -> Found | None:
        """As counter_mode.py describes. Only a checked key counts, and nothing else is reported:
        a key's complement, or another counter, fits the traces just as well.
        """
        first = next((each for each in openings if each[1].end == PLAINTEXT), None)
        is_free = (self.plan.choice, self.plan.means, prepared.order) == (Choice(), False, 1)
        if first is None or not self.pairs or not is_free:
            return None
        attempts = [
            Attempt(scan, scores, enumerator)
            for scan, views, enumerator in rankings(prepared.with_filters_of(first[0]), first[1])
            for scores in views
        ]
        most = self.plan.max_keys
        for keys in (min(_FIRST_KEYS, most), most // _RUNNER_UP_SHARE):
            for attempt in attempts:
                if found := self._enumerate(attempt, keys):
                    self.attempts.append(attempt)
                    return found
        return None

    def _enumerate_deeply(self, attempts: list[Attempt]) -> Found | None:
        """A weak leak needs many keys: all that are allowed for the strongest attempt so far."""
        most = self.plan.max_keys
        ranked = [each for each in self.attempts if 1 << len(each.enumerator.free) <= most]
        ranked.sort(key=lambda each: each.scores.evidence, reverse=True)
        for attempt in [each for each in ranked if each in attempts][:_DEEP_ATTEMPTS]:
            keys = most if attempt is ranked[0] else most // _RUNNER_UP_SHARE
            if found := self._enumerate(attempt, keys):
                return found
        return None

    def _openings(self) -> list[Opening]:
        """Each end's first layer with each of its models, the ends taking turns."""
        openings, varies = [], False
        for end in self.ends:
            leakage, probe = for_end(without_fixed_group(self.leakage, end), end)
            if len(probe) and (layer := Layer(self.circuit, end, probe)).targets:
                varies, enumerator = True, Enumerator(layer)
                models = enumerate(models_for(layer, self.plan.choice))
                openings += [(at, (leakage, layer, model, enumerator)) for at, model in models]
        if not varies:
            cause = f"no S-box of {self.circuit.name} has an input that varies with these texts"
            raise InputError(cause, fix="Capture with random plaintexts.")
        if not openings:
            cause = (
                f"no signal of this model depends on one subkey and the {' or '.join(self.ends)}"
            )
            raise InputError(cause, fix="Name a wire of the first or last round, or drop --wire.")
        return [opening for _, opening in sorted(openings, key=lambda entry: entry[0])]

    def _preparations(self) -> Iterator[Leakage]:
        plan, leakage = self.plan, self.leakage
        prepare = Leakage.second_order if plan.order == 2 else lambda leakage: leakage
        if not plan.align:
            yield prepare(leakage)
        if plan.align is not False:
            aligned = leakage.aligned()
            if plan.align or aligned.shift_range() != [0, 0]:
                yield prepare(aligned)
        samples = len(leakage.window)
        is_small = (
            samples <= _PAIRED_SAMPLES and samples**2 * len(leakage.traces) <= _PAIRED_PRODUCTS
        )
        if plan.order is None and is_small:
            yield (aligned if plan.align else leakage).second_order()

    def _scan(self, leakage: Leakage, layer: Layer, model: Model) -> Scan:
        return Scan(leakage, layer, model, np.sqrt(leakage.moments[1]) if self.plan.means else None)

    def _attack(
        self,
        leakage: Leakage,
        layer: Layer,
        model: Model,
        enumerator: Enumerator,
        before: Attempt | None,
    ) -> Found | None:
        scan = self._scan(leakage, layer, model)
        views = [view for views in scan.scores([len(leakage.traces)]) for view in views]
        attempts = [Attempt(scan, scores, enumerator, before) for scores in views]
        attempts.sort(key=lambda attempt: attempt.merit, reverse=True)
        self.attempts += attempts
        self._on_progress()
        for attempt in attempts:
            if found := self._enumerate(attempt, min(_FIRST_KEYS, self.plan.max_keys)):
                return found
        if not attempts or not (attempt := attempts[0]).scores.shows_a_leak:
            return None
        if not enumerator.free:
            return None if self.pairs else self._unchecked(attempt)
        if self.pairs and 1 << len(enumerator.free) <= attempt.tried:
            return None  # enumeration has the rest of the key in hand
        for scores in twins.assignments(scan, attempt.scores):
            if found := self._next_layer(replace(attempt, scores=scores)):
                return found
        return None

    def _next_layer(self, attempt: Attempt) -> Found | None:
        ranking, leakage = Ranking(list(attempt.scores.log_likelihoods)), attempt.scan.leakage
        for rank, guesses in enumerate(ranking.guesses(0, _BRANCHES)):
            if ranking.chance_within(rank + 1) - ranking.chance_within(rank) < _WORTH_TRYING:
                break
            if not (layer := attempt.scan.layer.after(guesses.tolist())).targets:
                continue
            enumerator = Enumerator(layer)
            for model in models_for(layer, Choice()):
                if self._later_scans >= _LATER_SCANS:
                    return None
                self._later_scans += 1
                if found := self._attack(leakage, layer, model, enumerator, attempt):
                    return found
        return None

    def _unchecked(self, attempt: Attempt) -> Found | None:
        if self.is_contradicted or not (attempt.is_sure and attempt.scores.convincing.all()):
            return None
        if not twins.are_distinct(attempt.scan, attempt.scores.best):
            return None
        equations = attempt.scan.layer.equations_with(dict(enumerate(attempt.scores.best)))
        bits = key_bits(self.circuit, equations)
        key = {variable: bits[variable] for variable in self.circuit.key_variables}
        # Subkeys can overlap, as AES-192's do: the key must give every one of them back.
        if any(a.scan.layer.subkeys(key) != a.scores.best for a in attempt.chain):
            return None
        if self._next_round_disagrees(attempt, key):
            self.is_contradicted = True
            return None
        return Found(attempt, self.circuit.key_from(key))

    def _next_round_disagrees(self, attempt: Attempt, key: dict[int, int]) -> bool:
        """A longer key, or an IV in the texts, gives a fine first round and then other subkeys."""
        leakage, layer = attempt.scan.leakage, attempt.scan.layer.after(attempt.scores.best, False)
        if not layer.targets:
            return False
        expected = np.array(layer.subkeys(key))
        for model in models_for(layer, Choice(model="hw"))[:1]:
            for views in self._scan(leakage, layer, model).scores([len(leakage.traces)]):
                if any((each.convincing & (each.best != expected)).mean() > 0.5 for each in views):
                    return True
        return False

    def _enumerate(self, attempt: Attempt, keys: int) -> Found | None:
        enumerator, pairs = attempt.enumerator, self.pairs
        if not pairs or keys <= attempt.tried or 1 << len(enumerator.free) > keys:
            return None
        # On measured traces the right key often ranks far better than its likelihood says.
        if not attempt.scores.shows_a_leak and attempt.ranking.chance_within(keys) < _WORTH_TRYING:
            return None
        for rank, key in filter(None, self._slices(attempt, range(attempt.tried, keys))):
            if count := confirming(self.circuit, key, pairs):
                return Found(attempt, key, count, rank + 1)
        attempt.tried = keys
        self._on_progress()
        return None

    def _slices(self, attempt: Attempt, ranks: range) -> Iterator[tuple[int, int] | None]:
        """The rank and the key that each slice holds, with one slice at a time for each slot."""
        leakage = self.leakage
        # The first keys meet a second pair too, in case the first was stored wrongly.
        probes = 1 if ranks.start else 2
        search = partial(attempt.enumerator.first_confirmed, attempt.ranking, self.pairs, probes)
        if len(ranks) <= _FIRST_KEYS:
            yield search(ranks, leakage.threads)
            return
        trial = {
            "layer": attempt.scan.layer.description(),
            "log_likelihoods": attempt.scores.log_likelihoods,
            "pairs": [[text.hex() for text in pair] for pair in self.pairs],
            "probes": probes,
        }
        ranks = ranks[: max(0, int(min(attempt.ranking.size, ranks.stop)) - ranks.start)]
        wave = _SLICE_KEYS * (leakage.origin.slots if leakage.origin else 1)
        for start in range(0, len(ranks), wave):
            starts = range(start, min(start + wave, len(ranks)), _SLICE_KEYS)
            slices = [ranks[at : at + _SLICE_KEYS] for at in starts]
            yield from leakage.in_parts("keys", trial, slices, lambda s: search(s, leakage.threads))
