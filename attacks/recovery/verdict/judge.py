"""What a shortlist allows a verdict to claim, whichever method made it.

A key is the key by exhaustion, if a method ruled out all others; by chance, if the plaintext and
ciphertext pairs leave no room for another; or by its odds. Each odds is a lower bound, and a key
with more errors than the stated rates allow gets none of these.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Literal

from sidelock.attacks.recovery.planning.knowledge import open_bits
from sidelock.attacks.recovery.planning.portfolio import shortlists
from sidelock.attacks.recovery.search import Search
from sidelock.attacks.recovery.verdict import (
    EXACT_TEXTS,
    HIGHER_RATES,
    MORE_OBSERVATIONS,
    MORE_PAIRS,
    NEARER_WIRES,
    NO_SECOND,
    ONE_CIPHER,
    RIGHT_TEXTS,
    FaultAccount,
    FixedBits,
    Verdict,
)
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.fit import Fit, Raised
from sidelock.attacks.recovery.verdict.shortlist import FaultSupport, Shortlist
from sidelock.attacks.recovery.verdict.uniqueness import (
    CHANCE_LIMIT_LOG2,
    distinct_pairs,
    has_equivalent,
    pair_bits,
    rival_chance_log2,
)
from sidelock.attacks.recovery.verdict.wording import (
    CHECKED,
    ambiguous,
    by_chance,
    fixed_bits,
    shown,
)
from sidelock.cnf_gen.circuit.deduce import Deduction
from sidelock.cnf_gen.circuit.graph import graph_of
from sidelock.cnf_gen.evidence import Weights

_LIKELY_ODDS = 1000.0  # as the manual defines `likely`
_CERTAIN_ODDS = 2.0**-CHANCE_LIMIT_LOG2
_MOST_ODDS = 1e12  # no model of noise is good to more than this
_COUNTING_SECONDS = 1.0  # the count only sharpens a bound
NO_KEY = Verdict(
    status="undecided", reason="no key was found", advice=[MORE_OBSERVATIONS, NEARER_WIRES]
)
_UNPROVED = f"a key fits, but its odds were not shown to reach {_LIKELY_ODDS:,.0f} to 1"
_ALIKE = "several keys explain the faults about equally well"
_DISPUTED = "some faults speak for other key bits, as under a second key or another cipher"
_CONTRADICTED = "the faults single out a key, but the rest of the evidence rules it out"

Standing = Literal["open", "settled", "final"]
"""A settled verdict gets a few more seconds in which a proof may replace it."""


class Judge:
    def __init__(self, search: Search, seed: int) -> None:
        self._search, self._effort, self._seed = search, search.effort, seed
        self._evidence, self._circuit = search.evidence, search.evidence.circuit
        self._meter = search.meter
        self._chances: dict[str, float] = {}
        self._accounts: dict[str, FaultAccount] = {}
        self._better_ciphers: dict[str, str | None] = {}
        self._by_faults_alone: Verdict | None = None
        self.has_pair = False

    def weigh(self, shortlist: Shortlist) -> tuple[Verdict, Standing]:
        """Its keys are in order, likeliest first."""
        verdict, standing = (
            self._with_keys(shortlist) if shortlist.keys else self._without(shortlist)
        )
        verdict = replace(verdict, stages=list(shortlist.stages))
        if not self._evidence.has_faults:
            return verdict, standing
        if verdict.key is None and self._by_faults_alone:
            # That other keys fit the rest of the evidence takes nothing from the faults.
            return self._by_faults_alone, "final" if standing == "final" else "settled"
        verdict = self._with_account(verdict, shortlist)
        if verdict.status == "likely" and shortlist.support:
            self._by_faults_alone = verdict
        return verdict, standing

    def _with_account(self, verdict: Verdict, shortlist: Shortlist) -> Verdict:
        notes = self._search.fault_notes
        if name := verdict.key or (shortlist.support and next(iter(verdict.candidates), None)):
            verdict = replace(verdict, faults=self._account(name, shortlist.keys[0]))
        if verdict.key or not notes or ONE_CIPHER in verdict.advice:
            return verdict
        others = verdict.advice if self._evidence.has_leaks or verdict.candidates else []
        verdict = replace(verdict, faults=verdict.faults or notes.account)
        if notes.contradicts and verdict.status == "undecided":
            return replace(verdict, reason=_CONTRADICTED, advice=[RIGHT_TEXTS])
        return replace(verdict, advice=[*notes.advice, *others])

    def _account(self, name: str, key: Key) -> FaultAccount:
        from sidelock.attacks.recovery.methods.faults.account import account_under

        if name not in self._accounts:
            self._accounts[name] = account_under(self._evidence, key)
        return self._accounts[name]

    def _better_cipher(self, name: str, key: Key) -> str | None:
        from sidelock.attacks.recovery.verdict.lookalikes import better_cipher

        if name not in self._better_ciphers:
            account = self._account(name, key)
            self._better_ciphers[name] = better_cipher(self._evidence, account, self._effort)
        return self._better_ciphers[name]

    def _without(self, shortlist: Shortlist) -> tuple[Verdict, Standing]:
        if self._evidence.is_plain:
            is_counting = any("linear" in stage["method"] for stage in shortlist.stages[-1:])
            advice = [MORE_OBSERVATIONS] if is_counting else []
            return replace(NO_KEY, fixed=self._fixed(shortlist), advice=advice), "open"
        if shortlist.cut_share * _CERTAIN_ODDS < 1:
            reason = "no key fits with about the stated rate of errors"
            return Verdict(status="undecided", reason=reason, advice=[HIGHER_RATES]), "settled"
        return NO_KEY, "open"

    def _fixed(self, shortlist: Shortlist) -> FixedBits:
        return fixed_bits(self._circuit, {**self._search.deduced, **shortlist.fixed})

    def _with_keys(self, shortlist: Shortlist) -> tuple[Verdict, Standing]:
        key, names = shortlist.keys[0], shown(self._circuit, shortlist.keys)
        fit, chance = self._meter.fit(key), math.inf
        # Keys that are known to fit outweigh any chance, and one that is alone needs none.
        if self._meter.noisy_bits or (shortlist.count is None and len(shortlist.keys) == 1):
            if names[0] not in self._chances:
                self._chances[names[0]] = rival_chance_log2(self._evidence, key)
            chance = self._chances[names[0]]
        is_only = shortlist.count == 1 or chance < CHANCE_LIMIT_LOG2
        if self._meter.noisy_bits and self._pair_bits:
            self.has_pair = chance < CHANCE_LIMIT_LOG2 or not has_equivalent(self._evidence, key)
        fixed = self._fixed(shortlist)
        advice = [MORE_OBSERVATIONS if self._meter.noisy_bits else MORE_PAIRS]
        undecided = replace(NO_KEY, candidates=names, fixed=fixed, advice=advice)
        is_thorough = shortlist.cut_share * _LIKELY_ODDS < 1
        if excess := fit.excess:
            where, errors = excess
            reason = (
                f"under the {'only key that fits the rest' if is_only else 'best key found'}, "
                f"{errors.wrong:,} of {errors.bits:,} {where} are wrong, "
                f"where the stated rate suggests {errors.expected:,.0f}"
            )
            # Otherwise the true key may simply not have been reached yet.
            advice = [HIGHER_RATES] if is_only or is_thorough else NO_KEY.advice
            names = names[:1] if is_only else []
            verdict = replace(undecided, reason=reason, candidates=names, advice=advice)
            if is_only or shortlist.count == len(shortlist.keys):
                return verdict, "final"
            return verdict, "settled" if shortlist.cut_share * _CERTAIN_ODDS < 1 else "open"
        recovered = Verdict(status="recovered", reason="", key=names[0])
        checked = self._checked(fit)
        if shortlist.count == 1 and self._noise_risk(fit) * _LIKELY_ODDS < 1:
            reason = f"{checked}, and every other key was ruled out"
            return replace(recovered, reason=reason, uniqueness="exhaustion"), "final"
        if chance < CHANCE_LIMIT_LOG2:
            reason = f"{checked}, and {by_chance(chance)}"
            return replace(recovered, reason=reason, uniqueness="chance"), "final"
        support = shortlist.support
        if support and support.key == key and (ruling := self._by_faults(support, checked)):
            return ruling
        if support and not self._meter.noisy_bits:
            if support.is_disputed:
                return replace(undecided, reason=_DISPUTED, advice=[ONE_CIPHER]), "open"
            return replace(undecided, reason=_ALIKE if names[1:] else _UNPROVED), "open"
        if self._meter.noisy_bits:
            return self._by_odds(shortlist, fit, undecided, is_thorough)
        if len(shortlist.keys) == 1:
            return replace(undecided, reason=NO_SECOND), "open"
        is_exact = shortlist.count is not None
        count = shortlist.count or max(shortlist.at_least, len(shortlist.keys))
        verdict = replace(
            ambiguous(self._circuit, shortlist.keys, count, is_exact, {}), fixed=fixed
        )
        if shortlist.expected_log2 is not None:
            expected = f", and its amount suggests about 2^{shortlist.expected_log2:.0f}"
            verdict = replace(verdict, reason=verdict.reason + expected)
        return verdict, "final" if is_exact else "settled"

    def _by_faults(self, support: FaultSupport, checked: str) -> tuple[Verdict, Standing] | None:
        """A wrong key from faults fits a pair only by coincidence, however long keys are."""
        (name,) = shown(self._circuit, [support.key])
        coincidence = support.tried / 2.0**self._pair_bits
        if coincidence * _CERTAIN_ODDS < 1 and not has_equivalent(self._evidence, support.key):
            odds = _odds_against(coincidence)
            reason = f"faults led to it, {checked}, and its odds are at least {odds:,.0f} to 1"
            verdict = Verdict(status="recovered", reason=reason, key=name, odds=odds)
            return replace(verdict, uniqueness="likelihood"), "final"
        if (odds := _odds_against(support.doubt)) >= _LIKELY_ODDS:
            reason = f"the faults single it out, with odds of at least {odds:,.0f} to 1"
            if distinct_pairs(self._evidence):
                reason = f"{checked}, and {reason}"
            elif other := self._better_cipher(name, support.key):
                reason = f"the faults fit {other} better than {self._circuit.name}"
                verdict = replace(NO_KEY, reason=reason, candidates=[name], advice=[ONE_CIPHER])
                return verdict, "settled"
            else:
                # Late faults in 3DES are just those of a DES that has its last key.
                # And runs that hit no box in common may as well have had two keys.
                runs = sum(bool(each.faulty) for each in self._evidence.observations)
                one_key = " and all runs had one key" if runs > 1 else ""
                reason += f", if the cipher is {self._circuit.name}{one_key}"
                reason += ", which no input confirms"
            return Verdict(status="likely", reason=reason, key=name, odds=odds), "settled"
        return None

    def _checked(self, fit: Fit) -> str:
        if not self._meter.noisy_bits:
            return CHECKED
        wrong, bits, expected = fit.errors()
        skipped = self._meter.noisy_bits - fit.compared_bits
        aside = f" ({skipped:,} more could not be compared)" if skipped else ""
        if fit.scored_bits and not bits:
            return f"in simulation it meets all that is certain{aside}"
        return (
            f"in simulation it meets all that is certain, {wrong:,} of {bits:,} noisy bits differ "
            f"where about {expected:,.0f} should{aside}"
        )

    def _by_odds(
        self, shortlist: Shortlist, fit: Fit, undecided: Verdict, is_thorough: bool
    ) -> tuple[Verdict, Standing]:
        name, meter = undecided.candidates[0], self._meter
        is_all = shortlist.count == len(shortlist.keys)
        odds = self._odds(shortlist, fit)
        if (
            odds >= _LIKELY_ODDS
            and not is_all
            and fit.corrected(shortlist.raised) != shortlist.raised
        ):
            meter.raised = fit.corrected(meter.raised)
            return replace(undecided, reason=_UNPROVED), "open"
        rivals = [key for key in shortlist.keys[1:] if not meter.fit(key).excess]
        reason = f"{self._checked(fit)}, and the odds on it are at least {odds:,.0f} to 1"
        if self.has_pair and is_thorough and odds >= _CERTAIN_ODDS and not rivals:
            verdict = Verdict(status="recovered", reason=reason, key=name, odds=odds)
            return replace(verdict, uniqueness="likelihood"), "final"
        if odds >= _LIKELY_ODDS:
            verdict = Verdict(status="likely", reason=reason, key=name, odds=odds)
            may_improve = self.has_pair or self._search.may_prove or odds < _CERTAIN_ODDS
            return verdict, "settled" if may_improve and not is_all else "final"
        floor = fit.log_likelihood({}) - math.log2(_LIKELY_ODDS)
        close = [key for key in rivals if meter.fit(key).log_likelihood({}) > floor]
        if close and is_thorough:
            keys = [shortlist.keys[0], *close]
            verdict = ambiguous(self._circuit, keys, len(keys), False, {})
            reason = f"{verdict.reason} about equally well"
            verdict = replace(verdict, reason=reason, fixed=undecided.fixed)
            if skipped := meter.noisy_bits - fit.compared_bits:
                reason = f"several keys fit alike, but {skipped:,} noisy bits could not be compared"
                verdict = replace(undecided, reason=reason, advice=[EXACT_TEXTS])
            return verdict, "final" if is_all else "settled"
        if self._noise_risk(fit) * _LIKELY_ODDS >= 1:
            reason = "the best key found explains the noisy bits little better than chance does"
        else:
            reason = _UNPROVED
        is_settled = shortlist.cut_share * _CERTAIN_ODDS < 1
        standing: Standing = "final" if is_all else "settled" if is_settled else "open"
        return replace(undecided, reason=reason), standing

    def _odds(self, shortlist: Shortlist, fit: Fit) -> float:
        """That the first key is right.

        It may be wrong for a rival, because the true key was cut, or because the readings are
        mere noise. In the last two cases, a matching ciphertext would be a coincidence.
        """
        missed = shortlist.cut_share + self._noise_risk(fit)
        # An understated rate would overstate the odds, so they must hold at higher ones too.
        listed = max(self._listed_rivals(shortlist, rates) for rates in ({}, fit.cautious))
        rivals = listed + shortlist.unlisted
        coincidence = shortlist.tried / 2.0**self._pair_bits if self.has_pair else 1.0
        doubt = min(missed, coincidence, 1.0)
        return _rounded_down(min((1 - doubt) / max(rivals + doubt, 1e-99), _MOST_ODDS))

    def _listed_rivals(self, shortlist: Shortlist, raised: Raised) -> float:
        first, *others = (self._meter.fit(key).log_likelihood(raised) for key in shortlist.keys)
        return sum(2.0 ** min(other - first, 0) for other in others)

    @cached_property
    def _free_bits(self) -> int:
        """Of the key, after deduction from the exact values."""
        return open_bits(Deduction(graph_of(self._circuit)).given(self._search.deduced))

    @cached_property
    def _pair_bits(self) -> float:
        return min(pair_bits(self._evidence), 999.0)

    def _noise_risk(self, fit: Fit) -> float:
        """The odds that readings which have nothing to do with the key only happened to fit one."""
        if not self._meter.noisy_bits:
            return 0.0
        bits = float(self._free_bits)
        if self.has_pair:
            bits = math.log2(1 + 2.0 ** min(bits - self._pair_bits, 999))
        margin = fit.log_likelihood({}) - fit.noise_log_likelihood
        if bits - margin > CHANCE_LIMIT_LOG2 and (count := self._count_without_noise):
            if count == 1:
                return 0.0
            bits = min(bits, math.log2(count))
        return float(2.0 ** min(bits - margin, 0))

    @cached_property
    def _count_without_noise(self) -> int | None:
        observations = [
            replace(o, inexact={n: v for n, v in o.inexact.items() if isinstance(v, Weights)})
            for o in self._evidence.observations
        ]
        if not any(observation.wires or observation.inexact for observation in observations):
            return None
        rest = replace(self._evidence, observations=observations)
        effort = self._effort.limited_to(_COUNTING_SECONDS)
        counts = (shortlist.count for shortlist in shortlists(Search(rest, effort, self._seed)))
        return next((count for count in counts if count is not None), None)


def _odds_against(doubt: float) -> float:
    return _rounded_down(min((1 - doubt) / max(doubt, 1e-99), _MOST_ODDS))


def _rounded_down(odds: float) -> float:
    if odds < 1:
        return 0.0
    unit = 10.0 ** (math.floor(math.log10(odds)) - 1)
    return math.floor(odds / unit) * unit
