"""The attack: ends, models and preparations are tried in turn, until one leads to the key.

Each model's scores go to the key search as likelihoods. It first gets a few keys from every model,
and only then many from the best, since a strong leak needs few. Where one round's subkeys are not
the whole key, they open the next round, whose scores are handed on in the same way. A key is
found only if pairs confirm it or, where there are none, if no rival is left.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from sidelock.attacks.power.dpa import ambiguity, confirmation
from sidelock.attacks.power.dpa.attempts import Attempt, Found, plausible
from sidelock.attacks.power.dpa.gcm import rankings
from sidelock.attacks.power.dpa.scan import Scan
from sidelock.attacks.power.models.hypotheses import LeakageModel, models_for, predictions
from sidelock.attacks.power.models.layers import Layer
from sidelock.attacks.power.options import AttackPlan, ModelChoice
from sidelock.attacks.power.preprocessing.layouts import COMMON_LAYOUTS, TextLayout, other_layouts
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.preprocessing.texts import (
    ends_of,
    first_pairs,
    for_end,
    without_fixed_group,
)
from sidelock.attacks.recovery.methods.ranked.keys import KeySpace
from sidelock.attacks.recovery.methods.ranked.ranking import Ranking
from sidelock.attacks.recovery.methods.ranked.search import FIRST_KEYS, Slicing
from sidelock.attacks.recovery.verdict.check import confirmed
from sidelock.cnf_gen.circuit import PLAINTEXT, Circuit
from sidelock.cnf_gen.evidence.known import Pair
from sidelock.harness.errors import InputError

_WORTH_TRYING = 1e-3  # the chance, by the likelihoods, that some keys or a branch hold the key
_DEEP_ATTEMPTS = 3  # for each preparation: the best model, and two that may be nearly as good
_RUNNER_UP_SHARE = 16  # so that those two add an eighth to the time
_BRANCHES = 4  # of a round's likeliest keys open the next round; each costs passes of its own
_LATER_SCANS = 128  # for each layout: ample for 3DES's six rounds, and an end to vain branching
# The second order is tried unasked only where it takes some seconds.
_PAIRED_PRODUCTS = 1 << 28
_PAIRED_SAMPLES = 128
_SWAMPED = 2.0  # a sample's variance over its cleaned one, from which cleaning is worth a pass
_FEWEST_TO_LEVEL = 8  # samples; the median of fewer is often the one that leaks
_SCREENED_VALUES = 1 << 24  # in a larger set, only the commonest layouts are tried on no evidence
_SYMMETRIC_LAYERS = 2  # more, each opened by the last, vouch for the order of the bytes


class OuterRound(NamedTuple):
    """A first layer and a model. `filtered` says which traces suit that end."""

    filtered: Leakage
    layer: Layer
    model: LeakageModel
    space: KeySpace


def _best(attempts: list[Attempt]) -> Attempt | None:
    leaking = [attempt for attempt in attempts if attempt.scores.shows_a_leak]
    return max(leaking or attempts, key=lambda attempt: attempt.merit, default=None)


def _mostly_stands_out(attempt: Attempt) -> bool:
    return bool(attempt.scores.convincing.mean() >= 0.5)


class DpaSearch:
    """`candidates` are the keys that stand out where there is no pair to check one with."""

    def __init__(
        self, circuit: Circuit, leakage: Leakage, choice: ModelChoice, plan: AttackPlan
    ) -> None:
        self.circuit, self.leakage, self.choice, self.plan = circuit, leakage, choice, plan
        self.ends = ends_of(leakage.traces, circuit)
        self.pairs = first_pairs(leakage.traces)
        self.attempts: list[Attempt] = []
        self.candidates: list[Found] = []
        self._layouts = other_layouts(leakage.traces, leakage.traces.arrays[self.ends[0]].shape[1])
        self.is_of_the_other_end = False
        self._texts_vary = False
        self._later_scans: Counter[str | None] = Counter()
        self._on_progress: Callable[[], None] = lambda: None

    @property
    def best(self) -> Attempt | None:
        return _best(self.attempts)

    @property
    def is_contradicted(self) -> bool:
        return any(each.next_round is False for each in self.candidates)

    def rivals(self, is_vouched_for: bool = False) -> list[Found]:
        """The candidates that nothing speaks against. The flag is for the texts' stored order."""
        if vouched := [each for each in self.candidates if each.next_round]:
            return vouched
        attempts = [each.attempt for each in self.candidates]
        kept = [] if self.is_contradicted else plausible(attempts, is_vouched_for)
        return list({each.key: each for each in self.candidates if each.attempt in kept}.values())

    def pairs_for(self, attempt: Attempt) -> list[Pair]:
        return first_pairs(attempt.scan.leakage.traces) if attempt.layout else self.pairs

    def run(self, on_progress: Callable[[], None]) -> Found | None:
        """`on_progress` is called whenever `attempts` has changed."""
        self._on_progress = on_progress
        rounds = self._stored_outer_rounds()
        tried: list[tuple[Leakage, list[Attempt]]] = []
        for prepared in self._preparations():
            since = len(self.attempts)
            found = (
                self._attack_each(prepared, rounds)
                or self._attack_next_block(prepared, rounds)
                or self._follow_up(prepared, self.attempts[since:])
            )
            if found or self.candidates:
                return found or self.settled()
            if found := self._enumerate_deeply(self.attempts[since:]):
                return found
            tried.append((prepared, self.attempts[since:]))
        if found := self._screen(tried) or self.settled():
            return found
        if not self.pairs and (best := self.best) and _mostly_stands_out(root := best.chain[0]):
            self.is_of_the_other_end = confirmation.is_of_the_other_end(root)
        return None

    def settled(self, is_vouched_for: bool = False) -> Found | None:
        rivals = self.rivals(is_vouched_for)
        return rivals[0] if len(rivals) == 1 else None

    def _has_candidate(self, layout: TextLayout | None) -> bool:
        return any(each.attempt.layout == layout for each in self.candidates)

    def _attack_each(self, prepared: Leakage, rounds: list[OuterRound]) -> Found | None:
        for filtered, layer, model, space in rounds:
            found = self._attack(prepared.with_filters_of(filtered), layer, model, space, None)
            if found or self._has_candidate(prepared.layout):
                return found
        return None

    def _follow_up(self, prepared: Leakage, attempts: list[Attempt]) -> Found | None:
        """A model that fits, and gives no sure key, is tried with the texts in other layouts."""
        lead = self.candidates[0].attempt if self.candidates else _best(attempts)
        if lead is None or not (self.candidates or _mostly_stands_out(lead.chain[0])):
            return None
        scan = lead.chain[0].scan
        for layout in self._layouts:
            if len(lead.chain) > _SYMMETRIC_LAYERS and lead.is_sure and not layout.chained:
                continue
            alike = self._outer_rounds(layout, [scan.layer.end], scan.model.name)
            if found := self._attack_each(prepared.laid_out(layout), alike):
                return found
        return None

    def _screen(self, tried: list[tuple[Leakage, list[Attempt]]]) -> Found | None:
        """Last, the other layouts with each model that might show what the stored one did not."""
        lead = self.best
        if lead and lead.scores.shows_a_leak:
            prepared, attempts = next(each for each in tried if lead in each[1])
        else:
            prepared, attempts = next(filter(self._is_called_for, tried[::-1]), tried[0])
        roots = [each for each in attempts if each.before is None]
        leaking = {each.scan for each in roots if each.scores.shows_a_leak}
        barren = {predictions(a.scan.layer, a.scan.model) for a in roots if a.scan not in leaking}
        done = [(each.layout, each.scan.model.name) for each in roots]
        is_small = len(prepared.traces) * prepared.points <= _SCREENED_VALUES
        since = len(self.attempts)
        for layout in self._layouts[: None if is_small else COMMON_LAYOUTS]:
            rounds = [
                each
                for each in self._outer_rounds(layout, self.ends)
                if (layout, each.model.name) not in done
                and predictions(each.layer, each.model) not in barren
            ]
            if found := self._attack_each(prepared.laid_out(layout), rounds):
                return found
        return self._enumerate_deeply([a for a in self.attempts[since:] if a.scores.shows_a_leak])

    def _is_called_for(self, tried: tuple[Leakage, list[Attempt]]) -> bool:
        prepared, _ = tried
        return prepared.order == 1 and (prepared.shifts is None or self.leakage.is_jittered)

    def _attack_next_block(self, prepared: Leakage, rounds: list[OuterRound]) -> Found | None:
        """As counter_mode.py describes. Only a checked key counts, and nothing else is reported:
        a key's complement, or another counter, fits the traces just as well.
        """
        first = next((each for each in rounds if each.layer.end == PLAINTEXT), None)
        is_free = (self.choice, self.plan.means, prepared.order) == (ModelChoice(), False, 1)
        if first is None or not self.pairs or not is_free:
            return None
        attempts = [
            Attempt(scan, scores, space)
            for scan, views, space in rankings(
                prepared.with_filters_of(first.filtered), first.layer
            )
            for scores in views
        ]
        most = self.plan.max_keys
        for keys in (min(FIRST_KEYS, most), most // _RUNNER_UP_SHARE):
            for attempt in attempts:
                if found := self._enumerate(attempt, keys):
                    self.attempts.append(attempt)
                    return found
        return None

    def _enumerate_deeply(self, attempts: list[Attempt]) -> Found | None:
        """A weak leak needs many keys: all that are allowed for the strongest attempt so far."""
        most = self.plan.max_keys
        ranked = [each for each in self.attempts if 1 << len(each.space.free) <= most]
        ranked.sort(key=lambda each: each.merit[1], reverse=True)
        for attempt in [each for each in ranked if each in attempts][:_DEEP_ATTEMPTS]:
            keys = most if attempt is ranked[0] else most // _RUNNER_UP_SHARE
            if found := self._enumerate(attempt, keys):
                return found
        return None

    def _outer_rounds(
        self, layout: TextLayout | None, ends: list[str], name: str = ""
    ) -> list[OuterRound]:
        """Each end's first layer with each model, or the one named, the ends taking turns."""
        rounds, laid_out = [], self.leakage.laid_out(layout) if layout else self.leakage
        for end in ends:
            leakage, probe = for_end(without_fixed_group(laid_out, end), end)
            if len(probe) and (layer := Layer(self.circuit, end, probe)).targets:
                self._texts_vary, space = True, layer.key_space
                fitting = (m for m in models_for(layer, self.choice) if name in ("", m.name))
                models = enumerate(islice(fitting, 1 if name else None))
                rounds += [(at, OuterRound(leakage, layer, m, space)) for at, m in models]
        return [outer for _, outer in sorted(rounds, key=lambda entry: entry[0])]

    def _stored_outer_rounds(self) -> list[OuterRound]:
        rounds = self._outer_rounds(None, self.ends)
        if not self._texts_vary:
            cause = f"no S-box of {self.circuit.name} has an input that varies with these texts"
            raise InputError(cause, fix="Capture with random plaintexts.")
        if not rounds:
            cause = (
                f"no signal of this model depends on one subkey and the {' or '.join(self.ends)}"
            )
            raise InputError(cause, fix="Name a wire of the first or last round, or drop `wire`.")
        return rounds

    def _preparations(self) -> Iterator[Leakage]:
        plan, leakage = self.plan, self.leakage
        prepare = Leakage.second_order if plan.order == 2 else lambda leakage: leakage
        bases = [] if plan.align else [leakage]
        yield from map(prepare, bases)
        if plan.align is not False:
            aligned = leakage.aligned()
            if plan.align or aligned.shift_range() != [0, 0]:
                yield prepare(aligned)
            if plan.align or leakage.is_jittered:
                bases.append(aligned)
        for base in bases:
            cleaned = base.cleaned(levelled=base.points >= _FEWEST_TO_LEVEL)
            spreads = cleaned.cleaning.bounds.spread.astype(float) if cleaned.cleaning else 0
            if (base.moments[1] > _SWAMPED * spreads**2).any():
                yield prepare(cleaned)
        samples = len(leakage.window)
        is_small = (
            samples <= _PAIRED_SAMPLES and samples**2 * len(leakage.traces) <= _PAIRED_PRODUCTS
        )
        if plan.order is None and is_small:
            yield (aligned if plan.align else leakage).second_order()

    def _scan(self, leakage: Leakage, layer: Layer, model: LeakageModel) -> Scan:
        return Scan(leakage, layer, model, np.sqrt(leakage.moments[1]) if self.plan.means else None)

    def _attack(
        self,
        leakage: Leakage,
        layer: Layer,
        model: LeakageModel,
        space: KeySpace,
        before: Attempt | None,
    ) -> Found | None:
        scan = self._scan(leakage, layer, model)
        views = [view for views in scan.scores([len(leakage.traces)]) for view in views]
        attempts = [Attempt(scan, scores, space, before) for scores in views]
        attempts.sort(key=lambda attempt: attempt.merit, reverse=True)
        self.attempts += attempts
        self._on_progress()
        for attempt in attempts[: 1 if leakage.layout else None]:
            if found := self._enumerate(attempt, min(FIRST_KEYS, self.plan.max_keys)):
                return found
        if not attempts or not (attempt := attempts[0]).scores.shows_a_leak:
            return None
        untied = [] if attempt.scores.convincing.all() else attempt.scores.untied()
        if not space.free:
            choices = [replace(attempt, scores=scores) for scores in untied] or [attempt]
            return None if self.pairs else self._unchecked(choices)
        if self.pairs and 1 << len(space.free) <= attempt.tried:
            return None  # enumeration has the rest of the key in hand
        if leakage.layout and not (untied or _mostly_stands_out(attempt.chain[0])):
            return None
        assigned = list(ambiguity.assignments(scan, attempt.scores))
        for scores in untied if untied and len(assigned) == 1 else assigned:
            found = self._next_layer(replace(attempt, scores=scores))
            if found or self._has_candidate(leakage.layout):
                return found
        return None

    def _next_layer(self, attempt: Attempt) -> Found | None:
        ranking, leakage = Ranking(list(attempt.scores.log_likelihoods)), attempt.scan.leakage
        budget = leakage.layout.name if leakage.layout else None
        for rank, guesses in enumerate(ranking.guesses(0, _BRANCHES)):
            if ranking.chance_within(rank + 1) - ranking.chance_within(rank) < _WORTH_TRYING:
                break
            if not (layer := attempt.scan.layer.after(guesses.tolist())).targets:
                continue
            space = layer.key_space
            for model in models_for(layer, ModelChoice()):
                if self._later_scans[budget] >= _LATER_SCANS:
                    return None
                self._later_scans[budget] += 1
                found = self._attack(leakage, layer, model, space, attempt)
                if found or self._has_candidate(leakage.layout):
                    return found
        return None

    def _unchecked(self, attempts: list[Attempt]) -> Found | None:
        """Only a key that the next round confirms ends the search at once."""
        found = list(filter(None, map(confirmation.candidate, attempts)))
        self.candidates += found
        return self.settled() if any(each.next_round for each in found) else None

    def _enumerate(self, attempt: Attempt, keys: int) -> Found | None:
        space = attempt.space
        if not self.pairs or keys <= attempt.tried or 1 << len(space.free) > keys:
            return None
        # On measured traces the right key often ranks far better than its likelihood says.
        if not attempt.scores.shows_a_leak and attempt.ranking.chance_within(keys) < _WORTH_TRYING:
            return None
        pairs = self.pairs_for(attempt)
        if attempt.layout and not space.free and attempt.scores.convincing.all():
            attempt.keys.tried = 1  # not worth compiling
            found = confirmed(self.circuit, attempt.keys.likeliest(), pairs)
        else:
            origin, slicing = self.leakage.origin, None
            if origin:
                slicing = Slicing(origin.reading.cipher or self.circuit.name, origin.slots)
            # The first keys meet a second pair too, in case the first was stored wrongly.
            probes = 1 if attempt.tried or attempt.layout else 2
            threads = self.leakage.threads
            found = attempt.keys.run(pairs, keys, probes=probes, threads=threads, slicing=slicing)
            if not found:
                self._on_progress()
        return Found(attempt, int(found.key, 16), found.pairs, found.rank) if found else None
