"""Key recovery from inexact evidence: run the methods until the verdict stands."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import get_args

from sidelock.attacks.recovery.effort import Effort
from sidelock.attacks.recovery.planning.portfolio import Portfolio
from sidelock.attacks.recovery.verdict import Verdict
from sidelock.attacks.recovery.verdict.check import Key
from sidelock.attacks.recovery.verdict.conflict import explanations, with_lenders
from sidelock.attacks.recovery.verdict.copies import without_bits, without_copies
from sidelock.attacks.recovery.verdict.fit import noisy_values
from sidelock.attacks.recovery.verdict.judge import NO_KEY, Judge, Standing
from sidelock.attacks.recovery.verdict.shortlist import Shortlist
from sidelock.cnf_gen.evidence import Evidence

_PROOF_SECONDS = 10.0
_POLISH_SECONDS = 1.0
_HALVING_SECONDS = 3.0
_NAMED_BITS = 4


def inexact_verdicts(evidence: Evidence, effort: Effort, seed: int) -> Iterator[Verdict]:
    """Ever better verdicts, the final one last."""
    readings = without_copies(evidence)
    portfolio = Portfolio(readings, effort, seed)
    judge = Judge(readings, portfolio, effort, seed)
    yield NO_KEY
    if portfolio.clash:
        yield from _inconsistent(evidence, portfolio.clash, effort, seed)
        return
    best: list[Shortlist] = []
    leaders: list[Key] = []
    for shortlist in portfolio.shortlists():
        if shortlist.count == 0:
            numbers = [observation.number for observation in evidence.observations]
            yield from _inconsistent(evidence, numbers, effort, seed)
            return
        # A key that one method found is a rival to every other method's, now and later.
        leaders += [key for key in shortlist.keys[:2] if key not in leaders]
        rulings = [
            (judge.weigh(each.including(leaders, portfolio.meter)), each)
            for each in (*best, shortlist)
        ]
        (verdict, standing), chosen = max(rulings, key=lambda ruling: _merit(*ruling[0]))
        best = [chosen]
        is_in_doubt = standing != "open" and verdict.uniqueness not in ("chance", "exhaustion")
        if is_in_doubt and chosen.keys and (stuck := portfolio.meter.stuck_bits(chosen.keys[0])):
            yield from _without_stuck(evidence, stuck, effort, seed)
            return
        yield replace(verdict, stages=[asdict(stage) for stage in chosen.stages])
        if standing == "final" or (standing == "settled" and chosen.is_last):
            return
        if standing == "open":
            portfolio.effort = effort
        elif portfolio.effort is effort:
            is_worth_it = portfolio.may_prove or judge.has_pair or effort.method == "sat"
            portfolio.effort = effort.limited_to(_PROOF_SECONDS if is_worth_it else _POLISH_SECONDS)


def _without_stuck(
    evidence: Evidence, stuck: list[tuple[str, int]], effort: Effort, seed: int
) -> Iterator[Verdict]:
    """A stuck bit votes for whichever key the inputs happen to favour, so start again."""
    names = [f"bit {shift} of {wire}" for wire, shift in stuck[:_NAMED_BITS]]
    aside = f"; left out as stuck: {', '.join(names)}{', …' * (len(stuck) > _NAMED_BITS)}"
    for verdict in inexact_verdicts(without_bits(evidence, stuck), effort, seed):
        yield replace(verdict, reason=verdict.reason + aside)


def _merit(verdict: Verdict, standing: Standing) -> tuple[float, ...]:
    rank = get_args(Standing).index(standing)
    return rank, verdict.odds or 0, verdict.keys_left or len(verdict.candidates)


def _inconsistent(
    evidence: Evidence, numbers: list[int], effort: Effort, seed: int
) -> Iterator[Verdict]:
    reason = "no key fits the evidence"
    if any(map(noisy_values, evidence.observations)):
        reason += ", whichever of its noisy bits are wrong"
    conflict = with_lenders(evidence, numbers)
    yield (verdict := Verdict(status="inconsistent", reason=reason, conflict=conflict))
    numbers = _halved(evidence, numbers, effort.limited_to(_HALVING_SECONDS), seed)
    yield replace(verdict, conflict=with_lenders(evidence, numbers))
    for conflict, suspects in explanations(evidence, numbers, effort, seed, _conflict_in):
        yield replace(verdict, conflict=conflict, suspects=suspects)


def _halved(evidence: Evidence, numbers: list[int], effort: Effort, seed: int) -> list[int]:
    """The methods don't say which observations they needed, so try each half of a long list."""
    middle = len(numbers) // 2
    for half in map(set, (numbers[:middle], numbers[middle:]) if middle > 2 else ()):
        kept = [o for o in evidence.observations if o.number in half]
        if conflict := _conflict_in(replace(evidence, observations=kept), effort, seed):
            return _halved(evidence, conflict, effort, seed)
    return numbers


def _conflict_in(evidence: Evidence, effort: Effort, seed: int) -> list[int] | None:
    portfolio = Portfolio(evidence, effort, seed)
    for shortlist in () if portfolio.clash else portfolio.shortlists():
        if shortlist.keys:
            return []
        if shortlist.count == 0:
            return [observation.number for observation in evidence.observations]
    return portfolio.clash or None
