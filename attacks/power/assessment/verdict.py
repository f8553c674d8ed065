"""From the steps to a verdict: the first leak, or a pass if they could have shown one."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from sidelock.attacks.power.assessment import drift, pairs, validity
from sidelock.attacks.power.assessment.groups import Schedule, Split
from sidelock.attacks.power.assessment.inputs import Inputs
from sidelock.attacks.power.assessment.lags import far_proposals
from sidelock.attacks.power.assessment.mixtures import calm_shares
from sidelock.attacks.power.assessment.shuffling import clusters, shows_other_groups
from sidelock.attacks.power.assessment.significance import FALSE_DOUBTS, Family
from sidelock.attacks.power.assessment.steps import (
    ALIGNED,
    FEWEST_TO_PASS,
    FILTERED,
    LEVELLED,
    RAW,
    TRIMMED,
    WARPED,
    Examination,
    Excursion,
    Preparation,
    cleaned_steps,
    examine_raw,
    families,
)
from sidelock.attacks.power.options import AssessmentPlan
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.statistics.streaming import TTest
from sidelock.captures.traces.traceset import GROUP
from sidelock.cnf_gen.circuit import KEY

_SURELY = 2.33  # a t that is expected this far past its threshold passes it 99 times in 100
_QUIETER = 0.9  # of the noise in the steps before it, for a step's pairs to be worth testing too
_PAIRED_LAGS = (1, -1)  # one row lost or doubled; each takes a test of all pairs
_AFTER = {
    RAW: "in the raw traces",
    TRIMMED: "once wild values are trimmed",
    LEVELLED: "once each trace's offset and shared noise are removed",
    FILTERED: "once the noise that samples share is filtered out",
    ALIGNED: "once the traces are aligned",
    WARPED: "once the traces are warped to undo delays within them",
}


@dataclass(frozen=True)
class Conclusion:
    status: Literal["leakage", "none_found", "undecided"]
    reason: str
    shown_by: Excursion | None = None
    lag: int | None = None
    detectable_effect: float | None = None


class Assessor:
    """`test` is of the raw samples. `examinations` and `paired` gather what each step saw."""

    def __init__(self, leakage: Leakage, test: TTest, plan: AssessmentPlan, inputs: Inputs) -> None:
        self._leakage, self._test, self._plan, self._inputs = leakage, test, plan, inputs
        self.schedule = Schedule.of(leakage.traces.arrays[GROUP])
        raw, self.family, self._of_pairs = families(plan.order, leakage.points)
        self.limit = raw.limit(test)
        means, variances = test.moments(1)
        self.variances = variances.sum(axis=0) + (means[0] != means[1])
        self.examinations = {RAW: examine_raw(test, raw, leakage.window)}
        self.paired: dict[str, pairs.PairExamination] = {}
        self._steps: list[Preparation] = []

    def verdict(self) -> Conclusion:
        if not self.variances.any():
            return Conclusion("undecided", "every sample is constant: check the probe")
        leak = self.examinations[RAW].leak
        if leak and not self.schedule.in_blocks:
            return self._leaking(leak)
        for step in cleaned_steps(self._leakage, self.schedule.in_blocks):
            if (seen := step.examine(self.family)).may_be_biased:
                step = step.nearly_linear()
                seen = step.examine(self.family)
            self._steps.append(step)
            self.examinations[step.name] = seen
            if seen.leak:
                return self._unless_drift(leak or seen.leak, step, seen)
        if leak:
            return self._in_blocks(leak, "only their wild values differ")
        return (
            self._in_pairs()
            or self._out_of_step()
            or self._blind()
            or self._faded()
            or self._shuffled()
            or self._passed()
        )

    def _in_pairs(self) -> Conclusion | None:
        """Pairs are dear, so a later step tests them only if it moves samples or lowers noise."""
        leakage, wanted, least = self._leakage, self._plan.pairs, math.inf
        if self._plan.order == 1 or wanted is False or leakage.points == 1:
            return None
        for step in self._steps:
            if step.name not in (TRIMMED, ALIGNED, WARPED) and step.noise > _QUIETER * least:
                continue
            least = min(least, step.noise)
            variances = step.variances(self.examinations[step.name])
            sizes = step.features.width, len(leakage.traces)
            pairing = pairs.Pairing.of(variances, *sizes, whatever_the_cost=bool(wanted))
            seen = self.paired[step.name] = pairs.examine(step, pairing, self._of_pairs)
            if seen.finding.fires:
                given = step, seen, self._of_pairs, self.schedule
                if self.schedule.in_blocks and (why := drift.doubt_of_a_pair(*given)):
                    return self._in_blocks(seen.finding, why)
                return self._leaking(seen.finding)
        return None

    def _leaking(self, leak: Excursion) -> Conclusion:
        if self._inputs.are_the_same:
            reason = "both groups have one text and one key, so it is the bench that differs"
            return Conclusion("undecided", f"{_described(leak)}; but {reason}", leak)
        return Conclusion("leakage", _described(leak), leak)

    def _unless_drift(self, leak: Excursion, step: Preparation, seen: Examination) -> Conclusion:
        if self.schedule.in_blocks and (why := drift.doubt(step, seen, self.family, self.schedule)):
            return self._in_blocks(leak, why)
        return self._leaking(leak)

    def _in_blocks(self, leak: Excursion, why: str) -> Conclusion:
        reason = (
            f"{_described(leak)}; but the groups were recorded in blocks, and {why}. A leak cannot"
            " be told from drift: capture again, with a coin picking each trace's group"
        )
        return Conclusion("undecided", reason, leak)

    def _out_of_step(self) -> Conclusion | None:
        if self.schedule.alternates:  # any lag keeps the groups, or exchanges them
            return None
        tests = self.family.tests * len(self._leakage.traces)
        family = self.family._replace(tests=tests, chance=FALSE_DOUBTS)
        for step in self._steps:
            lags = [*self.examinations[step.name].lags, *far_proposals(step.cleaned, step.features)]
            for lag in dict.fromkeys(lags):
                if leak := step.examine(family, Split(lag)).leak:
                    return Conclusion("undecided", self._lagging(lag, leak), lag=lag)
        for step in [step for step in self._steps if step.name in self.paired][-1:]:
            pairing = self.paired[step.name].pairing
            family = Family(2, len(_PAIRED_LAGS), FALSE_DOUBTS)
            for lag in _PAIRED_LAGS if pairing.is_cheap else ():
                if (leak := pairs.examine(step, pairing, family, Split(lag)).finding).fires:
                    return Conclusion("undecided", self._lagging(lag, leak), lag=lag)
        return None

    def _lagging(self, lag: int, leak: Excursion) -> str:
        fault = self._inputs.fault
        labels = "texts" if self._inputs.texts and not fault else "groups"
        return (
            f"the traces are out of step with their {labels}, by a lag of {abs(lag)}: with trace i"
            f" in the group of row i {'+' if lag > 0 else '-'} {abs(lag)}, |t| reaches {leak.t:.4g}"
            f" and the device seems to leak; {fault or 'pair the rows anew'}"
        )

    def _blind(self) -> Conclusion | None:
        leakage, fewest = self._leakage, min(self._test.counts)
        if fewest < FEWEST_TO_PASS:
            return Conclusion("undecided", f"a group of {fewest} traces is too small to show much")
        reason = (
            self._inputs.fault
            or validity.lost_traces(self.schedule, self._test)
            or validity.lost_samples(leakage, self.limit)
            or validity.repeats(leakage.sample)
            or validity.swapped_bytes(leakage.sample)
            or validity.clipping(leakage)
        )
        if not reason and (last := self._steps[-1]).name in (ALIGNED, WARPED):
            reason = validity.clipping(replace(last.cleaned, cleaning=None))
        return Conclusion("undecided", reason) if reason else None

    def _faded(self) -> Conclusion | None:
        for seen in self.examinations.values():
            if seen.passing:
                rows, leak = seen.passing
                end, how = ("last", "") if rows.start else ("first", f" with --traces {len(rows)}")
                reason = (
                    f"the {end} {len(rows):,} traces seem to leak, and the others hide it: in"
                    f" those alone, {_described(leak)}. A trace or a text may have been lost, or"
                    f" the probe moved; test them alone{how}"
                )
                return Conclusion("undecided", reason)
        return None

    def _shuffled(self) -> Conclusion | None:
        # Warping bends noise into any shape, and the filtered step has the trimmed one's traces.
        looks = [(s.cleaned, clusters) for s in self._steps if s.name not in (FILTERED, WARPED)]
        looks.append((self._leakage, calm_shares))  # trimming would cut the wide part down
        if not any(shows_other_groups(traces, self.schedule, how) for traces, how in looks):
            return None
        reason = (
            "the traces fall into two clusters, as those of a fixed and of random inputs do in a"
            " device that leaks, but not by their groups. They may have been shuffled apart from"
            " their labels, as when files are sorted by name: pair the rows anew, or find why the"
            " bench has two states"
        )
        return Conclusion("undecided", reason)

    def _pairs_covered(self) -> str:
        if self._leakage.points == 1:
            return ""
        if not self.paired:
            return (
                " Products of two different samples were not tested, so a mask that leaks at"
                " another time than its masked value can go unseen."
            )
        coarsest = max((seen.pairing for seen in self.paired.values()), key=lambda p: p.finest)
        if coarsest.finest == 1:
            return " So it does for the product of every pair of those samples."
        return (
            f" So it does for products of sums of {coarsest.finest:,} neighbouring samples, and of"
            f" the {coarsest.loudest:,} samples that vary most. All pairs of samples were too many,"
            " so shares that leak briefly in quieter samples can go unseen: test those with"
            " --pairs, or a narrower --window."
        )

    def _passed(self) -> Conclusion:
        counts, leakage = self._test.counts, self._leakage
        effect = (self.limit + _SURELY) * math.sqrt(sum(1 / count for count in counts))
        lost = sum(self.schedule.sizes) - sum(counts)
        left_out = f" ({lost:,} more were left out)" if lost else ""
        unchecked = " The groups are the file's own: it has no texts to check them with."
        if self._inputs.fixed == KEY:
            inputs = " It is the key that is fixed in one group."
        else:
            inputs = "" if self._inputs.texts else unchecked
        *others, last = self.examinations
        reason = (
            f"|t| stays below its thresholds, from {self.limit:.3g}, in {sum(counts):,} traces"
            f"{left_out}, for the {'means' if self.family.order == 1 else 'means and variances'} of"
            f" samples {leakage.window[0]:,} to {leakage.window[-1]:,}, singly and in sums, with"
            f" the traces {', '.join(others)} and {last}.{self._pairs_covered()}{inputs} Only a"
            " leak could show that the traces belong to their inputs: they can also pass if they"
            " miss the encryption, or were shuffled apart from their labels. Means that differ by"
            f" less than {effect:.2g} standard deviations may need more traces. So this does not"
            " show that the device is free of leaks"
        )
        return Conclusion("none_found", reason, detectable_effect=effect)


def _named(samples: range, several: str = "the sum") -> str:
    first, last = samples[0], samples[-1]
    return f"sample {first:,}" if first == last else f"{several} of samples {first:,} to {last:,}"


def _described(leak: Excursion) -> str:
    factors = (_named(each, "a combination") for each in (leak.samples, leak.partner) if each)
    place = {
        "sample": f"at {_named(leak.samples)}",
        "sum": f"for {_named(leak.samples)}",
        "component": "for a component that many samples share",
        "pooled": "for all samples pooled",
        "pair": f"for the product of {' and '.join(factors)}",
    }[leak.kind]
    return (
        f"at order {leak.order}, |t| reaches {leak.t:.4g} {place} {_AFTER[leak.step]}, past the"
        f" threshold of {leak.limit:.3g}"
    )
