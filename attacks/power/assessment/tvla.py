"""The worker's side of `tvla`: does the power differ between fixed and random inputs?"""

import numpy as np

from sidelock.attacks.power import curves
from sidelock.attacks.power.assessment.groups import Schedule, with_groups
from sidelock.attacks.power.assessment.inputs import Inputs
from sidelock.attacks.power.assessment.significance import CLASSIC_THRESHOLD
from sidelock.attacks.power.assessment.steps import RAW, Finding
from sidelock.attacks.power.assessment.verdict import Assessor, Verdict
from sidelock.attacks.power.preprocessing.leakage import Leakage
from sidelock.attacks.power.source import facts, opened
from sidelock.attacks.power.spread import Origin
from sidelock.captures.traces.traceset import Array
from sidelock.harness.errors import InputError
from sidelock.harness.records import Json


def assess(
    source: Json,
    window: str | None,
    order: int,
    align: bool,
    threads: int,
    setting: Json | None = None,
) -> Json:
    with opened(source) as (traces, _):
        traces, origin = with_groups(traces), Origin.of(setting, source=source, in_groups=True)
        leakage = Leakage.of(traces, window, threads, origin)
        leakage = leakage.aligned() if align else leakage
        # The fourth moments show heavy tails, whatever the order.
        test = leakage.t_test(2, grouped=True)
        if min(test.counts) < 2:
            cause = f"has {test.counts[0]:,} fixed and {test.counts[1]:,} random traces"
            cause += " that are not blank or mostly NaN" * (sum(test.counts) < len(traces))
            raise InputError(cause, fix="Capture both groups, interleaved, or give `groups` FILE.")
        inputs = Inputs.of(traces)
        assessor = Assessor(leakage, test, order, inputs)
        verdict = assessor.verdict()
        step = verdict.shown_by.step if verdict.shown_by else RAW
        shown, family = assessor.examinations[step].test, assessor.family
        values = [family.t_values(shown, at)[: leakage.points] for at in range(1, order + 1)]
        limit = assessor.limit if step == RAW else family.limit(shown)
        warnings = leakage.warnings(assessor.variances, sum(test.counts))
        warnings += _warnings(verdict, assessor.schedule, inputs)
        if len(leakage.window) < traces.samples:
            warnings.append(f"only the samples {window} were tested")
        effect = verdict.detectable_effect
        result = facts(traces) | {
            "status": verdict.status,
            "reason": "after --align, " * align + verdict.reason,
            "groups": {"fixed": test.counts[0], "random": test.counts[1]},
            "threshold": curves.number(limit),
            "orders": [_summary(leakage, at, t, limit) for at, t in enumerate(values, 1)],
            "tests": [_test(f) for seen in assessor.examinations.values() for f in seen.findings],
            "shown_by": verdict.shown_by and _test(verdict.shown_by),
            "lag": verdict.lag,
            "detectable_effect": effect and curves.number(effect),
            "warnings": warnings,
        }
        plotted = [curves.curve(t, leakage.window.start) for t in values]
        details = {"traces": curves.first_traces(leakage), "aligned": align, "t": plotted}
        return {"result": result, "details": details}


def _warnings(verdict: Verdict, schedule: Schedule, inputs: Inputs) -> list[str]:
    found = []
    if schedule.alternates:
        found.append(
            "the groups alternate strictly, so anything else that differs between odd and even"
            " traces counts as a difference between them"
        )
    if schedule.in_blocks and verdict.status != "undecided":
        found.append("the groups were recorded in blocks and not interleaved")
    if inputs.fault and inputs.fault not in verdict.reason:
        found.append(inputs.fault)
    return found


def _summary(leakage: Leakage, order: int, t: Array, limit: float) -> Json:
    size = np.abs(t)
    return {
        "order": order,
        "max_t": curves.number(size.max()),
        "sample": leakage.window[size.argmax()],
        "samples_over": int((size > limit).sum()),
        "samples_over_4.5": int((size > CLASSIC_THRESHOLD).sum()),
    }


def _test(finding: Finding) -> Json:
    return {
        "step": finding.step,
        "test": finding.kind,
        "order": finding.order,
        "max_t": curves.number(finding.t),
        "threshold": curves.number(finding.limit),
        "samples": [finding.samples[0], finding.samples[-1]],
    }
